"""The page's Compare and Analyse views."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import textkin
from tests.support import cosines


def test_heat_maps_hold_each_pair_s_cosine(visit, sbert):
    texts = ["a cat sleeps", "猫在睡觉", "taxes are due", "a cat naps"]
    page = visit("compare")
    page.get_by_role("textbox").fill("one line")
    expect(page.get_by_text("at least two")).to_be_visible()
    page.get_by_role("textbox").fill("\n\n".join(texts))
    expect(page.locator(".heatmap h2")).to_have_text(["sbert", "tfidf"])
    shown = page.get_by_role("region", name="sbert").locator("td[title]").all_inner_texts()
    vectors = sbert.encode(texts)
    expected = [cosines(vectors[a], vectors[b]) for a in range(4) for b in range(4) if a != b]
    assert list(map(float, shown)) == pytest.approx(expected, abs=0.006)
    page.get_by_role("checkbox", name="sbert").uncheck()
    expect(page.locator(".heatmap h2")).to_have_text(["tfidf"])


def test_ten_sentences_can_be_read_on_a_phone_by_touch_and_by_keyboard(visit):
    words = ["cat", "dog", "fish", "tax", "rain", "piano", "ladder", "violet", "seven", "快递"]
    page = visit(
        f"compare?s={quote('\n'.join(words))}", viewport={"width": 320, "height": 640}, has_touch=True
    )
    sbert, tfidf = (page.get_by_role("region", name=name) for name in ("sbert", "tfidf"))
    expect(sbert).to_contain_text("Closest")
    expect(tfidf).to_contain_text("No two are alike")
    expect(tfidf.get_by_text("shared words")).to_be_visible()
    expect(page.get_by_role("note", name="Legend")).to_contain_text("1 the same")
    tfidf.locator("td[title]").first.tap()
    expect(tfidf.get_by_role("status")).to_have_text("1cat2dogCosine 0.0000")
    page.keyboard.press("ArrowDown")
    expect(tfidf.get_by_role("status")).to_have_text("3fish2dogCosine 0.0000")
    spills = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).length"
    assert page.locator("td").evaluate_all(spills) == 0
    page.get_by_role("radio", name="Euclidean").check()
    expect(tfidf.locator("td[title]").first).to_have_text("1.4", use_inner_text=True)
    expect(tfidf).to_contain_text("No two are alike")
    assert page.locator("td").evaluate_all(spills) == 0


def test_a_link_carries_the_view_and_a_text_too_long_for_one_stays_in_the_tab(visit):
    page = visit("analyse", permissions=["clipboard-read", "clipboard-write"])
    box, copy = page.get_by_role("textbox"), page.get_by_role("button", name="Copy link")
    page.get_by_role("radio", name="1").check()
    box.fill("Cats sleep. Cats eat. Dogs bark.")
    copy.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    other = visit(page.evaluate("navigator.clipboard.readText()").partition("#")[2])
    expect(other.locator(".summary")).to_have_text(textkin.summarize(box.input_value(), 1))

    box.fill(long := "猫在睡觉。Cats sleep. " * 1200)
    page.get_by_role("link", name="Compare").click()
    expect(page.locator(".heatmap").first).to_be_visible()
    expect(copy).to_be_visible()
    page.get_by_role("link", name="Analyse").click()
    expect(box).to_have_value(long)
    copy.click()
    expect(page.get_by_role("button", name="too long for a link")).to_be_visible()
    page.get_by_role("button", name="中文").click()
    expect(page.get_by_role("textbox", name="文本")).to_have_value(long)
    page.reload()
    expect(box).to_have_value(long)
    other.goto(page.url)
    expect(other.get_by_placeholder("too long for this link")).to_be_empty()


def test_a_pairs_file_is_corrected_and_becomes_a_report_on_the_ticked_encoders(visit, faq, tmp_path):
    rows = [f'"{faq[n]["text"]}","{faq[n - n % 2]["text"]}!",{1 - n % 2}' for n in range(30)]
    page, path = visit("compare", refusals=True), tmp_path / "句对.csv"
    start, alert = page.get_by_role("button", name="Make the report"), page.get_by_role("alert")

    def choose(*more):
        path.write_text("\n".join(["ours,theirs,same", *rows, *more]), encoding="utf-8")
        page.set_input_files("[type=file]", path)
        for column, role in {"ours": "First text", "theirs": "Second text", "same": "Label"}.items():
            page.get_by_label(f"Role of the column {column}").select_option(label=f"{role} column")

    choose("a,,1")
    expect(alert).to_have_count(0)
    for name in ("sbert", "tfidf"):
        page.get_by_role("checkbox", name=name).uncheck()
    start.click()
    expect(alert).to_contain_text("Tick at least one encoder")
    page.get_by_role("checkbox", name="tfidf").check()
    start.click()
    expect(alert).to_contain_text("line 32")
    expect(page.get_by_role("button", name="Choose the file again")).to_be_visible()
    choose()
    start.click()
    expect(page.get_by_text("Report on 30 pairs")).to_be_visible()
    expect(page.frame_locator("iframe").locator("table").first.locator("td:first-child")).to_have_text(
        ["tfidf"]
    )
    assert page.locator("iframe").get_attribute("sandbox") == ""
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert "AUC" in download.value.path().read_text(encoding="utf-8")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("句对.csv")
    page.keyboard.press("Tab")
    expect(page.frame_locator("iframe").locator("body")).to_be_focused()
    page.keyboard.press("End")
    expect(page.frame_locator("iframe").locator("td").last).to_be_in_viewport()


def test_analysis_marks_where_segmenters_differ(visit):
    text = "研究生命的起源。GPU 很贵。生命来自海洋。海洋很大。"
    page = visit("analyse")
    page.get_by_role("textbox").fill(text)
    expect(page.get_by_role("region", name="fmm").locator("mark").first).to_have_text("研究生")
    expect(page.get_by_role("region", name="bmm").locator("mark").first).to_have_text("研究")
    expect(page.get_by_role("region", name="fmm").get_by_text("GPU")).to_have_js_property("tagName", "SPAN")
    expect(page.locator(".keywords span")).to_have_text([term for term, _ in textkin.keywords(text, k=6)])
    page.get_by_role("radio", name="1").check()
    expect(page.locator(".summary")).to_have_text(textkin.summarize(text, 1))
    page.get_by_role("textbox").fill(" ")
    expect(page.get_by_text("Type or paste")).to_be_visible()
