import datetime
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import textkin
from tests.indexer.lite import folder_only
from tests.support import MINILM, cosines, small_model
from textkin.errors import ConflictError, InputError, ModelError, NotFoundError, StorageError
from textkin.indexer.records import Written
from textkin.indexer.search import columns


def filled(store, vectors, metadata=lambda number: {}):
    collection = store.create("own", encoder=None, dim=len(vectors[0]))
    collection.upsert(
        [{"id": str(number), "metadata": metadata(number)} for number in range(len(vectors))], vectors
    )
    return collection


def test_the_distance_is_not_squared(store):
    [hit] = filled(store, [[0, 1]]).search([3, 5], rank_by="euclidean")
    assert (hit.euclidean, hit.score) == (5, -5)


def test_each_ranking_has_its_order_and_both_figures(store):
    own = filled(store, [[10, 10], [1, 0], [30, 0.5]])
    by_cosine, by_distance = own.search([2, 0], k=6), own.search([2, 0], k=6, rank_by="euclidean")
    assert [hit.id for hit in by_cosine] == ["1", "2", "0"]
    assert [hit.id for hit in by_distance] == ["1", "0", "2"]
    assert [(hit.cosine, hit.euclidean) for hit in by_distance[:2]] == [
        (1, 1),
        pytest.approx((0.5**0.5, 164**0.5)),
    ]


def test_distances_far_from_the_origin_are_ranked_exactly(store):
    vectors = (np.random.default_rng(0).normal(size=(500, 8)) * 0.01 + 1000).astype(np.float32)
    expected = np.linalg.norm(vectors.astype(float) - vectors[7], axis=1).argsort()[:10]
    assert [
        int(hit.id) for hit in filled(store, vectors).search(vectors[7], rank_by="euclidean")
    ] == expected.tolist()


@pytest.mark.parametrize("count", [4, 300])
def test_ties_go_by_id(store, count):
    own = filled(store, np.tile(np.random.default_rng(0).normal(size=37), (count, 1)))
    for query in (np.arange(37), np.zeros(37)):
        assert [hit.id for hit in own.search(query, k=3)] == sorted(map(str, range(count)))[:3]


def test_an_empty_collection_has_no_hits(store):
    assert store.create("own", encoder=None, dim=2).search([1, 0]) == []


def test_search_and_similarity_agree(store, sbert, faq):
    collection = store.create("faq", sbert)
    collection.upsert(faq)
    hits = collection.search("forgot my login", k=5, rank_by="cosine", where={"lang": "zh"})
    assert hits[0].id == "zh-account-01"
    for hit in hits:
        pair = textkin.similarity("forgot my login", hit.text, sbert)
        assert (hit.cosine, hit.euclidean) == pytest.approx((pair.cosine, pair.euclidean), abs=1e-5)


def test_a_long_record_is_found_once_by_its_best_passage(store, sbert, faq):
    filler = " ".join(record["metadata"]["answer"] for record in faq[150:175])
    text = f"{filler} {'Penguins breed on the Antarctic ice in winter. ' * 9}"
    collection = store.create("docs", sbert)
    collection.upsert([{"id": "long", "text": text}, {"id": "short", "text": "Birds sing."}])
    for rank_by in ("cosine", "euclidean"):
        hits = {hit.id: hit for hit in collection.search("企鹅在南极繁殖", rank_by=rank_by)}
        passage = text[slice(*hits["long"].passage)]
        assert list(hits) == ["long", "short"]
        assert "Penguins" in passage
        assert hits["long"].cosine == pytest.approx(
            cosines(*sbert.encode(["企鹅在南极繁殖", passage])), abs=1e-5
        )


def test_records_come_back_as_given(store, sbert):
    record = textkin.Record(
        "007 ' \" é", "a\0b\r\n文", {"big": 2**62 + 1, "deep": {"list": [1.5, None, True]}}
    )
    collection = store.create("faq", sbert)
    assert collection.upsert([record, {"id": "2", "text": "two"}]) == Written(added=2)
    assert collection.upsert([record, {"id": "2", "text": "two", "metadata": {"n": 1}}]) == Written(
        replaced=1, unchanged=1
    )
    assert collection.get(["2", "missing", record.id]) == [textkin.Record("2", "two", {"n": 1}), record]
    assert collection.search("two", rank_by="cosine")[0].cosine == pytest.approx(1)
    assert (collection.delete(["2", "missing"]), len(collection), list(collection)) == (1, 1, [record])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"id": "b", "text": " "}, r"Record 1 \(id 'b'\).*blank"),
        ({"id": "b", "text": "\udc80"}, "id 'b'.*surrogate"),
        ({"id": "a", "text": "again"}, "used twice"),
        ({"id": 7, "text": "x"}, "Record 1: the id is int"),
        ({"text": "x"}, "id is missing"),
        ({"id": "b", "text": "x", "lang": "en"}, "Move it into metadata"),
        ({"id": "b", "text": "x", "metadata": {"v": [float("nan")]}}, "holds nan"),
        ({"id": "b", "text": "x", "metadata": {"v": datetime.date(2020, 1, 1)}}, "holds a date"),
        ({"id": "b", "text": "x", "metadata": {1: 2}}, "not JSON"),
        ("text", "Record 1: it is str"),
    ],
)
def test_one_bad_record_stops_the_whole_write(store, sbert, bad, message):
    collection = store.create("faq", sbert)
    with pytest.raises(InputError, match=message):
        collection.upsert([{"id": "a", "text": "fine"}, bad])
    assert len(collection) == 0


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[1, 2], [3, np.inf]], "Vector 1"),
        ([[1, 2]], "shape"),
        ([[1, 2], [3]], "not an array"),
        (None, "your own vectors"),
    ],
)
def test_bad_vectors_stop_the_whole_write(store, vectors, message):
    own = filled(store, [[1, 0]])
    with pytest.raises(InputError, match=message):
        own.upsert([{"id": "0"}, {"id": "1"}], vectors)
    assert [hit.euclidean for hit in own.search([1, 0])] == [0]


@pytest.mark.parametrize(
    "where",
    [
        None,
        {},
        {"$and": []},
        {"$or": [{}]},
        {"n": {"$gtt": 0}},
        {"n": {}},
        {"n": None},
        {"$not": 1},
        "n",
        {"n": {"$exists": 1}},
    ],
)
def test_a_doubtful_delete_changes_nothing(store, where):
    own = filled(store, [[1, 0]], lambda number: {"n": number})
    with pytest.raises(InputError):
        own.delete(where=where)
    assert len(own) == 1


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"v": 1}, "0 1 5"),
        ({"v": True}, "2"),
        ({"v": {"$gt": 1}}, "4"),
        ({"v": 2**60}, ""),
        ({"v": {"$gte": "1"}}, "3 5"),
        ({"v": {"$nin": [1, True]}}, "3 4 6 7"),
        ({"v.w": 3}, "7"),
        ({"$or": [{"v": "b"}, {"v": {"$gt": 0, "$lt": 2, "$ne": "b"}}]}, "0 1 5"),
    ],
)
def test_filters_compare_like_with_like(store, where, expected):
    values = [1, 1.0, True, "1", 2**60 + 1, [1, "b"], None, {"w": 3}]
    own = filled(store, [[1, 0]] * 8, lambda number: {"v": values[number]})
    assert [hit.id for hit in own.search([1, 0], where=where)] == expected.split()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"authors.name": "Ann"}, "0 3"),
        ({"authors.name": {"$ne": "Ann"}}, "1 2 4 5"),
        ({"authors.name": {"$gt": "B"}}, "0 1"),
        ({"authors.posts.year": 2020}, "1"),
        ({"authors": {"$exists": True}}, "0 1 2 3 4"),
        ({"authors.name": {"$exists": False}}, "2 4 5"),
    ],
)
def test_a_dotted_field_reaches_objects_in_a_list_and_may_be_missing(store, where, expected):
    ann, bo = {"name": "Ann"}, {"name": ["Bo"], "posts": [{"year": 2020}]}
    authors = [[ann, {"name": "Bo"}], [bo], [], ann, None]
    own = filled(store, [[1, 0]] * 6, lambda number: {"authors": authors[number]} if number < 5 else {})
    assert [hit.id for hit in own.search([1, 0], where=where)] == expected.split()
    assert own.delete(where=where) == len(expected.split())
    assert not own.get(expected.split())


@folder_only
def test_a_filter_on_many_fields_reads_each_record_once(store, monkeypatch):
    own = filled(store, [[1, 0]] * 20, lambda number: {f"f{n}": number for n in range(2000)})
    reads, walk = [], columns.field_values
    monkeypatch.setattr(columns, "field_values", lambda *given: reads.append(1) or walk(*given))
    assert [hit.id for hit in own.search([1, 0], where={f"f{n}": 7 for n in range(990)})] == ["7"]
    assert len(reads) == 20


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", "a\\b", "a\n", ".hidden", "x" * 200])
def test_a_name_cannot_be_a_path(store, name):
    with pytest.raises(InputError, match="cannot name"):
        store.create(name, encoder=None, dim=2)


def test_names_are_taken_until_dropped(store):
    old = filled(store, [[1, 0]])
    with pytest.raises(ConflictError, match="exists"):
        store.create("own", encoder=None, dim=2)
    assert len(old.search([1, 0])) == 1
    store.drop("own")
    with pytest.raises(NotFoundError):
        old.search([1, 0])
    assert store.create("own", encoder=None, dim=3).search([1, 0, 0]) == []


def test_the_same_model_run_another_way_is_the_same_encoder(tmp_path):
    with textkin.Store(tmp_path) as store:
        store.create("faq", f"sbert:{MINILM},runtime=torch,device=cpu").upsert([{"id": "1", "text": "hello"}])
    with textkin.Store(tmp_path) as store:
        assert store["faq"].encoder.engine.runtime == "onnx"
        assert "revision=" in store["faq"].info().encoder
        assert store.open("faq", f"sbert:{MINILM},precision=fp32").search("hello")[0].cosine == pytest.approx(
            1, abs=1e-6
        )
        for other, change in (("sbert", "weights was"), (f"sbert:{MINILM},query_prompt=q", "prompts was")):
            with pytest.raises(ConflictError, match=change):
                store.open("faq", other)


def test_a_model_that_changed_or_vanished_is_refused_and_the_records_remain(tmp_path):
    model = small_model(tmp_path / "model")
    with textkin.Store(tmp_path) as store:
        store.create("faq", f"sbert:{model}").upsert([{"id": "1", "text": "hello"}])
    moved = model.rename(tmp_path / "moved")
    with textkin.Store(tmp_path) as store, pytest.raises(ModelError, match="reencode"):
        store["faq"].search("hello")
    small_model(model, seed=1)
    with textkin.Store(tmp_path) as store:
        with pytest.raises(ConflictError, match=r"weights was.*reencode"):
            store["faq"].search("hello")
        assert store["faq"].get(["1"])[0].text == "hello"
        assert store.open("faq", f"sbert:{moved}").search("hello")[0].cosine == pytest.approx(1)


def test_a_newer_format_and_a_foreign_file_are_refused(tmp_path):
    textkin.Store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "textkin.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match="Upgrade textkin"):
        textkin.Store(tmp_path)
    (tmp_path / "textkin.sqlite").write_text("not a database, " * 100)
    with pytest.raises(StorageError, match="not a database"):
        textkin.Store(tmp_path)
