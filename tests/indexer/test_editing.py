"""Edits of single records, and what the next version of their file does to them."""

import pytest

from textkin.errors import ConflictError, InputError
from textkin.indexer.editing import Edit, add_entry, delete_entry, edit_entry, read_entry, restore_entry

ROWS = {
    "1": "Where is my parcel,track it|lost box,See the tracking page,post",
    "2": "How long does a refund take,,Five days,money",
    "3": "Reset my password,,Use the link,account",
    "4": "Can I get an invoice,,In your orders,money",
}


@pytest.fixture
def index(store, quick, tmp_path):
    def run(rows, name="faq.csv", ids=True, **options):
        lines = [f"{id_}," * ids + row for id_, row in rows.items()]
        (tmp_path / name).write_text("\n".join(["id," * ids + "question,variants,answer,topic", *lines]))
        return store.index_files("faq", tmp_path / name, quick, **options)

    return run


def stored(collection, id_):
    with collection.reading() as transaction:
        return transaction.get([id_], vectors=True)[id_], transaction.sources([id_])


def test_edits_outlast_the_sheet_until_it_agrees_or_differs(store, index):
    index(ROWS)
    faq = store["faq"]
    edit_entry(faq, "1", Edit("Where is my order", ["track it", "no delivery"], {"answer": "Ask us"}))
    edit_entry(faq, "2", Edit(metadata={"answer": "Three days", "owner": "finance"}, remove=["topic"]))
    added = add_entry(faq, None, Edit("Opening hours", metadata={"answer": "Nine to five"}))
    before = [*faq]
    assert (index(ROWS).unchanged, [*faq]) == (4, before)

    rows = ROWS | {"1": ROWS["1"].replace("post", "shipping").replace("track it", "track it|late")}
    assert index(rows).replaced == 1
    [first] = faq.get(["1"])
    assert (first.text, first.variants) == ("Where is my order", ["track it", "late", "no delivery"])
    assert first.metadata == {"answer": "Ask us", "topic": "shipping"}

    rows["2"] = rows["2"].replace("Five", "Ten")
    with pytest.raises(ConflictError, match="'answer' of the record 'How long does a refund take'"):
        index(rows)
    index(rows, overwrite=True)
    assert faq.get(["2", "1"])[0].metadata == {"answer": "Ten days", "owner": "finance"}
    assert faq.get(["1", added.record.id]) == [first, added.record]

    index(rows := rows | {"1": "Where is my order,track it|late,Ask us,shipping"})
    assert not read_entry(faq, "1").is_edited
    index(rows | {"1": "Where is my order,,Call us,shipping"})
    assert faq.get(["1"])[0].metadata["answer"] == "Call us"


@pytest.mark.parametrize("ids", [True, False])
def test_an_edit_follows_its_question_to_other_ids_and_is_not_dropped_unasked(store, index, tmp_path, ids):
    def answers():
        return {each.text: each.metadata["answer"] for each in store["faq"]}

    index(ROWS, ids=ids)
    [refund] = (each for each in store["faq"] if "refund" in each.text)
    edit_entry(store["faq"], refund.id, Edit("Refund time", metadata={"answer": "Three days"}))
    before, rows = answers(), dict(zip("2341", ROWS.values(), strict=True))
    index(rows, "faq (1).csv", ids, replaces=tmp_path / "faq.csv")
    assert (answers(), len(store["faq"])) == (before, 4)

    rows["3"] = "When is my money back,,Five days,money"
    with pytest.raises(ConflictError, match="'Refund time' was edited here"):
        index(rows, "faq (1).csv", ids)
    index(rows, "faq (1).csv", ids, overwrite=True)
    assert "Refund time" not in answers()


def test_an_edit_stays_with_its_own_of_two_rows_that_ask_the_same(store, index):
    index(rows := ROWS | {"5": "Reset my password,,Ask your manager,account"})
    edit_entry(store["faq"], "5", Edit(metadata={"topic": "staff"}))
    assert index(rows).unchanged == 5
    assert [each.metadata["topic"] for each in store["faq"].get(["3", "5"])] == ["account", "staff"]


def test_a_document_keeps_its_outline_and_comes_back_whole(store, quick, tmp_path):
    (tmp_path / "guide.md").write_text("# Guide\n\n## Refunds\n\n" + "They take five days. " * 200)
    store.index_files("docs", tmp_path / "guide.md", quick)
    [guide], docs = [*store["docs"]], store["docs"]
    with pytest.raises(InputError, match="headings and pages"):
        edit_entry(docs, guide.id, Edit("Shorter"))
    edit_entry(docs, guide.id, Edit(variants=["money back"], metadata={"team": "finance"}))
    before = stored(docs, guide.id)
    undo = delete_entry(docs, guide.id)
    assert guide.id not in docs
    with pytest.raises(ConflictError, match="not deleted from"):
        restore_entry(docs, undo.replace("five", "nine"))
    restore_entry(docs, undo)
    assert stored(docs, guide.id) == before
    assert docs.search("five days", k=1)[0].headings[0] == "Guide"
    with pytest.raises(ConflictError, match="Another record has the id"):
        restore_entry(docs, undo)
    assert store.index_files("docs").unchanged == 1
    assert store.remove_source("docs", store.sources("docs")[0].name) == 1


def test_own_vectors_and_unnamed_fields_stay_and_a_stale_edit_is_refused(store):
    own = store.create("own", None, 2)
    own.upsert([{"id": "a", "text": "fox", "metadata": {"price": 1.0, "post": 2**63 + 1}}], [[3, 4]])
    version = read_entry(own, "a").version
    edit_entry(own, "a", Edit("red fox", metadata={"new": True}), version)
    row, _ = stored(own, "a")
    assert row.metadata == '{"price":1.0,"post":9223372036854775809,"new":true}'
    assert (row.text, row.matrix(2).tolist()) == ("red fox", [[3, 4]])
    with pytest.raises(ConflictError, match="has changed"):
        edit_entry(own, "a", Edit("grey fox"), version)
    with pytest.raises(InputError, match="own vectors"):
        add_entry(own, None, Edit("jay"))
