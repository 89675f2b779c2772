"""The web page in Chromium, against a real server."""

import re
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import textkin
from tests.server.browsing import upload, visiting
from tests.support import cosines, serving

ROOT = Path(__file__).parents[2]
HTML = "<img src=x onerror=alert(1)><b>bold</b>"
BOOK = (
    "The weather was mild all week. " * 80 + "😀 The giraffe ate acacia leaves. " + "Trains ran late. " * 80
)
ODD = [
    {"id": "emoji", "text": "😀😀𠮷 the zebra crossing", "metadata": {"code": "7"}},
    {"id": f"{HTML}/&#?", "text": HTML, "metadata": {"<i>": HTML, "code": "<u>", "long": "x" * 300}},
    {"id": "book", "text": BOOK, "metadata": {"code": "8"}},
]
VIEWS = {"search?q=refund": ".record", "compare": ".heatmap", "analyse": ".words", "collections": ".dot"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = "--store", tmp_path_factory.mktemp("page"), "--encoder", "sbert", "--encoder", "tfidf"
    with serving(ROOT / "data" / "faq.jsonl", *options) as running:
        running.call("POST", "/v1/collections", {"name": "odd"})
        assert running.call("POST", "/v1/collections/odd/records", {"records": ODD})[0] == 200
        yield running


@pytest.fixture
def visit(browser, server):
    with ExitStack() as stack:
        yield lambda address, **options: stack.enter_context(visiting(browser, server, address, **options))


def shows(page, server, route, **body):
    """Waits until the page lists just what the API answers."""
    hits = server.call("POST", f"/v1/collections/faq/{route}", body)[1]["hits"]
    assert hits
    expect(page.locator(".hits code")).to_have_text([hit["id"] for hit in hits])
    return hits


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


def test_html_is_shown_as_text_in_every_view(visit):
    page = visit("search")
    for address, place in {
        "search?c=odd&q=bold": ".text",
        f"search?c=odd&like={quote(ODD[1]['id'], safe='')}": ".liked",
        f"search?c={quote(HTML)}": ".state",
        "collections?c=odd": ".note",
        f"compare?s={quote(HTML)}%0Aplain": ".sentences",
        f"analyse?text={quote(HTML)}": ".summary",
    }.items():
        page.goto(f"/#{address}")
        expect(page.locator(place).first).to_contain_text(HTML)
        assert page.locator("main :is(img, b, u)").count() == 0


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
    page = visit("collections?c=faq")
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
    page = visit("collections?c=faq", has_touch=True)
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


def test_a_collection_from_a_dropped_file_to_its_deletion(visit, server):
    table = "\n".join(["nr,remark", *(f"r{n:02},第{n}条留言" for n in range(21))])
    page = visit("collections")
    page.get_by_label("Encoder").select_option("tfidf")
    dropped = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], '留言 1.csv')); return d }",
        table,
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    page.get_by_role("button", name="remark").click()
    page.get_by_label("Id column").fill("nr")
    page.keyboard.press("Enter")
    expect(page.locator(".success")).to_contain_text("21 added")
    expect(page.locator(".dot")).to_have_count(21)

    page.get_by_role("button", name="Next").click()
    page.get_by_role("button", name="Delete the record r20").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".record")).to_have_count(20)

    path = f"/v1/collections/{quote('留言-1')}"
    upload(page, "留言 1.csv", b"id,text\nr00,changed")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Delete the collection").click()
    page.keyboard.press("Escape")
    records = server.call("GET", f"{path}/records")[1]["records"]
    assert [record["text"] for record in records] == [f"第{n}条留言" for n in range(20)]
    page.get_by_role("button", name="Delete the collection").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".shelf strong")).to_have_text(["faq", "odd"])
    assert server.call("GET", path)[0] == 404


def test_a_person_may_name_the_encoding(visit, server):
    page = visit("collections")
    page.get_by_label("Into the collection").fill("big5")
    upload(page, "a.csv", "備註,頁\n繁體中文的句子,1\n".encode("big5"))
    page.get_by_label("Encoding").select_option("big5")
    page.get_by_label("Text column").fill("備註")
    page.keyboard.press("Enter")
    expect(page.locator(".text")).to_have_text(["繁體中文的句子"])
    server.call("DELETE", "/v1/collections/big5")


def test_a_failure_is_explained_and_can_be_retried(visit, server):
    page = visit("search", refusals=True)
    page.route("**/search", lambda route: route.abort(), times=1)
    page.get_by_role("searchbox").fill("parcel")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.get_by_role("button", name="Try again").click()
    shows(page, server, "search", query="parcel")
    page.goto("/#search?q=xylophone&rank=bm25")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.goto("/#search?like=gone")
    expect(page.get_by_role("alert")).to_contain_text("no record 'gone'")


@pytest.mark.parametrize("locale", ["en-GB", "zh-CN"])
def test_no_view_scrolls_sideways_on_a_phone(visit, locale):
    page = visit("", viewport={"width": 320, "height": 640}, has_touch=True, locale=locale)
    many = "%0A".join(f"sentence {n}" for n in range(12))
    harder = {f"compare?s={many}": ".heatmap", "search?c=odd&q=bold": ".record", "collections?c=odd": ".dot"}
    for address, ready in {**harder, **VIEWS}.items():
        page.goto(f"/#{address}")
        expect(page.locator(f"nav [aria-current=page][href^='#{address[:6]}']")).to_be_visible()
        expect(page.locator(ready).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, address


def test_language_and_theme_follow_the_browser_until_chosen(visit):
    page = visit("search?q=refund", locale="zh-CN", color_scheme="dark")
    expect(page.locator("nav a")).to_have_text(["搜索", "比较", "分析", "集合"])
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 22)")
    page.get_by_role("button", name="切换浅色与深色").click()
    page.get_by_role("button", name="English").click()
    page.reload()
    expect(page.locator("nav a")).to_have_text(["Search", "Compare", "Analyse", "Collections"])
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 246)")
    expect(page.get_by_role("searchbox")).to_have_value("refund")
    phrases = page.evaluate("import('./page/phrases.js').then(module => module.PHRASES)")
    for english, chinese in phrases.values():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", chinese))


def test_it_works_under_a_proxy_s_sub_path(visit, server):
    page, paths = visit("search"), []
    expect(page.locator(".dot")).to_have_count(200)

    def proxy(route):
        paths.append(route.request.url.split("/")[3])
        route.continue_(url=route.request.url.replace("/tools/", "/", 1))

    page.route("**/*", proxy)
    page.goto("/tools/#search?q=parcel")
    shows(page, server, "search", query="parcel")
    assert set(paths) == {"tools"}


def test_the_policy_forbids_inline_script_and_framing(visit):
    page = visit("")
    policy = page.request.get("/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
    assert page.request.get("/page/..%2Fapp.py").status == 404


def test_keys_are_asked_for_and_a_read_key_sees_no_write_controls(browser, tmp_path):
    options = "--store", tmp_path, "--encoder", "tfidf", "--api-key", "w-secret", "--read-key", "r-secret"
    with serving(*options) as server, visiting(browser, server, "search", refusals=True) as page:
        addresses = []
        page.on("request", lambda sent: addresses.append(sent.url))

        def unlock(key):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")

        unlock("wrong")
        expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
        unlock("w-secret")
        page.get_by_role("link", name="Add a file").click()
        upload(page, "notes.txt", b"first note\nsecond note")
        expect(page.get_by_role("button", name="Delete")).to_have_count(3)
        page.get_by_role("button", name="Forget the key").click()
        unlock("r-secret")
        expect(page.locator(".record")).to_have_count(2)
        assert page.get_by_role("button", name="Delete").count() + page.locator(".drop").count() == 0
        assert "secret" not in " ".join([*addresses, page.url, page.evaluate("JSON.stringify(localStorage)")])
