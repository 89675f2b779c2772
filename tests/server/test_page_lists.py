"""The page's Lists view."""

import csv
import os
from pathlib import Path

import pytest
import xlsxwriter
from playwright.sync_api import expect

import textkin
from tests.server.browsing import HTML

TICKETS = [
    ["单号", "反馈", "渠道"],
    ["T-9", "退款多久到账", "微信"],
    ["T-3", "=1+1 my parcel is late", "email"],
    ["T-7", "", "电话"],
    ["T-1", "退款多久到账？", "App"],
    ["T-5", HTML, "chat"],
]
READING = {"text_fields": ["反馈"], "id_field": "单号", "encoder": "tfidf"}


@pytest.fixture(autouse=True)
def tickets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Path("工单.csv").open("w", encoding="gb18030", newline="") as file:
        csv.writer(file).writerows(TICKETS)


def choose(page, section, name, roles):
    place = page.get_by_role("region", name=section, exact=True)
    place.locator("[type=file]").set_input_files(name)
    for column, role in roles.items():
        place.get_by_label(f"Role of the column {column}").select_option(label=role)


def with_tickets(visit, **options):
    page = visit("lists", **options)
    choose(page, "Your list", "工单.csv", {"单号": "Id column", "反馈": "Text column"})
    return page


def run(page, action):
    page.get_by_label("Encoder").select_option("tfidf")
    page.get_by_role("button", name=action).click()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def written(write):
    write("expected.csv")
    return Path("expected.csv").read_bytes()


def test_a_list_is_matched_and_classified_and_downloads_as_the_command_writes_it(visit):
    page = with_tickets(visit, refusals=True)
    expect(page.get_by_role("button", name="Match the rows")).to_be_disabled()
    Path("faq.csv").write_text("id,wording\nr,退款多久到账\n,my parcel is late\n", encoding="utf-8")
    choose(page, "The second list", "faq.csv", {"wording": "Text column"})
    run(page, "Match the rows")
    expect(page.get_by_role("alert")).to_contain_text("faq.csv, line 3")
    Path("faq.csv").write_text("id,wording\nr,退款多久到账\np,my parcel is late\n", encoding="utf-8")
    os.utime("faq.csv", (1e9, 1e9))  # Chromium misses a change within the same second.
    run(page, "Match the rows")
    expect(page.get_by_role("alert")).to_contain_text("faq.csv has changed")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose faq.csv again").click()
    chooser.value.set_files("faq.csv")
    run(page, "Match the rows")
    expect(page.locator(".list-rows td:first-child code")).to_have_text([row[0] for row in TICKETS[1:]])
    expect(page.locator(".list-rows td:nth-child(2) code")).to_have_text(["r", "p", "r"])
    expect(page.locator(".list-tally dd").last).to_have_text("2")
    expect(page.locator(".list-rows")).to_contain_text(HTML)
    saved = downloaded(page, "Download CSV")
    expected = textkin.match("工单.csv", "faq.csv", match_text_fields=["wording"], **READING)
    assert saved == written(expected.write_csv)
    assert saved.startswith(b"\xef\xbb\xbf")
    assert b"\"'=1+1 my parcel" in saved

    with xlsxwriter.Workbook("examples.xlsx") as book:
        for sheet, labels in (
            (book.add_worksheet("Old"), "ab"),
            (book.add_worksheet("New"), ["退款", "物流"]),
        ):
            for line, row in enumerate(
                [["问题", "组", "备注"], ["退款到账", labels[0], "x"], ["late parcel", labels[1], "y"]]
            ):
                sheet.write_row(line, 0, row)
    page.get_by_role("radio", name="Classify").check()
    choose(page, "Examples", "examples.xlsx", {})
    with page.expect_response("**/columns/*sheet=New*"):
        page.get_by_label("Sheet").select_option("New")
    expect(page.get_by_role("cell", name="物流")).to_be_visible()
    page.get_by_label("Role of the column 组").select_option(label="Label column")
    run(page, "Classify the rows")
    options = {"label_field": "组", "examples_sheet": "New"}
    labels = [row.label for row in textkin.classify("工单.csv", "examples.xlsx", **options, **READING)]
    assert labels[:3] == ["退款", "物流", None]
    expect(page.locator(".list-rows td:nth-child(2)")).to_have_text([each or "No label" for each in labels])

    page.get_by_label("Where the examples are").select_option("odd")
    page.get_by_label("Take the labels from").select_option("code")
    with page.expect_request("**/classify/*label_field=code*"):
        run(page, "Classify the rows")
    expect(page.get_by_role("heading", name="工单.csv labelled from odd")).to_be_visible()

    page.get_by_role("radio", name="Match").check()
    page.get_by_label("Where the second list is").select_option("odd")
    page.get_by_label("Leave unsure rows empty").check()
    run(page, "Match the rows")
    expect(page.get_by_role("heading", name="工单.csv matched to odd")).to_be_visible()
    expect(page.locator(".list-tally dd")).to_have_text(["1", "0", "4"])


def test_a_list_is_clustered_and_deduplicated_on_a_phone_and_outlasts_a_change_of_language(visit):
    page = with_tickets(visit, viewport={"width": 320, "height": 640}, has_touch=True)
    page.get_by_role("radio", name="Cluster").check()
    page.get_by_label("Number of groups").fill("3")
    run(page, "Cluster the rows")
    expect(page.locator(".list-groups .hint")).to_have_text(["2 rows", "1 row", "1 row"])
    assert downloaded(page, "Download CSV") == written(textkin.cluster("工单.csv", 3, **READING).write_csv)
    assert downloaded(page, "Download the map").count(b"<circle") == 4

    page.get_by_role("radio", name="Dedupe").check()
    run(page, "Find the repeats")
    expect(page.locator(".repeat code")).to_have_text(["T-1"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.get_by_role("button", name="中文").click()
    expect(page.get_by_label("“反馈”列的用途").locator(":checked")).to_have_text("文本列")
    kept = downloaded(page, "下载去重后的列表").decode("utf-8-sig")
    assert [row[::2] for row in csv.reader(kept.splitlines())] == [
        row[::2] for row in TICKETS if row[0] != "T-1"
    ]
