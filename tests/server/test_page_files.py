"""Adding files on the page."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.server.browsing import add_file, upload, visiting
from tests.support import serving
from textkin import Store
from textkin.indexer.ingest.load import turn


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def server(location):
    with serving("--store", location, "--encoder", "tfidf") as running:
        yield running


@pytest.fixture
def page(browser, server):
    with visiting(browser, server, "collections", refusals=True) as opened:
        yield opened
    for each in server.call("GET", "/v1/collections")[1]["collections"]:
        server.call("DELETE", f"/v1/collections/{quote(each['name'])}")


def records(server, name):
    return server.call("GET", f"/v1/collections/{quote(name)}/records")[1]["records"]


def foresees(page, added, changed, removed, unchanged):
    expect(page.locator(".tally strong")).to_have_text([*map(str, (added, changed, removed, unchanged))])


def confirm(page, button, outcome):
    page.get_by_role("dialog").get_by_role("button", name=button, exact=True).click()
    expect(page.locator(".success").last).to_contain_text(outcome)


def test_a_sheet_without_a_header_is_previewed_added_and_replaced_by_its_edited_copy(page, server):
    rows = [f"第{word}個問題,怎麼問{word}|如何問{word},回答{word}" for word in "一二三四五"]
    upload(page, "問答.csv", "\n".join(rows).encode("big5"))
    page.get_by_label("Encoding").select_option("big5")
    expect(page.get_by_role("alert")).to_contain_text("Choose “Question or text”")
    expect(page.get_by_role("cell").first).to_have_text("第一個問題")
    for number, role in (1, "Question or text"), (2, "Answer"), (3, "Answer"), (2, "Other wordings"):
        page.get_by_label(f"Role of the column Column {number}").select_option(label=role)
    foresees(page, 5, 0, 0, 0)
    assert server.call("GET", "/v1/collections")[1]["collections"] == []
    confirm(page, "Add", "5 added")
    [first] = [each for each in records(server, "問答") if each["text"] == "第一個問題"]
    assert (first["variants"], first["metadata"]) == (["怎麼問一", "如何問一"], {"answer": "回答一"})

    upload(page, "問答 (1).csv", "\n".join([*rows[:3], rows[3] + "改"]).encode())
    expect(page.locator(".notice")).to_contain_text("much of the content of 問答.csv")
    foresees(page, 0, 1, 1, 3)
    expect(page.locator(".changes details[open] li")).to_have_text(["第五個問題"])
    confirm(page, "Apply the changes", "0 added, 1 changed, 1 removed")
    assert len(records(server, "問答")) == 4

    upload(page, "問答 (1).csv", rows[0].encode())
    foresees(page, 0, 0, 3, 1)
    page.get_by_label("Keep the records").check()
    foresees(page, 0, 0, 0, 1)
    page.get_by_label("Keep the records").uncheck()
    confirm(page, "Apply the changes", "3 removed")


def test_a_folder_and_two_files_of_one_name_become_sources_that_can_be_removed(page, server, tmp_path):
    files = {"README.md": "top", "sub/README.md": "below", ".env": "secret", "id_rsa": "secret", "a.png": "x"}
    for path, text in files.items():
        (tmp_path / "notes" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "notes" / path).write_text(text)
    # Only the browser's own drop gives a folder's entries.
    box, drag = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(tmp_path / "notes")], "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        drag.send(
            "Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        )
    foresees(page, 2, 0, 0, 0)
    expect(page.locator(".preview .skipped summary")).to_have_count(3)
    confirm(page, "Add", "notes: 2 added")
    page.get_by_label("Choose a folder").set_input_files(tmp_path / "notes")
    foresees(page, 0, 0, 0, 2)
    page.keyboard.press("Escape")

    given = {
        "README.md": b"first",
        "t.csv": b"id,text\n1,row\n2,other",
        "b.txt": b"two\nlines",
        "c.png": b"x",
    }
    several = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in given.items()]
    page.set_input_files(".drop input", several)
    confirm(page, "Add", "2 files: 2 added")
    confirm(page, "Add", "t.csv: 2 added")

    upload(page, "README.md", b"second")
    expect(page.locator(".notice")).to_contain_text("already has README.md")
    foresees(page, 0, 1, 0, 0)
    page.get_by_label("This upload is").select_option(
        label="Something else: keep both, and call it README (2).md"
    )
    confirm(page, "Add", "1 added")
    held = {each["id"]: each["text"] for each in records(server, "notes")}
    paths = "README.md", "README (2).md", "notes/README.md", "notes/sub/README.md"
    assert [held[f"upload:{path}"] for path in paths] == ["first", "second", "top", "below"]

    page.get_by_role("link", name="Sources").click()
    expect(page.locator(".sources strong")).to_have_text(
        ["README (2).md", "README.md", "b.txt", "notes", "t.csv"]
    )
    server.call("DELETE", "/v1/collections/notes/records", {"ids": ["upload:notes/README.md"]})
    page.get_by_role("button", name="Remove notes").click()
    expect(page.get_by_role("dialog")).to_contain_text("The 1 record that")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator(".sources li")).to_have_count(4)
    assert len(records(server, "notes")) == 5


def test_a_file_that_cannot_be_used_is_asked_for_again(page, server, tmp_path):
    upload(page, "empty.csv", b"")
    expect(page.get_by_role("alert")).to_contain_text("it is empty")
    expect(page.get_by_role("dialog")).to_have_count(0)

    (path := tmp_path / "a.csv").write_text("id,text\n1,one\n2,two,too many\n")
    page.set_input_files(".drop input", path)
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("line 3")
    path.write_text("id,text\n1,one\n2,two\n")
    page.get_by_label("Role of the column id").select_option(label="Other")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("a.csv has changed")
    with page.expect_file_chooser() as picker:
        page.get_by_role("button", name="Choose the file again").click()
    picker.value.set_files(path)
    foresees(page, 2, 0, 0, 0)
    page.get_by_role("button", name="Cancel").click()
    assert server.call("GET", "/v1/collections")[1]["collections"] == []


def test_a_job_is_followed_over_a_reload_and_a_lost_connection_and_can_be_cancelled(page, server, location):
    upload(page, "first.txt", b"one")
    foresees(page, 1, 0, 0, 0)
    page.route("**/files/*", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator(".success")).to_be_visible()
    upload(page, "second.txt", b"two\nthree")
    foresees(page, 2, 0, 0, 0)
    # Loads take turns, so the job waits for as long as this one is held.
    with Store(location) as store, turn(store["first"].backend, "first"):
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.locator(".job")).to_contain_text("Working")
        page.reload()
        expect(page.locator(".job")).to_contain_text("second.txt")
        page.context.set_offline(True)
        expect(page.locator(".job")).to_contain_text("Reconnecting")
        page.context.set_offline(False)
        with page.expect_response(lambda answer: answer.request.method == "DELETE"):
            page.locator(".job").get_by_role("button", name="Cancel").click()
    expect(page.locator(".adding")).to_contain_text("Cancelled")
    assert len(records(server, "first")) == 1


def test_other_records_with_the_same_ids_are_overwritten_only_when_the_person_says_so(page, server):
    add_file(page, "v1.csv", b"id,text\n1,before", into="ids")
    expect(page.locator(".success")).to_be_visible()
    server.call("POST", "/v1/collections/ids/records", {"records": [{"id": "2", "text": "a program's"}]})
    upload(page, "v2.csv", b"id,text\n1,after\n2,mine")
    expect(page.get_by_role("alert")).to_contain_text("v1.csv has other records")
    expect(page.get_by_role("button", name="Add", exact=True)).to_be_disabled()
    page.get_by_label("Role of the column id").select_option(label="Other")
    foresees(page, 2, 0, 0, 0)
    page.get_by_label("Role of the column id").select_option(label="Id")
    page.get_by_label("This upload is").select_option(label="A newer version of v1.csv")
    page.get_by_label("Take the file’s version").check()
    confirm(page, "Apply the changes", "2 changed")
    assert [each["text"] for each in records(server, "ids")] == ["after", "mine"]
