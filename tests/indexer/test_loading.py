import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import xlsxwriter

import textkin
from tests.indexer.lite import folder_only
from textkin.errors import ConflictError, InputError, ModelError
from textkin.files.source import Source
from textkin.indexer.writing import encode_batch


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    def save(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return save


@pytest.fixture
def index(store, quick, tmp_path):
    return lambda *paths, **settings: store.index_files("c", paths, quick, home=tmp_path, **settings)


def texts(store):
    return sorted(record.text for record in store["c"])


def test_a_folder_gives_a_record_a_file_and_accounts_for_the_rest(store, index, save, tmp_path):
    save({"n/sci.med/5901": "dose\nrate", "n/a.md": "# 密码", "n/empty.txt": " ", "n/.git/x": "x"})
    save({"n/core": b"\x7fELF\0\0", "n/a.png": "x", "n/t.csv": "text\nx", "n/bad.pdf": "x"})
    (tmp_path / "n/loop").symlink_to(".")
    os.mkfifo(tmp_path / "n/pipe")
    result = index("n")
    assert [(r.id, r.text, r.metadata) for r in store["c"]] == [
        ("n/a.md", "密码", {"folder": ""}),
        ("n/sci.med/5901", "dose\nrate", {"folder": "sci.med"}),
    ]
    assert sum(each.count for each in result.skipped.values()) == 8
    assert result.skipped["empty files"].examples == ["n/empty.txt"]


def test_two_folders_never_share_ids_wherever_they_are_named_from(store, index, save, monkeypatch):
    save({"a/docs/x": "one", "b/docs/x": "two"})
    for place in "a", "../b":
        monkeypatch.chdir(place)
        index("docs", sync=True)
    assert index("../a/docs", "../a/docs/../docs").unchanged == 1
    assert texts(store) == ["one", "two"]


def test_only_changed_documents_are_read_again(index, save, tmp_path):
    save({"n/a": "one", "n/b": "two"})
    index("n")
    before, told = (tmp_path / "n/b").stat(), []
    save({"n/b": "six"})
    os.utime("n/b", ns=(before.st_atime_ns, before.st_mtime_ns))
    result = index("n", progress=lambda _, total: told.append(total) or nullcontext(told.append))
    assert (result.replaced, result.unchanged, told) == (1, 1, [1, 1])


def test_a_deleted_record_comes_back_from_its_unchanged_file(store, index, save):
    save({"n/a": "one"})
    index("n")
    store["c"].delete(["n/a"])
    assert index("n").added == 1


def test_sync_removes_only_what_left_the_named_folder(store, index, save, tmp_path):
    names = ["kept", "gone", "emptied", "damaged", "mine"]
    save({f"n/{name}": name for name in names} | {"n2/x": "neighbour", "n/rows.csv": "text\nrow"})
    index("n", "n2", "n/rows.csv")
    store["c"].upsert([{"id": "n/mine", "text": "edited"}, {"id": "n/own", "text": "own"}])
    save({"n/emptied": "", "n/damaged": b"\0\0"})
    for name in "n/gone", "n/mine", "n2/x":
        (tmp_path / name).unlink()
    assert index("n", keep=True).removed == 0
    assert index("n", sync=True).removed == 2
    assert texts(store) == ["damaged", "edited", "kept", "neighbour", "own", "row"]
    assert store["c"].search("gone", rank_by="bm25") == []


def test_sync_keeps_rows_that_anything_else_supplies(store, quick, index, save, monkeypatch):
    monkeypatch.setattr("textkin.indexer.ingest.changes._PAGE", 2)
    store.create("c", quick).upsert([{"id": "1", "text": "before"}])
    save({"a.csv": "id,text\n1,before\n2,after\n3,shared\n4,gone\n5,kept", "b.csv": "id,text\n3,shared\n6,b"})
    index("a.csv")
    index("b.csv", keep=True)
    store["c"].upsert([{"id": "2", "text": "after"}])
    save({"a.csv": "id,text\n5,kept", "b.csv": "id,text\n6,b"})
    index("a.csv", sync=True)
    assert texts(store) == ["after", "b", "before", "kept", "shared"]
    assert index("b.csv", sync=True).removed == 1


def test_another_file_s_ids_are_overwritten_only_by_one_that_replaces_it(store, index, save, tmp_path):
    save({"a.csv": "id,text\n1,pay\n2,refund", "b.csv": "id,text\n3,leave\n1,log in"})
    index("a.csv")
    with pytest.raises(ConflictError, match=re.escape(f"replaces='{tmp_path / 'a.csv'}'")):
        index("b.csv", sync=True)
    assert texts(store) == ["pay", "refund"]
    index("b.csv", replaces="a.csv", keep=True)
    assert texts(store) == ["leave", "log in", "refund"]
    index("b.csv", replaces=[tmp_path / "a.csv"], sync=True)
    assert texts(store) == ["leave", "log in"]


def test_unchanged_rows_pass_to_the_file_that_replaces_theirs(store, index, save):
    save({"a.csv": "id,text\n1,apple\n2,pear", "b.csv": "id,text\n1,apple\n2,pear"})
    index("a.csv")
    assert index("b.csv", replaces="a.csv").unchanged == 2
    save({"b.csv": "id,text\n1,plum"})
    index("b.csv", sync=True)
    assert texts(store) == ["plum"]


@pytest.mark.parametrize("sheet", ["en", None])
def test_replacing_a_workbook_keeps_the_sheets_that_are_not_read(store, index, sheet):
    for name, english in ("a.xlsx", ["old", "dropped"]), ("b.xlsx", ["new"]):
        with xlsxwriter.Workbook(name) as book:
            book.add_worksheet("en").write_column("A1", ["text", *english])
            (hidden := book.add_worksheet("zh")).write_column("A1", ["text", "留下"])
            hidden.hide()
    index("a.xlsx")
    index("a.xlsx", sheet="zh")
    index("b.xlsx", sheet=sheet, replaces="a.xlsx", sync=True)
    assert texts(store) == ["new", "留下"]


def test_a_renamed_file_or_folder_takes_over_from_its_earlier_name(store, index, save):
    save({"v1.txt": "one\ntwo", "old/a": "three", "older/b": "four"})
    index("v1.txt", "old", "older")
    shutil.move("v1.txt", "v2.txt")
    shutil.move("old", "new")
    assert index("v2.txt", "new", replaces=["v1.txt", "old"], sync=True).removed == 3
    assert texts(store) == ["four", "one", "three", "two"]


def test_sync_follows_edits_across_a_move_and_a_reencoding(save, tmp_path):
    save({"old/a.txt": "one\ntwo"})
    with textkin.Store("old/store") as store:
        store.index_files("c", "old/a.txt", "tfidf")
        store.reencode("c", "tfidf")
    shutil.move("old", "new")
    save({"new/a.txt": "one\nthree"})
    with textkin.Store("new/store") as store:
        store.index_files("c", "new/a.txt", sync=True)
        assert texts(store) == ["one", "three"]


def test_a_folder_that_is_suddenly_empty_removes_nothing(store, index, save, tmp_path):
    save({"n/a": "one"})
    index("n")
    (tmp_path / "n/a").unlink()
    with pytest.raises(InputError, match="no text in n"):
        index("n", sync=True)
    assert texts(store) == ["one"]


@folder_only
def test_the_store_is_not_indexed_with_the_folder_that_holds_it(store, index, save):
    save({"a.md": "one"})
    assert list(index(".", "a.md", sync=True).skipped) == ["textkin stores"]
    assert [record.id for record in store["c"]] == ["a.md"]


@pytest.mark.parametrize("name", ["faq.csv", "faq.md"])
def test_an_upload_sent_again_gives_the_same_ids_and_spares_local_files(index, save, tmp_path, name):
    save({"tmp1": "text\nhello", "tmp2": "text\nhello", name: "text\nhello"})
    index(name)
    assert index(Source(tmp_path / "tmp1", name, is_copy=True), keep=True).added == 1
    again = index(Source(tmp_path / "tmp2", name, is_copy=True), sync=True)
    assert (again.unchanged, again.records) == (1, 2)


def test_an_interrupted_run_resumes(index, save, monkeypatch):
    monkeypatch.setattr("textkin.runtime.batching._BATCH_RECORDS", 2)
    save({f"n/{number}": f"text {number}" for number in range(5)})

    def interrupt(count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index("n", progress=lambda *_: nullcontext(interrupt))
    result = index("n")
    assert (result.unchanged, result.added) == (2, 3)


def test_encoding_may_run_elsewhere_out_of_order_and_twice(store, save, faq, monkeypatch):
    monkeypatch.setattr("textkin.runtime.batching._BATCH_RECORDS", 30)
    sent = []

    def scattered(encoder, batches):
        with ThreadPoolExecutor(1) as pool:
            taken = pool.submit(list, batches).result()
        sent[:] = [record.id for batch in taken for record in batch]
        return [encode_batch(encoder, batch) for batch in reversed(taken)] * 2

    def both(records, **settings):
        save({"a.jsonl": "\n".join(map(json.dumps, records))})
        here = store.index_files("here", "a.jsonl", "sbert,whiten=8", **settings)
        assert store.index_files("there", "a.jsonl", "sbert,whiten=8", encode=scattered, **settings) == here
        assert store["there"].search("退款", 90, "cosine") == store["here"].search("退款", 90, "cosine")
        return here

    assert both(faq[:90]).added == 90
    assert sent == [record["id"] for record in faq[30:90]]
    again = both(
        [{**faq[0], "text": "企鹅"}, {**faq[1], "metadata": faq[1]["metadata"] | {"year": 1}}, *faq[2:80]],
        sync=True,
    )
    assert (again.replaced, again.unchanged, again.removed, sent) == (2, 78, 10, [faq[0]["id"]])
    save({"b.txt": "lost"})
    with pytest.raises(ModelError, match="never came back"):
        store.index_files("there", "b.txt", encode=lambda encoder, batches: [])


def test_sync_keeps_a_hidden_sheet_and_follows_one_that_was_named_alone(store, index):
    def workbook(first, hidden):
        with xlsxwriter.Workbook("a.xlsx") as book:
            book.add_worksheet("one").write_column(0, 0, ["text", first])
            (second := book.add_worksheet("two")).write_column(0, 0, ["text", "kept"])
            if hidden:
                second.hide()

    workbook("old", hidden=False)
    for sheet in ("one", "two"):
        index("a.xlsx", sheet=sheet)
    workbook("new", hidden=True)
    index("a.xlsx", sync=True)
    assert texts(store) == ["kept", "new"]


def test_a_document_named_alone_keeps_its_folder(store, index, save):
    save({"n/sub/a.md": "old"})
    index("n")
    save({"n/sub/a.md": "new"})
    index("n/sub/a.md")
    assert [(record.text, record.metadata) for record in store["c"]] == [("new", {"folder": "sub"})]


@folder_only
def test_two_syncs_at_once_leave_one_of_them_whole(store, save, tmp_path):
    save({name: "\n".join(f"{name} {number}" for number in range(9000)) for name in "ab"})
    uploads = [Source(tmp_path / name, "same.txt", is_copy=True) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda upload: store.index_files("c", upload, "tfidf", sync=True), uploads))
    assert len(texts(store)) == 9000
