"""A collection beside a dictionary and NumPy, through any order of writes, searches and reopenings."""

import shutil
import tempfile
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import textkin
from textkin.errors import InputError
from textkin.indexer.embedded import compaction

IDS = st.integers(0, 60).map(str)
VECTORS = st.lists(st.integers(-3, 3), min_size=3, max_size=3)
WORDS = st.sampled_from(["red", "green", "blue", "猫"])
ROWS = st.tuples(VECTORS, st.none() | st.integers(0, 4), st.lists(WORDS, min_size=1, max_size=3))
FILTERS = st.sampled_from(
    [
        ({"n": 1}, lambda n: n == 1),
        ({"n": {"$ne": 2}}, lambda n: n != 2),
        ({"n": {"$gte": 1, "$lt": 4}}, lambda n: n in (1, 2, 3)),
        ({"$or": [{"n": {"$in": [0, 4]}}, {"n": {"$nin": [0, 1, 2, 3, 4]}}]}, lambda n: n in (0, 4, None)),
    ]
)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.model = tempfile.mkdtemp(), {}
        # Two stores stand for two processes, each with its own view.
        self.stores = [textkin.Store(self.folder), textkin.Store(self.folder)]
        self.stores[0].create("own", encoder=None, dim=3)

    def teardown(self):
        for store in self.stores:
            store.close()
        shutil.rmtree(self.folder)

    @rule(who=st.booleans(), rows=st.dictionaries(IDS, ROWS, min_size=1, max_size=40))
    def upsert(self, who, rows):
        records = [
            {"id": id_, "text": " ".join(words), "metadata": {} if n is None else {"n": n}}
            for id_, (_, n, words) in rows.items()
        ]
        self.stores[who]["own"].upsert(records, [row[0] for row in rows.values()])
        self.model |= rows

    @rule(who=st.booleans(), ids=st.sets(IDS, max_size=20))
    def delete(self, who, ids):
        assert self.stores[who]["own"].delete(ids) == len(
            [self.model.pop(id_) for id_ in ids & self.model.keys()]
        )

    @rule(who=st.booleans(), where=FILTERS)
    def delete_where(self, who, where):
        is_unknown = self.model and all(row[1] is None for row in self.model.values())
        if is_unknown and where[1](None):
            with pytest.raises(InputError, match="No record has the field"):
                self.stores[who]["own"].delete(where=where[0])
            return
        self.stores[who]["own"].delete(where=where[0])
        self.model = {id_: row for id_, row in self.model.items() if not where[1](row[1])}

    @rule(who=st.booleans())
    def save(self, who):
        self.stores[who]["own"].optimize()

    @rule(who=st.booleans())
    def reopen(self, who):
        self.stores[who].close()
        self.stores[who] = textkin.Store(self.folder)

    @rule(
        who=st.booleans(),
        query=VECTORS,
        k=st.integers(1, 12),
        where=FILTERS | st.just((None, lambda n: True)),
        word=WORDS,
    )
    def search(self, who, query, k, where, word):
        own, rows = self.stores[who]["own"], {id_: row for id_, row in self.model.items() if where[1](row[1])}
        distances = sorted((np.linalg.norm(np.subtract(row[0], query)), id_) for id_, row in rows.items())
        nearest = own.search(query, k, "euclidean", where[0])
        assert [(hit.euclidean, hit.id) for hit in nearest] == [
            (pytest.approx(gap), id_) for gap, id_ in distances[:k]
        ]
        cosines = [
            np.dot(row[0], query) / (np.linalg.norm(row[0]) * np.linalg.norm(query) or 1)
            for row in rows.values()
        ]
        assert [hit.cosine for hit in own.search(query, k, "cosine", where[0])] == pytest.approx(
            sorted(cosines)[::-1][:k]
        )
        assert {hit.id for hit in own.search(word, 99, "bm25", where[0])} == {
            id_ for id_, row in rows.items() if word in row[2]
        }
        everything = own.search(word, 99, "hybrid", where[0], vector=query)
        assert {hit.id for hit in everything} == rows.keys()
        assert own.search(word, k, "hybrid", where[0], vector=query) == everything[:k]

    @invariant()
    def holds_the_same_records(self):
        assert len(self.stores[0]["own"]) == len(self.model)
        assert [record.id for record in self.stores[1]["own"]] == sorted(self.model)


def test_a_collection_behaves_as_its_model():
    with mock.patch.object(compaction, "UNSAVED_PASSAGES", 8):
        Machine.TestCase.settings = settings(max_examples=50, stateful_step_count=40)
        Machine.TestCase().runTest()
