"""The page's Search view."""

import pytest
from playwright.sync_api import expect

from tests.server.browsing import BOOK, shows


def test_results_follow_typing_ranking_and_filters_and_a_link_restores_them(visit, server):
    page = visit("", permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator(".examples button")).to_have_count(6)
    page.keyboard.type("money back")
    hits = shows(page, server, "search", query="money back")
    for name in ("cosine", "euclidean"):
        expect(page.locator(f"dd.{name}")).to_have_text([f"{hit[name]:.3f}" for hit in hits])
    expect(page.locator(".pin")).to_have_count(5)

    page.get_by_role("radio", name="Euclidean").check()
    page.get_by_role("button", name="lang zh").first.click()
    page.get_by_role("button", name="Filter").click()
    page.get_by_label("Field").fill("year")
    page.get_by_label("Condition").select_option("≥")
    page.get_by_label("Value").fill("2025")
    page.keyboard.press("Enter")
    asked = {"query": "money back", "rank_by": "euclidean", "where": {"lang": "zh", "year": {"$gte": 2025}}}
    shows(page, server, "search", **asked)

    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    other = visit(page.evaluate("navigator.clipboard.readText()").partition("#")[2])
    shows(other, server, "search", **asked)
    other.get_by_role("button", name="Remove lang = zh").click()
    other.get_by_role("button", name="Remove year ≥ 2025").click()
    shows(other, server, "search", query="money back", rank_by="euclidean")
    other.get_by_role("button", name="Show more").click()
    shows(other, server, "search", query="money back", rank_by="euclidean", k=30)


def test_nothing_is_searched_in_the_middle_of_a_composition(visit, server):
    page, queries = visit("search"), []
    page.on(
        "request", lambda sent: sent.url.endswith("/search") and queries.append(sent.post_data_json["query"])
    )
    expect(page.get_by_role("searchbox")).to_be_focused()
    keyboard = page.context.new_cdp_session(page)
    for text in ("mi", "mi'ma"):
        keyboard.send("Input.imeSetComposition", {"text": text, "selectionStart": 2, "selectionEnd": 2})
        page.wait_for_timeout(300)
    keyboard.send("Input.insertText", {"text": "密码"})
    shows(page, server, "search", query="密码")
    assert queries == ["密码"]


def test_a_late_answer_does_not_replace_a_newer_one(visit, server):
    page, held = visit("search"), []
    page.route("**/search", lambda route: held.append(route), times=1)
    with page.expect_request("**/search"):
        page.get_by_role("searchbox").fill("invoice")
    page.get_by_role("searchbox").fill("parcel")
    shows(page, server, "search", query="parcel")
    held[0].continue_()
    page.wait_for_timeout(300)
    shows(page, server, "search", query="parcel")


@pytest.mark.parametrize(
    "race",
    [
        "go(); document.querySelector('[value=cosine]').click()",
        """const read = Response.prototype.text, answers = [];
        Response.prototype.text = async function () {
          const text = await read.call(this);
          if (answers.push(text) === 2) go();
          return text;
        };
        location.hash = '#search'""",
    ],
    ids=["while a view is used", "while a view loads"],
)
def test_a_new_address_is_not_overwritten_before_the_browser_announces_it(visit, race):
    page = visit("search?c=faq")
    expect(page.locator(".dot")).to_have_count(200)
    page.evaluate(f"() => {{ const go = () => (location.hash = '#search?c=odd&q=zebra'); {race} }}")
    expect(page.locator("mark")).to_have_text(["zebra"])


def test_highlights_count_code_points_and_a_long_text_shows_its_passage(visit):
    page = visit("search?c=odd&q=zebra")
    expect(page.locator("mark")).to_have_text(["zebra"])
    page.get_by_role("searchbox").fill("giraffe")
    expect(page.locator(".passage mark")).to_have_text(["giraffe"])
    assert len(page.locator("[data-id=book] .text").inner_text()) < len(BOOK) / 2


def test_a_filter_on_digits_matches_a_field_of_strings(visit):
    page = visit("search?c=odd&q=anything&f=junk")
    page.get_by_role("button", name="Filter").click()
    page.get_by_label("Field").fill("code")
    page.get_by_label("Value").fill("7")
    page.keyboard.press("Enter")
    expect(page.locator(".hits code")).to_have_text(["emoji"])


def test_the_keyboard_alone_reaches_rankings_neighbours_and_the_map(visit, server):
    page = visit("search?q=password")
    shows(page, server, "search", query="password")
    for key in ("Tab", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    first = shows(page, server, "search", query="password", rank_by="cosine")[0]["id"]
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    shows(page, server, "neighbours", id=first)
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_role("application").press("ArrowLeft")
    chosen = page.locator(".tip code").inner_text()
    page.keyboard.press("Enter")
    shows(page, server, "neighbours", id=chosen)
    page.go_back()
    shows(page, server, "neighbours", id=first)


def test_the_map_is_coloured_read_and_clicked(visit, server):
    page = visit("collections?c=faq&tab=map")
    expect(page.locator(".dot")).to_have_count(200)
    expect(page.get_by_label("Colour by")).to_have_value("topic")
    page.get_by_label("Colour by").select_option("lang")
    expect(page.locator(".legend span")).to_have_text(["en", "zh"])
    dot = page.locator(".dot[data-id=zh-account-01]")
    dot.hover(force=True)
    chosen = page.locator(".tip code").inner_text()
    assert "account" in chosen
    dot.click(force=True)
    shows(page, server, "neighbours", id=chosen)


def test_a_finger_reads_a_point_before_opening_it(visit, server):
    page = visit("collections?c=faq&tab=map", has_touch=True)
    dot = page.locator(".dot[data-id=en-app-01]")
    dot.tap(force=True)
    chosen = page.locator(".tip code").inner_text()
    assert "like" not in page.url
    dot.tap(force=True)
    shows(page, server, "neighbours", id=chosen)


def test_among_own_vectors_a_text_is_matched_by_its_words(visit, server):
    path, records = "/v1/collections/own", [{"id": "a", "text": "red fox"}, {"id": "b", "text": "blue jay"}]
    server.call("POST", "/v1/collections", {"name": "own", "encoder": None, "dim": 2})
    server.call("POST", f"{path}/records", {"records": records, "vectors": [[1, 0], [3, 4]]})
    page = visit("search?c=own&q=fox")
    expect(page.locator(".text")).to_have_text(["red fox"])
    expect(page.get_by_role("radio", name="Cosine")).to_be_disabled()
    page.get_by_role("link", name="More like this").click()
    expect(page.locator("dd.cosine")).to_have_text(["0.600"])
    server.call("DELETE", path)
