"""Looking at a file before it is used, and indexing it with the roles that a person chose."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from textkin import Store
from textkin.errors import InputError
from textkin.files.columns import read_columns
from textkin.files.source import Source
from textkin.indexer.ingest.load import only_from
from textkin.indexer.ingest.net import Net
from textkin.indexer.ingest.read import Survey
from textkin.indexer.ingest.uploaded import Tree, Upload


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("如何退款,联系客服\n怎么开发票,在订单页\n", ["如何退款", "联系客服"]),
        ("1,Where is my parcel\n2,Can I pay by card\n", ["1", "Where is my parcel"]),
        ("Refunds,Ask us\nDelivery,Two days\nInvoices,By mail\nCards,Yes\n", ["Refunds", "Ask us"]),
        ("nr,remark\nr1,fine\n", ["r1", "fine"]),
        ("客户问,回答\n如何退款,联系客服\n", ["如何退款", "联系客服"]),
        ("Our FAQ,,\nid,question,answer\n1,Why?,Because\n", ["1", "Why?", "Because"]),
    ],
)
def test_the_first_row_of_data_is_shown_with_or_without_a_header(tmp_path, content, first):
    (path := tmp_path / "a.csv").write_text(content)
    assert read_columns(Source(path, "a.csv"), "records").rows[0] == first


def test_pairs_without_a_header_get_their_roles_by_number(tmp_path):
    (path := tmp_path / "a.tsv").write_text("a cat\t猫\t1\na dog\t税\t0\n")
    found = read_columns(Source(path, "a.tsv"), "pairs")
    assert found.roles == {"text_field": ["1", "2"], "label_field": ["3"]}


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store") as opened:
        yield opened


def index(store, tmp_path, name, content, roles=None, **options):
    (path := tmp_path / "upload").write_text(content)
    return store.index_files("faq", Upload(path, name, is_copy=True, roles=roles or {}), "tfidf", **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,ask,also,said,answer\n1,Why?,How come?|What for?,Because,old\n"),
        (
            "a.jsonl",
            '{"id":"1","ask":"Why?","also":["How come?","What for?"],"said":"Because","answer":"old"}',
        ),
    ],
)
def test_named_columns_take_the_roles_of_the_usual_ones_and_are_remembered(store, tmp_path, name, content):
    roles = {"variant_fields": ["also"], "answer_field": "said", "named_only": True}
    index(store, tmp_path, name, content, roles, text_fields=["ask"])
    assert index(store, tmp_path, name, content).unchanged == 1
    [record] = store["faq"].get([store["faq"].search("why")[0].id])
    assert (record.text, [*record.variants]) == ("Why?", ["How come?", "What for?"])
    assert (record.metadata["answer"], record.metadata["answer_"]) == ("Because", "old")
    assert record.id != "1"


def test_a_renamed_sheet_s_net_changes_leave_out_the_rows_that_only_get_new_ids(store, tmp_path):
    index(store, tmp_path, "v1.csv", "question,answer\nsame,1st\nedited,2nd\ngone,3rd\n")
    newer = "v2.csv", "question,answer\nsame,1st\nedited,other\nnew,4th\n"
    foreseen = index(store, tmp_path, *newer, replaces=["upload:v1.csv"], dry_run=True)
    examples = {"added": ["new"], "replaced": ["edited"], "removed": ["gone"]}
    assert (foreseen.added, foreseen.net) == (3, Net(1, 1, 1, 1, examples))
    assert index(store, tmp_path, *newer, replaces=["upload:v1.csv"]).net == Net(1, 1, 1, 1, {})


def index_tree(store, tmp_path, files):
    with TemporaryDirectory(dir=tmp_path) as place:
        tree = Tree(Path(place))
        for path, content in files.items():
            with tree.create(path) as file:
                file.write(content)
        return store.index_files("notes", tree.sources(Survey()), "tfidf", sync=True)


def test_an_uploaded_folder_is_one_source_that_follows_its_files(store, tmp_path):
    files = {"n/a.md": b"alpha", "n/b/a.md": b"beta", "n/c.md": b"gamma", "a.md": b"delta", "e.txt": b"x\ny"}
    key = b"-----BEGIN OPENSSH PRIVATE KEY-----"
    first = index_tree(store, tmp_path, files | {"n/.env": b"k=v", "n/key": key, "loose-key": key})
    assert (first.added, first.skipped["keys and credentials"].examples) == (5, ["n/key"])
    assert store["notes"].get(["upload:n/b/a.md"])[0].metadata == {"folder": "b"}

    second = index_tree(store, tmp_path, {"n/a.md": b"alpha 2", "n/c.md": b"\0damaged"})
    assert (second.replaced, second.removed) == (1, 1)
    assert second.skipped["binary or unreadable files"].examples[0].startswith("n/c.md")
    assert only_from(store["notes"], "upload:n") == store.remove_source("notes", "upload:n") == 2
    assert [each.name for each in store.sources("notes")] == ["upload:a.md", "upload:e.txt"]


def test_files_are_sorted_by_their_paths_alone(tmp_path):
    paths = ["n/a.md", "n/.git/HEAD", "n/.git/x/y", "n/id_rsa", "n/t.csv", "t.csv", "~$t.xlsx", "p.png"]
    found = Tree(tmp_path).readable(paths)
    assert (found.documents, found.tables) == (["n/a.md"], ["t.csv"])
    assert sorted(each.count for each in found.skipped.values()) == [1, 1, 1, 2]


@pytest.mark.parametrize("path", ["../a.md", "n/../../a.md", "/a.md", "n//a.md", "", "a\0", "x" * 300])
def test_a_path_stays_within_the_upload(tmp_path, path):
    with pytest.raises(InputError):
        Tree(tmp_path).create(path)
