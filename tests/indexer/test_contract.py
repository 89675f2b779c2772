"""What is easy in SQLite and hard in Milvus, on both. The other tests that take `store` run on both too."""

import operator
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import textkin
from textkin.errors import ConflictError
from textkin.files.output import replacing

LONG = "长" * 30
VALUES = [0, -0.0, 1, 1.0, 1.5, -2, 2**53, 2**53 + 1, 1e300, True, False]
VALUES += ["", "1", "a", 'a" or "', "b\\", "\n\0", "𠀀", "\uffff", LONG, LONG + "a", LONG + "b"]
RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def passes(metadata, where):
    [(name, test)] = where.items()
    if name in ("$and", "$or"):
        return (all if name == "$and" else any)(passes(metadata, member) for member in test)
    [(how, operand)] = test.items()
    held = metadata.get(name, metadata.get("a", {}).get("b") if name == "a.b" else None)

    def holds(compare, wanted):
        kind = {int: float}.get(type(wanted), type(wanted))
        values = held if isinstance(held, list) else [held]
        return any(
            compare(each, wanted) for each in values if {int: float}.get(type(each), type(each)) is kind
        )

    if how in RANGES:
        return holds(RANGES[how], operand)
    return any(holds(operator.eq, each) for each in operand) == (how == "$in")


def test_filters_mean_the_same_for_any_fields_and_values(store):
    rng, fields = random.Random(0), ["v", 'w"] or ["', "a.b"]

    def value():
        return rng.choice([None, rng.sample(VALUES, 3), [[1]], *rng.sample(VALUES, 6)])

    def condition(depth):
        if depth and rng.random() < 0.4:
            return {rng.choice(["$and", "$or"]): [condition(depth - 1) for _ in range(2)]}
        how = rng.choice([*RANGES, "$in", "$nin"])
        operand = (
            rng.choice([*VALUES, 10**400, "\ud800"])
            if how in RANGES
            else rng.sample(VALUES, rng.randrange(4))
        )
        return {rng.choice(fields): {how: operand}}

    rows = [
        {name: value() for name in fields if rng.random() < 0.7} | {"a": {"b": value()}} for _ in range(60)
    ]
    rows += [{"v": list(range(5000))}, {f"field{number}": number for number in range(2000)} | {"v": "a"}]
    own = store.create("own", encoder=None, dim=1)
    own.upsert([{"id": f"{n:02}", "metadata": row} for n, row in enumerate(rows)], [[1]] * len(rows))
    for where in (condition(2) for _ in range(80)):
        expected = [f"{n:02}" for n, row in enumerate(rows) if passes(row, where)]
        assert [hit.id for hit in own.search([1], k=max(len(expected), 1), where=where)] == expected, where
    where = {"$or": [{"v": {"$gt": number}} for number in range(1, 900)]}
    assert own.delete(where=where) == sum(passes(row, where) for row in rows) > 0
    assert [record.metadata for record in own] == [row for row in rows if not passes(row, where)]


def test_the_largest_ids_texts_and_metadata_come_back_whole(store):
    own = store.create("客户-faq.v2" + "长" * 110, encoder=None, dim=2)
    text = "𠀀" * 40_000 + "\0\\" * 30_000 + " walrus"
    big = textkin.Record("𠀀" * 1024, text, {"blob": "文" * 300_000, "n": 1})
    others = [textkin.Record(id_, "seal") for id_ in ('" or key != "', "\\", "a\nb", "\uffff")]
    own.upsert([big, *others], [[1, 0]] + [[0, 1]] * 4)
    assert list(own) == [*others, big]
    assert own.page(others[0].id, 2) == others[1:3]
    [hit] = own.search("walrus", where={"n": 1, "blob": big.metadata["blob"]})
    assert (hit.id, hit.text, hit.metadata) == (big.id, big.text, big.metadata)
    assert (own.delete([others[0].id, big.id]), list(own)) == (2, others[1:])
    store.create(own.name.replace("-", "."), encoder=None, dim=3)
    assert [(info.dim, info.records) for info in store.collections()] == [(2, 3), (3, 0)]


def test_rankings_are_exact_where_a_filter_or_a_word_leaves_only_far_records(store):
    rng = np.random.default_rng(0)
    vectors = np.vstack([rng.normal(3, 1, (700, 8)), rng.normal(-3, 1, (10, 8))]).astype(np.float32)
    own = store.create("own", encoder=None, dim=8)
    far = [
        {"id": str(n), "text": "red fox" if n >= 700 else "red", "metadata": {"far": n >= 700}}
        for n in range(710)
    ]
    own.upsert(far, vectors)
    nearest = np.linalg.norm(vectors - vectors[0], axis=1).argsort().tolist()
    for options, expected in (
        ({}, nearest[:300]),
        ({"exact": True}, nearest[:300]),
        ({"where": {"far": True}}, nearest[700:]),
        ({"all_terms": True}, nearest[700:]),
    ):
        hits = own.search("red fox", 300, "euclidean", vector=vectors[0], **options)
        assert [int(hit.id) for hit in hits] == expected


def test_a_reader_sees_a_long_record_old_or_new_and_never_mixed(store):
    own, caught_up = store.create("own", encoder=None, dim=2), threading.Event()

    def write(number):
        with textkin.Store(store.location) as other:
            for turn in range(number, 24, 2):
                other["own"].upsert([{"id": "a", "text": f"w{turn:02} " * 20_000}], [[turn, 0]])
                assert caught_up.wait(60)  # On a fast disk, all the writes could fit in the first search.

    own.upsert([{"id": "a", "text": "w99 " * 20_000}], [[99, 0]])
    seen, finished = set(), False
    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, number) for number in range(2)]
        while not finished:
            finished = all(writer.done() for writer in writers)
            [hit] = own.search([0, 0], rank_by="euclidean")
            assert hit.text == f"w{hit.euclidean:02.0f} " * 20_000
            seen.add(hit.euclidean)
            if hit.euclidean != 99:
                caught_up.set()
    assert [writer.result() for writer in writers] == [None, None]
    assert (len(seen) > 1, len(own), own.check()) == (True, 1, [])


def test_one_of_several_creates_and_one_fits(store, faq):
    def join(number):
        with textkin.Store(store.location) as other:
            try:
                created = bool(other.create("faq", "word2vec").name)
            except ConflictError:
                created = False
            other["faq"].upsert(faq[number:90:3])
            return created

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(join, range(3))) == [False, False, True]
    assert [info.records for info in store.collections()] == [90]
    texts = [record["text"] for record in faq[:90]]
    records, vectors = store["faq"].sample(90)
    expected = dict(zip(texts, store["faq"].encoder.embed(texts).comparable(), strict=True))
    np.testing.assert_allclose(vectors, [expected[record.text] for record in records], atol=1e-5)


@pytest.mark.parametrize("count", [0, 120])
def test_a_sample_changes_only_by_what_was_written(store, count):
    own = store.create("own", encoder=None, dim=2)
    own.upsert([{"id": str(n), "text": "abc"} for n in range(count)], [[n, 0] for n in range(count)])
    records, vectors = own.sample(10, characters=2)
    assert [(record.id, record.text) for record in records] == [(f"{x:.0f}", "ab") for x, _ in vectors]
    assert len(records) == min(count, 10)
    own.delete([record.id for record in records[:1]])
    assert {record.id for record in own.sample(10)[0]} >= {record.id for record in records[1:]}


def test_an_export_during_writes_still_imports(store, tmp_path, monkeypatch):
    own = store.create("own", encoder=None, dim=1)
    own.upsert([{"id": str(n)} for n in range(9)], [[1]] * 9)

    def meanwhile(*arguments):
        own.upsert([{"id": "a"}, {"id": "b"}], [[2], [3]])
        return replacing(*arguments)

    monkeypatch.setattr("textkin.indexer.export.replacing", meanwhile)
    count = store.export_collection("own", tmp_path / "own.jsonl")
    assert len(store.import_collection("copy", tmp_path / "own.jsonl")) == count in (9, 11)
