"""The page while the store changes under it, and with records that JavaScript would mangle."""

from itertools import count

import pytest
from playwright.sync_api import expect

from tests.server.browsing import upload, visiting
from tests.support import serving

_NUMBERS = count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving("--store", tmp_path_factory.mktemp("page"), "--encoder", "tfidf") as running:
        yield running


@pytest.fixture
def name():
    return f"notes{next(_NUMBERS)}"


def write(server, name, *records):
    server.call("POST", "/v1/collections", {"name": name})
    assert server.call("POST", f"/v1/collections/{name}/records", {"records": records})[0] == 200


def sizes(server):
    return {each["name"]: each["records"] for each in server.call("GET", "/v1/collections")[1]["collections"]}


def create_from(page, name, sheet):
    """A new collection takes the file's name."""
    upload(page, f"{name}.csv", sheet)
    page.get_by_label("Into the collection").select_option(label="A new collection…")
    page.locator(".preview").get_by_role("button", name="Add", exact=True).click()


def held_upload(page, name):
    """Confirms an upload to a new collection, and returns its request, which waits to be let through."""
    held = []

    def writes(url):
        return f"/collections/{name}/files" in url and "dry_run" not in url

    page.route(writes, lambda route: held.append(route))
    with page.expect_request(lambda request: writes(request.url)):
        create_from(page, name, b"id,text\na,fresh")
    expect(page.locator(".job")).to_be_visible()
    return held[0]


@pytest.mark.parametrize(("button", "left"), [("Delete the collection", None), ("Delete the record", 0)])
def test_an_upload_that_ends_behind_the_question_is_not_what_gets_deleted(
    browser, server, name, button, left
):
    write(server, name, {"id": "a", "text": "old"})
    with visiting(browser, server, f"collections?c={name}") as page:
        held = held_upload(page, f"new-{name}")
        page.get_by_role("button", name=button).click()
        expect(page.locator("dialog.question")).to_be_visible()
        held.continue_()
        expect(page.locator(".success")).to_contain_text("1 added")
        with page.expect_response(lambda answer: answer.request.method == "DELETE"):
            page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    assert (sizes(server).get(name), sizes(server).get(f"new-{name}")) == (left, 1)


@pytest.mark.parametrize("ends_while_away", [False, True])
def test_an_upload_is_followed_to_its_end_after_a_visit_to_another_view(
    browser, server, name, ends_while_away
):
    with visiting(browser, server, "collections") as page:
        held = held_upload(page, name)
        page.get_by_role("link", name="Analyse").click()
        expect(page.locator(".summary")).to_be_visible()
        if ends_while_away:
            with page.expect_response("**/v1/collections"):
                held.continue_()
        page.get_by_role("link", name="Collections").click()
        if not ends_while_away:
            expect(page.locator(".drop [type=file]")).to_be_disabled()
            held.continue_()
        expect(page.locator(".success")).to_contain_text("1 added")
        expect(page.locator(".shelf")).to_contain_text(name)
        expect(page.locator(".drop [type=file]")).to_be_enabled()


def test_another_view_shows_records_as_they_now_are(browser, server, name):
    write(server, name, {"id": "a", "text": "before"})
    with visiting(browser, server, f"search?c={name}") as page:
        expect(page.locator(".examples button")).to_have_text(["before"])
        write(server, name, {"id": "a", "text": "after"})
        page.get_by_role("link", name="Collections").click()
        expect(page.locator(".drop")).to_be_visible()
        page.go_back()
        expect(page.locator(".examples button")).to_have_text(["after"])


def test_a_number_of_nineteen_digits_is_shown_and_filtered_exactly(browser, server, name):
    posts = [1234567890123456789, 1234567890123456790]
    write(server, name, *({"id": f"n{post}", "text": "fox", "metadata": {"post": post}} for post in posts))
    with visiting(browser, server, f"search?c={name}&q=fox") as page:
        expect(page.locator(".tag")).to_have_text([f"post {post}" for post in posts])
        page.locator(".tag").first.click()
        expect(page.locator(".hits code")).to_have_text([f"n{posts[0]}"])
        page.reload()
        expect(page.locator(".hits code")).to_have_text([f"n{posts[0]}"])


def test_a_long_text_of_one_passage_is_cut_around_its_match(browser, server, name):
    write(
        server,
        name,
        {"id": "a", "text": "Trains ran late. " * 200 + "A giraffe ate. " + "It rained. " * 9000},
    )
    with visiting(browser, server, f"search?c={name}&q=giraffe") as page:
        expect(page.locator("mark")).to_have_text(["giraffe"])
        assert len(page.locator(".text").inner_text()) < 2000


def test_an_edit_outlasts_the_next_upload_and_a_clash_with_it_is_named(browser, server, name):
    sheet = b"id,question,answer\n1,parcel,Track it\n2,refund,Five days\n3,invoice,Ask us\n"
    with visiting(browser, server, "collections") as page:
        records, tally = page.locator(".record"), page.locator(".tally strong")
        create_from(page, name, sheet)
        expect(page.locator(".title h2")).to_have_text(name)
        page.get_by_role("button", name="Edit the record 2").click()
        expect(page.locator(".editor")).to_contain_text(f"From {name}.csv.")
        page.locator(".editor").get_by_role("textbox", name="Answer").fill("Three days")
        page.get_by_role("button", name="Save").click()
        expect(records.nth(1)).to_contain_text("Three days")

        upload(page, f"{name}.csv", sheet := sheet.replace(b"Ask us", b"In your orders"))
        expect(tally).to_have_text(["0", "1", "0", "2"])
        page.get_by_role("button", name="Apply the changes").click()
        expect(records).to_contain_text(["Track it", "Three days", "In your orders"])

        expect(page.locator(".adding .success")).to_contain_text("1 changed")
        upload(page, f"{name}.csv", sheet.replace(b"Five", b"Ten"))
        expect(page.get_by_role("alert")).to_contain_text("'answer' of the record 'refund' was edited here")
        page.get_by_role("checkbox", name="Take the file").check()
        page.get_by_role("button", name="Apply the changes").click()
        expect(records.nth(1)).to_contain_text("Ten days")

        expect(page.locator(".adding .success")).to_contain_text("1 changed")
        upload(page, "other.csv", b"id,text\n1,unrelated")
        expect(page.get_by_role("alert")).to_contain_text(f"{name}.csv")
        expect(page.locator(".preview > .row > button").last).to_be_disabled()
