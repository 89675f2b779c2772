"""A support team's week on the page: editing records, deleting them, and answering queries."""

import pytest
from playwright.sync_api import expect

import textkin
from tests.server.browsing import visiting
from tests.support import serving

SHEET = """id,question,variants,answer
1,Where is my parcel,track it|lost box,See the tracking page
2,How long does a refund take,,Five days
3,Reset my password,,Use the link
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("records")


@pytest.fixture(scope="module")
def server(folder):
    with serving("--store", folder / "store", "--encoder", "tfidf", "--keep-unanswered", 50) as running:
        yield running


def index(folder, name, sheet=SHEET):
    (folder / f"{name}.csv").write_text(sheet)
    with textkin.Store(folder / "store") as store:
        return store.index_files(name, folder / f"{name}.csv", "tfidf")


def records(server, name):
    return {each["id"]: each for each in server.call("GET", f"/v1/collections/{name}/records")[1]["records"]}


def test_a_record_is_found_edited_and_added_with_nothing_lost(visit, server):
    metadata = {"答案": "旧\r\n答案", "price": 1.0, "post": 2**63 + 1, "open": True, "tags": ["a"], "old": {}}
    given = [{"id": f"r{n:02}", "text": f"note {n}"} for n in range(1, 21)]
    given += [{"id": "x", "text": "red fox", "variants": ["two\nlines", "gone"], "metadata": metadata}]
    server.call("POST", "/v1/collections", {"name": "typed"})
    server.call("POST", "/v1/collections/typed/records", {"records": given})
    page = visit("collections?c=typed", refusals=True)
    page.get_by_role("button", name="Next").click()
    page.reload()
    expect(page.locator(".record code")).to_have_text(["x"])
    page.get_by_role("searchbox").fill("r07")
    expect(page.locator(".record code").first).to_have_text("r07")
    page.get_by_role("searchbox").fill("fox")
    page.get_by_role("button", name="Edit the record x").click()
    form = page.locator(".editor")
    form.get_by_label("Other wordings").fill("two lines\nvixen")
    form.get_by_label("tags, one a line").fill("a\nb")
    form.get_by_role("combobox").select_option("no")
    form.get_by_role("button", name="Remove the field old").click()
    form.get_by_role("textbox", name="post").fill("many")
    form.get_by_role("button", name="Save").click()
    expect(form.locator("textarea:invalid")).to_have_value("many")
    page.keyboard.press("Escape")
    page.locator(".question").get_by_role("button", name="Cancel").click()
    form.get_by_role("textbox", name="post").fill(str(2**63 + 3))
    form.get_by_role("button", name="Save").click()
    expect(page.locator(".record .success")).to_have_text("Saved")
    saved = records(server, "typed")["x"]
    assert saved["variants"] == ["two\nlines", "vixen"]
    wanted = {"答案": "旧\r\n答案", "price": 1.0, "post": 2**63 + 3, "open": False, "tags": ["a", "b"]}
    assert repr(saved["metadata"]) == repr(wanted)

    page.get_by_role("button", name="New record").click()
    form.get_by_label("Question or text").fill("blue jay")
    form.get_by_label("Id", exact=True).fill("x")
    form.get_by_role("button", name="Save").click()
    expect(form.get_by_role("alert")).to_contain_text("Another record has the id 'x'")
    form.get_by_label("Id", exact=True).clear()
    form.get_by_role("button", name="Save").click()
    expect(page.locator(".record .text")).to_have_text(["blue jay"])
    expect(page.locator(".title")).to_contain_text("22 records")
    assert records(server, "typed")["x"] == saved
    assert server.call("GET", "/v1/collections/typed/unanswered")[1]["groups"] == []


def test_deleting_shows_what_goes_ignores_a_double_tap_and_can_be_undone(visit, server, folder):
    index(folder, "shop")
    before = records(server, "shop")
    page = visit("collections?c=shop", has_touch=True, viewport={"width": 320, "height": 640})
    dialog, agree = page.get_by_role("dialog"), page.locator("dialog .danger")
    bin_ = page.get_by_role("button", name="Delete the record 1")
    expect(bin_).to_be_visible()
    page.clock.install(time=0)
    page.clock.pause_at(1)
    bin_.tap()
    expect(dialog).to_contain_text("Where is my parcelSee the tracking page")
    agree.tap(force=True)
    expect(dialog).to_contain_text("It comes back with the next version of shop.csv")
    assert records(server, "shop") == before
    page.clock.resume()
    agree.tap()
    expect(page.locator(".record")).to_have_count(2)
    page.get_by_role("link", name="Map").tap()
    expect(page.locator(".dot")).to_have_count(2)
    page.go_back()
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator(".record")).to_have_count(3)
    assert records(server, "shop") == before
    assert index(folder, "shop", SHEET.replace("See the", "Open the")).replaced == 1

    index(folder, "shop", SHEET + "4,Opening hours,,Nine to five\n")
    page.get_by_role("button", name="Delete the collection").tap()
    expect(dialog).to_contain_text("Its 4 records go")
    index(folder, "shop", SHEET + "4,Opening hours,,Nine to five\n5,Gift cards,,Yes\n")
    agree.tap()
    expect(dialog).to_contain_text("Its 5 records go")
    agree.tap()
    expect(page.locator(".shelf a", has_text="shop")).to_have_count(0)
    assert server.call("GET", "/v1/collections/shop")[0] == 404


def test_unanswered_queries_join_an_entry_become_one_or_are_dismissed(visit, server, folder):
    index(folder, "help")
    for query in ("钱呢", "钱呢", "sell gift cards", "Sell gift cards?", "asdf"):
        server.call("POST", "/v1/collections/help/search", {"query": query})
    page = visit("collections?c=help&tab=unanswered")
    money, gifts, noise = (page.locator(".asked", has_text=text) for text in ("钱呢", "gift", "asdf"))
    expect(money).to_contain_text("Asked 2 times")
    money.get_by_label("Find another record").fill("refund")
    money.get_by_role("button", name="Add to “How long does a refund take”").click()
    expect(money).to_contain_text("Added to")
    gifts.get_by_role("button", name="New record").click()
    page.locator(".editor").get_by_label("Answer", exact=True).fill("Yes")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".title")).to_contain_text("4 records")
    noise.get_by_role("button", name="Dismiss").click()
    expect(noise).to_contain_text("Taken off")
    page.reload()
    expect(page.get_by_text("No unanswered queries")).to_be_visible()

    assert index(folder, "help").unchanged == 3
    stored = records(server, "help")
    [new] = (stored[id_] for id_ in stored.keys() - set("123"))
    assert stored["2"]["variants"] == ["钱呢"]
    assert {new["text"], *new["variants"]} == {"sell gift cards", "Sell gift cards?"}
    assert new["metadata"] == {"answer": "Yes"}


def test_a_server_that_keeps_no_queries_says_how_to_change_that(browser, page_server):
    with visiting(browser, page_server, "collections?c=faq&tab=unanswered") as page:
        expect(page.locator(".unanswered")).to_contain_text("--keep-unanswered 1000")
