"""A collection follows its files, and a run that is in doubt changes nothing."""

import shutil
import sqlite3
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

import pytest
import xlsxwriter

import textkin
from textkin.embeddings.transformer import TransformerEncoder
from textkin.errors import ConflictError, InputError, NotFoundError, StorageError

ROWS = {f"question {number}": f"answer {number}" for number in range(10)}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plain():
    with textkin.Store("store") as opened:
        yield opened


def sheet(name, rows, header="question,answer", encoding="utf-8"):
    Path(name).write_text("\n".join([header, *map(",".join, rows.items())]), encoding)


def notes(folder, *names, word="note"):
    for name in names:
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{word} {name}")


def index(store, *paths, **settings):
    return store.index_files("c", paths or None, None if "c" in store else "tfidf", **settings)


def held(store):
    texts = {each.text: each.metadata.get("answer") for each in store["c"]}
    assert len(store["c"]) == len(texts)
    return texts


def test_an_edited_sheet_is_mirrored_and_keeps_added_variants(store, quick):
    sheet("faq.csv", ROWS)
    store.index_files("c", "faq.csv", quick)
    [hit] = store["c"].search("question 1", 1, "bm25")
    store["c"].add_variant(hit.id, "my own wording")
    edited = {**dict([*ROWS.items()][3:]), "reworded": "answer 1", "question 5": "30 days"}
    sheet("faq.csv", edited)
    foreseen = index(store, "faq.csv", dry_run=True)
    assert (held(store), len(foreseen.changes["removed"])) == (ROWS, 3)
    done = index(store)
    for each in foreseen, done:
        assert (each.added, each.replaced, each.unchanged, each.removed, each.records) == (1, 1, 6, 3, 8)
    assert held(store) == edited
    assert [each.text for each in store["c"] if each.variants == ["my own wording"]] == ["reworded"]
    assert [(each.name.rpartition("/")[2], each.records) for each in store.sources("c")] == [("faq.csv", 8)]
    assert store.remove_source("c", store.sources("c")[0].name) == 8
    assert (store.sources("c"), list(store)) == ([], ["c"])


def test_a_sheet_that_was_cut_short_stops_the_run(plain):
    sheet("faq.csv", ROWS)
    index(plain, "faq.csv")
    sheet("faq.csv", short := {"question 0": "changed", "question 1": "answer 1"})
    with pytest.raises(ConflictError, match=r"remove 8 of the 10 .* sync.* keep"):
        index(plain, "faq.csv")
    assert held(plain) == ROWS
    index(plain, "faq.csv", keep=True)
    assert held(plain) == ROWS | short
    index(plain, "faq.csv", sync=True)
    assert held(plain) == short
    sheet("faq.csv", reworded := {"one": "a", "two": "b"})
    index(plain, "faq.csv")
    assert held(plain) == reworded


def test_options_are_remembered_until_others_are_given_and_follow_a_rename(plain):
    sheet("a.csv", {f"A{number}": f"Größe {number}" for number in range(6)}, "sku,description", "utf-16-le")
    index(plain, "a.csv", text_fields="description", id_field="sku", encoding="utf-16-le")
    assert index(plain, "a.csv").unchanged == 6
    shutil.move("a.csv", "b.csv")
    assert index(plain, "b.csv").unchanged == 6
    assert (index(plain, "b.csv", id_field="").records, "A1" in plain["c"]) == (6, False)
    [source] = plain.sources("c")
    assert (source.name, source.options) == (
        "b.csv",
        {"text_fields": ["description"], "encoding": "utf-16-le"},
    )


def test_a_second_copy_is_refused_with_both_remedies(plain):
    sheet("faq.csv", ROWS)
    sheet("faq (1).csv", newer := dict([*ROWS.items()][1:]) | {"new": "x"})
    sheet("other.csv", {"unrelated": "y"})
    index(plain, "faq.csv")
    with pytest.raises(ConflictError, match=r"replaces=.*faq.csv.*keep"):
        index(plain, "faq (1).csv")
    with pytest.raises(InputError, match=r"nothing from fqa\.csv"):
        index(plain, "faq (1).csv", replaces="fqa.csv")
    index(plain, "faq (1).csv", replaces="faq.csv")
    index(plain, "other.csv")
    assert held(plain) == newer | {"unrelated": "y"}
    assert [each.name for each in plain.sources("c")] == ["faq (1).csv", "other.csv"]


def test_a_large_source_is_recognised_by_its_sample(plain):
    Path("a.txt").write_text("\n".join(map("line {}".format, range(3000))))
    index(plain, "a.txt")
    Path("a.txt").unlink()
    Path("few.txt").write_text("\n".join(map("line {}".format, range(2950, 3950))).replace("line 3", "row 3"))
    Path("b.txt").write_text("\n".join(map("line {}".format, range(300, 3300))))
    assert [index(plain, name).records for name in ("few.txt", "b.txt")] == [4000, 4000]


def test_a_moved_folder_is_followed_without_encoding_again(plain, sbert, monkeypatch):
    notes("notes", "a.md", "b.md", "sub/c.md", "d.md")
    plain.index_files("c", "notes", sbert)
    shutil.move("notes", "manual")
    Path("manual/d.md").unlink()
    monkeypatch.delattr(TransformerEncoder, "embed_batch")
    index(plain, "manual")
    assert [each.id for each in plain["c"]] == ["manual/a.md", "manual/b.md", "manual/sub/c.md"]


def test_a_link_that_points_elsewhere_is_followed(plain):
    notes("v1", "a.md", "b.md", "c.md")
    notes("v2", "a.md", "b.md", "d.md")
    Path("current").symlink_to("v1")
    index(plain, "current")
    Path("current").unlink()
    Path("current").symlink_to("v2")
    index(plain)
    assert [each.id for each in plain["c"]] == ["v2/a.md", "v2/b.md", "v2/d.md"]


@pytest.mark.parametrize("way", ["backup", "export"])
def test_a_copy_elsewhere_knows_its_sources_and_no_other_project_s(plain, way):
    notes("notes", "a.md", "b.md", "c.md")
    notes("other/notes", "a.md", "b.md", word="foreign")
    index(plain, "notes")
    plain.backup("other/store") if way == "backup" else plain.export_collection("c", "c.jsonl")
    Path("notes/c.md").unlink()
    with textkin.Store("other/store") as copy:
        if way == "export":
            copy.import_collection("c", "c.jsonl")
        with pytest.raises(ConflictError, match="but other content"):
            index(copy, "other/notes", sync=True)
        result = index(copy, "notes")
        assert (result.unchanged, result.removed, [*held(copy)]) == (2, 1, ["note a.md", "note b.md"])


def test_a_copied_project_follows_its_own_files(tmp_path):
    notes("one/notes", "a.md", "b.md", "c.md")
    with textkin.Store("one/store") as store:
        index(store, "one/notes")
    shutil.copytree("one", "two")
    Path("two/notes/c.md").unlink()
    with textkin.Store("two/store") as store:
        assert (index(store).removed, index(store, "two/notes").unchanged) == (1, 2)


def test_part_of_a_folder_keeps_its_place_in_the_whole(plain):
    notes("notes", "a.md", "2024/b.md", "2024/c.md", "2024/may/d.md")
    index(plain, "notes/2024")
    index(plain, "notes")
    Path("notes/2024/c.md").rename("notes/2024/e.md")
    result = index(plain, "notes/2024")
    assert (result.unchanged, result.added, result.removed) == (2, 1, 1)
    assert [each.metadata["folder"] for each in plain["c"]] == ["2024", "2024", "2024/may", ""]
    assert [each.name for each in plain.sources("c")] == ["notes"]


def test_a_file_overwrites_no_program_s_record_nor_another_file_s_metadata(plain):
    plain.create("c", "tfidf").upsert([{"id": "1", "text": "mine"}])
    sheet("a.csv", {"1": "theirs,en", "2": "two,en"}, "id,text,lang")
    sheet("b.csv", {"2": "two,zh", "3": "three,zh", "4": "four,zh"}, "id,text,lang")
    with pytest.raises(ConflictError, match="overwrite"):
        index(plain, "a.csv")
    assert ([*held(plain)], plain.sources("c")) == (["mine"], [])
    assert index(plain, "a.csv", overwrite=True).replaced == 1
    with pytest.raises(ConflictError, match="The id '2' has another record"):
        index(plain, "b.csv", keep=True)


def test_a_drive_that_is_not_mounted_keeps_its_records(plain):
    notes("notes", "a.md")
    notes("nas", "b.md")
    index(plain, "notes", "nas")
    Path("nas/b.md").unlink()
    assert index(plain, "notes", "nas", sync=True).records == 2
    Path("nas").rmdir()
    assert index(plain, "notes", "nas", sync=True).records == 2
    result = index(plain, sync=True)
    assert (result.records, list(result.skipped)) == (2, ["sources that are not there"])


def test_a_workbook_and_one_of_its_sheets_are_read_once(plain):
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name in "one", "two":
            book.add_worksheet(name).write_column("A1", ["text", name])
    index(plain, "a.xlsx")
    index(plain, "a.xlsx", sheet="two")
    assert (index(plain).records, sorted(held(plain))) == (2, ["one", "two"])


def test_a_run_that_is_cut_short_after_a_rename_is_finished_by_the_next(plain, monkeypatch):
    monkeypatch.setattr("textkin.runtime.batching._BATCH_RECORDS", 2)
    sheet("a.csv", ROWS)
    index(plain, "a.csv")
    shutil.move("a.csv", "b.csv")

    def interrupt(count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(plain, "b.csv", progress=lambda *_: nullcontext(interrupt))
    sheet("a.csv", ROWS)
    index(plain)
    assert (held(plain), len(plain.sources("c"))) == (ROWS, 1)


def test_restoring_over_a_damaged_store_with_a_journal_and_a_running_process(plain):
    sheet("faq.csv", ROWS)
    index(plain, "faq.csv")
    plain.backup("backup")
    plain["c"].upsert([{"id": str(number), "text": f"later {number}"} for number in range(500)])
    shutil.copytree("store", "crashed")
    with Path("crashed/textkin.sqlite").open("r+b") as file:
        file.write(b"damaged")
    for folder in "crashed", "store":
        kept = textkin.Store.restore("backup", folder)
        with textkin.Store(folder) as restored:
            assert (held(restored), restored["c"].check()) == (ROWS, [])
    with pytest.raises(StorageError, match="was replaced"):
        plain["c"].upsert([{"id": "x", "text": "would be lost"}])
    with textkin.Store(kept) as old:
        assert len(old["c"]) == 510


def test_a_bad_backup_replaces_nothing(plain):
    plain.create("c", "tfidf")
    Path("bad").mkdir()
    with pytest.raises(NotFoundError):
        textkin.Store.restore("bad", "store")
    with closing(sqlite3.connect("bad/textkin.sqlite")) as other:
        other.execute("CREATE TABLE t (x)")
    with pytest.raises(StorageError, match="no store that"):
        textkin.Store.restore("bad", "store")
    Path("bad/textkin.sqlite").write_bytes(b"damaged" * 1000)
    with pytest.raises(StorageError, match="is damaged"):
        textkin.Store.restore("bad", "store")
    assert plain["c"].upsert([{"id": "1", "text": "still open"}]).added == 1


def test_a_field_that_no_record_has_is_named_and_deletes_nothing(store, caplog):
    own = store.create("own", None, 1)
    own.upsert([{"id": "a", "metadata": {"lang": "zh"}}, {"id": "b"}], [[1], [2]])
    assert len(own.search([1], where={"lang": {"$ne": "zh"}})) == 1
    assert not own.search([1], where={"lang": "en"}) + caplog.messages
    assert len(own.search([1], where={"Lang": {"$ne": "zh"}})) == 2
    assert caplog.messages == ["No record has the field 'Lang'. The nearest is 'lang'."]
    with pytest.raises(InputError, match="nearest is 'lang'"):
        own.delete(where={"$or": [{"lang": "x"}, {"lnag": {"$nin": ["zh"]}}]})
    assert [own.delete(where={name: "zh"}) for name in ("Lang", "lang")] == [0, 1]


def test_dates_filter_as_dates_or_not_at_all(plain):
    sheet("a.csv", {"old": "3/2/2019", "new": "12/1/2024 10:30"}, "text,date")
    index(plain, "a.csv")
    for call in partial(plain["c"].search, "new"), plain["c"].delete:
        with pytest.raises(InputError, match="either way round"):
            call(where={"date": {"$gte": "2024-01-01"}})
    sheet("a.csv", {"old": "3/2/2019", "new": "13/1/2024 10:30"}, "text,date")
    index(plain, "a.csv")
    for operator, expected in {"$gte": ["new"], "$gt": [], "$lte": ["new", "old"], "$lt": ["old"]}.items():
        hits = plain["c"].search("old new", where={"date": {operator: "2024-01-13"}})
        assert sorted(hit.text for hit in hits) == expected


def workbook(name, **sheets):
    with xlsxwriter.Workbook(name) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row.split(","))


def test_one_sheet_overwrites_no_other_but_takes_over_from_one_that_is_gone(plain):
    workbook("a.xlsx", pay=["id,text", "1,pay", "2,refund"], ship=["id,text", "1,ship"])
    index(plain, "a.xlsx", sheet="pay")
    with pytest.raises(ConflictError, match="sheet 'pay'"):
        index(plain, "a.xlsx", sheet="ship")
    workbook("a.xlsx", billing=["id,text", "1,pay now"])
    index(plain, "a.xlsx", sheet="billing")
    assert (index(plain).records, [*held(plain)]) == (1, ["pay now"])


def test_a_workbook_s_successor_reads_every_sheet_that_was_named(plain):
    workbook("a.xlsx", en=["text", "one", "two"], zh=["text", "一", "二"])
    workbook("b.xlsx", en=["text", "one"], zh=["text", "一"])
    for name in "en", "zh":
        index(plain, "a.xlsx", sheet=name)
    index(plain, "b.xlsx", sheet="en", replaces="a.xlsx")
    assert (sorted(held(plain)), [each.name for each in plain.sources("c")]) == (
        ["one", "一"],
        ["b.xlsx"] * 2,
    )


def test_documents_that_move_between_sources_are_there_once(plain):
    notes("notes", *(f"{year}/{name}.md" for year in (2024, 2025) for name in "abc"))
    notes(".", "plan.md")
    index(plain, "notes", "plan.md")
    for old, new, named in (
        ("notes/2024", "archive", "archive"),
        ("notes/2025", "notes/old", "notes/old"),
        ("plan.md", "archive/plan.md", "archive"),
    ):
        shutil.move(old, new)
        index(plain, named)
        assert len(held(plain)) == 7
    assert [each.name for each in plain.sources("c")] == ["archive", "notes"]


def test_a_copy_is_noticed_in_the_same_run_and_a_rename_under_keep(plain):
    sheet("a.csv", ROWS)
    sheet("a (1).csv", ROWS | {"question 0": "changed"})
    with pytest.raises(ConflictError, match="Name only the newer one"):
        index(plain, "a (1).csv", "a.csv")
    index(plain, "a.csv")
    Path("a.csv").unlink()
    sheet("b.csv", dict([*ROWS.items()][1:]))
    index(plain, "b.csv", keep=True)
    assert held(plain) == ROWS


def test_files_that_share_a_row_are_read_again_together(plain):
    sheet("a.csv", {"1": "shared", "2": "two", "3": "three"}, "id,text")
    sheet("b.csv", {"1": "shared", "4": "four", "5": "five"}, "id,text")
    index(plain, "a.csv")
    index(plain, "b.csv")
    assert (index(plain).records, plain.remove_source("c", "./a.csv")) == (5, 2)


def test_a_remembered_encoding_gives_way_to_utf8(plain):
    for encoding, stated in ("cp1252", "cp1252"), ("utf-8", None), ("cp1252", None):
        sheet("a.csv", {"Où est mon café": encoding}, encoding=encoding)
        index(plain, "a.csv", encoding=stated)
        assert held(plain) == {"Où est mon café": encoding}
