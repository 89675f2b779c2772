"""What holds for the whole web page, in Chromium, against a real server."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.server.browsing import HTML, ODD, add_file, shows, upload, visiting
from tests.support import serving

VIEWS = {
    "search?q=refund": ".record",
    "compare": ".heatmap",
    "analyse": ".words",
    "lists": ".drop",
    "collections": ".record",
}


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
    harder = {f"compare?s={many}": ".heatmap", "search?c=odd&q=bold": ".record"}
    harder |= {"collections?c=odd": ".record", "collections?c=odd&tab=map": ".dot"}
    for address, ready in {**harder, **VIEWS}.items():
        page.goto(f"/#{address}")
        expect(page.locator(f"nav [aria-current=page][href^='#{address[:6]}']")).to_be_visible()
        expect(page.locator(ready).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, address
    spills = "links => links.filter(link => link.scrollWidth > link.clientWidth).length"
    for width in (320, 740, 870):
        page.set_viewport_size({"width": width, "height": 640})
        assert page.locator("header :is(a, nav)").evaluate_all(spills) == 0, width


def test_language_and_theme_follow_the_browser_until_chosen(visit):
    page = visit("search?q=refund", locale="zh-CN", color_scheme="dark")
    expect(page.locator("nav a")).to_have_text(["搜索", "比较", "分析", "列表", "集合"])
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 22)")
    page.get_by_role("button", name="切换浅色与深色").click()
    page.get_by_role("button", name="English").click()
    page.reload()
    expect(page.locator("nav a")).to_have_text(["Search", "Compare", "Analyse", "Lists", "Collections"])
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
        page.set_viewport_size({"width": 320, "height": 480})
        add_file(page, "notes.txt", b"first note\nsecond note")
        expect(page.locator(".adding .success")).to_be_in_viewport()
        assert page.locator(".brand").bounding_box()["height"] < 40
        expect(page.get_by_role("button", name="Delete")).to_have_count(3)
        page.get_by_role("button", name="Forget the key").click()
        unlock("r-secret")
        expect(page.locator(".record")).to_have_count(2)
        assert page.get_by_role("button", name="Delete").count() + page.locator(".drop").count() == 0
        page.goto("/#lists?job=dedupe")
        upload(page, "notes.txt", b"a note\nA note!")
        page.get_by_role("button", name="Find the repeats").click()
        expect(page.locator(".repeat")).to_contain_text("A note!")
        assert "secret" not in " ".join([*addresses, page.url, page.evaluate("JSON.stringify(localStorage)")])
