"""The page's Search view."""

import pytest
from playwright.sync_api import expect

from tests.server.browsing import BOOK, shows, visiting
from tests.support import serving


def test_results_follow_typing_ranking_and_filters_and_a_link_restores_them(visit, server):
    page = visit("", permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator(".examples button")).to_have_count(6)
    page.keyboard.type("money back")
    hits = shows(page, server, "search", query="money back")
    for name in ("cosine", "euclidean"):
        expect(page.locator(f"dd.{name}")).to_have_text([f"{hit[name]:.3f}" for hit in hits])
    expect(page.locator(".pin")).to_have_count(5)
    expect(page.locator(".figures dt").first).to_have_text("Confidence")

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
    expect(page.locator(".of-document mark")).to_have_text(["giraffe"])
    assert len(page.locator("[data-id=book] .text").first.inner_text()) < len(BOOK) / 2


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
    for key in ["Tab"] * 8 + ["Enter"]:
        page.keyboard.press(key)
    shows(page, server, "neighbours", id=first, rank_by="cosine")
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


STEPS = "1. Open Orders.\n2. Choose Return.\n" + "Keep the box. " * 60 + "That is all."
SHOP = [
    {"id": "ship", "text": "Do you ship to Canada?", "variants": ["parcel for Toronto"]}
    | {"metadata": {"answer": "Yes.", "Team": "Shipping", "tags": ["abroad", "post"]}},
    {"id": "return", "text": "How do I return an item?", "metadata": {"answer": STEPS, "Team": "Returns"}},
    {"id": "sunday", "text": "Are you open on Sunday?", "metadata": {"Team": "shipping "}},
    {"id": "shops", "text": "Where are your shops?", "metadata": {"Team": "Sales"}},
]
MANUAL = "".join(
    f"## Chapter {n}\n\n{'😀 The pump runs well. ' * 30}\n\n" + "The giraffe rings.\n\n" * (n in (40, 90))
    for n in range(100)
)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    options = "--store", tmp_path_factory.mktemp("desk"), "--encoder", "tfidf", "--keep-unanswered", 50
    with serving(*options) as running:
        for name, records in {"shop": SHOP, "manuals": [{"id": "pump", "text": MANUAL}]}.items():
            running.call("POST", "/v1/collections", {"name": name})
            assert running.call("POST", f"/v1/collections/{name}/records", {"records": records})[0] == 200
        yield running


def test_an_answer_is_told_from_weak_hits_and_is_copied_and_read_whole(browser, desk):
    clipboard = ["clipboard-read", "clipboard-write"]
    with visiting(browser, desk, "search?c=shop&q=parcel for Toronto", permissions=clipboard) as page:
        expect(page.locator(".hits:not(.weak) .answer p")).to_have_text(["Yes."])
        expect(page.locator(".weak .record")).to_have_count(3)
        expect(page.locator("[data-id=ship] .tag")).to_have_text(
            ["Team Shipping", "tags abroad", "tags post"]
        )
        page.locator("[data-id=return]").get_by_role("button", name="Copy answer").click()
        expect(page.get_by_text("Copied")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()") == STEPS

        page.evaluate("navigator.clipboard.writeText = undefined")  # As over plain HTTP.
        page.locator("[data-id=ship]").get_by_role("button", name="Copy answer").click()
        assert page.evaluate("navigator.clipboard.readText()") == "Yes."

        page.locator("[data-id=return]").get_by_role("button", name="Read in full").click()
        assert page.locator("dialog .answer p").inner_text() == STEPS
        page.go_back()
        expect(page.get_by_role("dialog")).to_have_count(0)

        held = []
        page.route("**/search", lambda route: held.append(route), times=1)
        page.get_by_role("searchbox").fill("volcanoes")
        expect(page.get_by_text("Searching for “volcanoes”")).to_be_visible()
        assert page.locator(".record").count() == 0
        held[0].continue_()
        expect(page.get_by_role("heading", name="No close match")).to_be_visible()


def test_a_long_document_opens_at_each_passage_and_is_never_fetched_whole(browser, desk):
    with visiting(browser, desk, "search?c=manuals") as page:
        replies = []
        page.on("response", lambda reply: replies.append(reply))
        page.get_by_role("searchbox").fill("giraffe")
        page.get_by_text("more passages in this document").click()
        page.locator(
            ".body:has(> .citation:text('Chapter 90')), .others li:has-text('Chapter 90')"
        ).get_by_role("button").first.click()
        expect(page.locator("dialog .passage mark")).to_have_text(["giraffe"])
        expect(page.locator("dialog mark")).to_be_in_viewport()
        expect(page.locator("dialog .caption")).to_contain_text("Chapter 90")
        assert max(len(reply.body()) for reply in replies) < len(MANUAL) / 2
        shown = page.locator("dialog h4").count()
        page.get_by_role("button", name="Show what comes before").click()
        expect(page.locator("dialog h4")).not_to_have_count(shown)
        headings = page.locator("dialog h4").all_inner_texts()
        assert headings == [f"Chapter {n}" for n in range(100 - len(headings), 100)]
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)


def test_filters_forgive_and_explain_and_list_their_records(browser, desk):
    with visiting(browser, desk, "search?c=shop") as page:
        listed, form = page.locator(".hits code"), page.locator(".condition")
        page.get_by_role("button", name="Filter").click()
        page.get_by_label("Field").fill("colour")
        page.get_by_label("Value").fill("SHIPPING ")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("No record has the field “colour”.")
        expect(page.locator(".offers button")).to_have_text(["Team", "answer", "tags"])
        page.get_by_label("Field").fill(" team")
        page.keyboard.press("Enter")
        expect(listed).to_have_text(["ship", "sunday"])

        page.get_by_role("button", name="Filter").click()
        form.get_by_role("button", name="Team").click()
        form.get_by_role("button", name="Returns").click()
        expect(listed).to_have_text(["return", "ship", "sunday"])
        page.get_by_role("button", name="Remove Team").first.dblclick()
        expect(listed).to_have_text(["return", "sunday"])

        page.get_by_role("button", name="Filter").click()
        page.keyboard.press("Escape")
        expect(form).to_be_hidden()
        expect(page.get_by_role("button", name="Filter")).to_be_focused()

        page.goto('/#search?c=shop&like=ship&f=["colour","$eq","red"]')
        expect(page.locator(".advice")).to_have_text(
            "No record has the field “colour”. Fields: Team, answer, tags"
        )
        page.get_by_label("Collection").press("ArrowUp")
        expect(page.get_by_text("Search 1 record")).to_be_visible()
        expect(page.get_by_label("Collection")).to_be_focused()


def test_only_finished_queries_are_kept_as_unanswered_or_are_steps_in_the_history(browser, desk):
    path = "/v1/collections/shop/unanswered"
    desk.call("DELETE", path)
    with visiting(browser, desk, "search?c=shop") as page:
        box = page.get_by_role("searchbox")
        expect(box).to_be_visible()
        page.evaluate("() => { window.now = 0; performance.now = () => window.now; }")
        for text, pause in ("vol", 0), ("volcn", 0), ("volc", 9), ("volcano", 9), ("gla", 0), ("glacier", 0):
            with page.expect_response(lambda reply: (reply.request.post_data or "").count('"draft"')):
                box.fill(text)
            page.evaluate(f"window.now += {1000 * pause}")
        with page.expect_response(lambda reply: '"k":1,' in (reply.request.post_data or "")):
            box.press("Enter")
        kept = [query["text"] for group in desk.call("GET", path)[1]["groups"] for query in group["queries"]]
        assert sorted(kept) == ["glacier", "volcano"]
        for text in "volcano", "":
            page.go_back()
            expect(box).to_have_value(text)


def test_more_like_this_keeps_the_filters_and_ranking_and_back_restores_the_place(visit, server):
    page = visit('search?c=faq&q=refund&rank=euclidean&f=["lang","$eq","en"]')
    asked = {"rank_by": "euclidean", "where": {"lang": "en"}}
    page.get_by_role("button", name="Show more").click()
    hits = shows(page, server, "search", query="refund", k=30, **asked)
    link = page.get_by_role("link", name="More like this").nth(24)
    link.scroll_into_view_if_needed()
    top = page.evaluate("new Promise((done) => requestAnimationFrame(() => done(scrollY)))")
    link.click()
    shows(page, server, "neighbours", id=hits[24]["id"], **asked)
    page.go_back()
    shows(page, server, "search", query="refund", k=30, **asked)
    assert page.evaluate("scrollY") == top > 1000
