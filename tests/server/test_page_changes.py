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


@pytest.mark.parametrize(("button", "left"), [("Delete the collection", None), ("Delete the record", 0)])
def test_an_upload_that_ends_behind_the_question_is_not_what_gets_deleted(
    browser, server, name, button, left
):
    write(server, name, {"id": "a", "text": "old"})
    with visiting(browser, server, f"collections?c={name}") as page:
        held = []
        page.route("**/files/*", lambda route: held.append(route))
        with page.expect_request("**/files/*"):
            upload(page, f"new-{name}.csv", b"id,text\na,fresh")
        page.get_by_role("button", name=button).click()
        held[0].continue_()
        expect(page.locator(".success")).to_contain_text("1 added")
        with page.expect_response(lambda answer: answer.request.method == "DELETE"):
            page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    assert (sizes(server).get(name), sizes(server).get(f"new-{name}")) == (left, 1)


@pytest.mark.parametrize("ends_while_away", [False, True])
def test_an_upload_is_followed_to_its_end_after_a_visit_to_another_view(
    browser, server, name, ends_while_away
):
    with visiting(browser, server, "collections") as page:
        held = []
        page.route("**/files/*", lambda route: held.append(route))
        with page.expect_request("**/files/*"):
            upload(page, f"{name}.csv", b"id,text\na,fresh")
        page.get_by_role("link", name="Analyse").click()
        expect(page.locator(".summary")).to_be_visible()
        if ends_while_away:
            with page.expect_response("**/v1/collections"):
                held[0].continue_()
        page.get_by_role("link", name="Collections").click()
        if not ends_while_away:
            expect(page.locator("[type=file]")).to_be_disabled()
            held[0].continue_()
        expect(page.locator(".success")).to_contain_text("1 added")
        expect(page.locator(".shelf")).to_contain_text(name)
        expect(page.locator("[type=file]")).to_be_enabled()


def test_it_asks_before_adding_to_a_collection_made_since_it_loaded(browser, server, name):
    with visiting(browser, server, "collections") as page:
        expect(page.locator(".drop")).to_be_visible()
        write(server, name, {"id": "a", "text": "theirs"})
        upload(page, f"{name}.csv", b"id,text\na,mine")
        expect(page.get_by_role("dialog")).to_contain_text("This collection exists")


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


def test_it_asks_before_one_file_overwrites_another_s_records(browser, server, name):
    with visiting(browser, server, "collections") as page:
        page.get_by_label("Into the collection").fill(name)
        upload(page, "旧 v1.csv", b"id,text\n1,before")
        expect(page.locator(".text")).to_have_text(["before"])
        expect(page.locator(".success")).to_be_visible()
        upload(page, "v2.csv", b"id,text\n1,after\n2,b\n3,c")
        page.get_by_role("dialog").get_by_role("button", name="Add").click()
        expect(page.get_by_role("alert")).to_contain_text("旧 v1.csv gave some of these ids")
        page.get_by_role("button", name="Replace it").click()
        expect(page.locator(".text")).to_have_text(["after", "b", "c"])
        for file, content, choice, left in (
            ("v3.csv", b"text\nafter\nb\nc", "Keep both", 6),
            ("v3.csv", b"text\nb", "Remove them", 4),
        ):
            expect(page.locator(".success")).to_be_visible()
            upload(page, file, content)
            page.get_by_role("dialog").get_by_role("button", name="Add").click()
            page.get_by_role("button", name=choice).click()
            expect(page.locator(".text")).to_have_count(left)
