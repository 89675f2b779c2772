"""The page's Compare and Analyse views."""

import pytest
from playwright.sync_api import expect

import textkin
from tests.server.browsing import upload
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


def test_a_pairs_file_with_unclear_columns_becomes_a_report(visit, faq):
    rows = [f'"{faq[n]["text"]}","{faq[n - n % 2]["text"]}!",{1 - n % 2}' for n in range(30)]
    page = visit("compare")
    upload(page, "句对.csv", "\n".join(["ours,theirs,same", *rows]).encode())
    for column in ("ours", "theirs", "same"):
        page.get_by_role("button", name=column).click()
    assert "--" not in page.get_by_role("alert").inner_text()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("Report on 30 pairs")).to_be_visible()
    assert page.locator("iframe").get_attribute("sandbox") == ""
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert "AUC" in download.value.path().read_text(encoding="utf-8")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("句对.csv")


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
