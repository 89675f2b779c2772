"""Collections large enough for FAISS."""

import shutil

import numpy as np
import pytest

import textkin
from tests.indexer.lite import folder_only
from textkin.indexer.embedded.ann import AnnIndex, Builder

pytestmark = pytest.mark.slow

SIZE, DIM = 40_000, 50
KINDS = {
    "clustered": lambda rng, size: rng.normal(size=(size, DIM)) + 2 * np.eye(DIM)[np.arange(size) % 20] * 3,
    "all alike": lambda rng, size: rng.normal(size=(size, DIM)) * np.geomspace(3, 0.1, DIM) + 10,
    "uneven norms": lambda rng, size: rng.normal(size=(size, DIM)) * rng.lognormal(size=(size, 1)),
}


def fill(own, numbers, vectors):
    own.upsert(
        [{"id": str(n), "text": f"w{n % 97}", "metadata": {"group": n % 20, "n": n}} for n in numbers],
        vectors[numbers],
    )


def recall(own, vectors, queries, rank_by, among, where=None):
    rows, found = vectors[among].astype(float), []
    for query in queries:
        gaps = (
            -rows @ query / np.linalg.norm(rows, axis=1)
            if rank_by == "cosine"
            else np.linalg.norm(rows - query, axis=1)
        )
        hits = [int(hit.id) for hit in own.search(query, rank_by=rank_by, where=where)]
        assert len(hits) == 10
        assert np.isin(hits, among).all()
        found.append(np.isin(among[gaps.argpartition(10)[:10]], hits).mean())
    return np.mean(found)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, vectors = (
        tmp_path_factory.mktemp("large"),
        KINDS["clustered"](np.random.default_rng(0), SIZE).astype(np.float32),
    )
    with textkin.Store(folder) as store:
        fill(store.create("own", encoder=None, dim=DIM), list(range(SIZE)), vectors)
    with textkin.Store(folder) as store:
        store["own"].search("w1", where={"group": 1})
    return folder, vectors


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved[0], tmp_path / "copy"), saved[1].copy()


@folder_only
@pytest.mark.parametrize("kind", KINDS)
def test_recall_holds_for_both_metrics_under_any_filter(store, kind, monkeypatch):
    vectors = KINDS[kind](np.random.default_rng(1), SIZE + 100).astype(np.float32)
    own, every, queries = store.create("own", encoder=None, dim=DIM), np.arange(SIZE), vectors[SIZE:]
    fill(own, every.tolist(), vectors)
    own.search(queries[0], rank_by="euclidean")
    own.optimize()
    own.search(queries[0], rank_by="euclidean")
    own.optimize()
    calls, search = [], AnnIndex.search
    monkeypatch.setattr(
        AnnIndex, "search", lambda *given, **named: calls.append(1) or search(*given, **named)
    )
    for rank_by in ("cosine", "euclidean"):
        assert recall(own, vectors, queries, rank_by, every) >= 0.99
        assert (
            recall(own, vectors, queries, rank_by, every[every % 20 >= 12], {"group": {"$gte": 12}}) >= 0.99
        )
        assert recall(own, vectors, queries[:10], rank_by, every[:400], {"n": {"$lt": 400}}) == 1
    assert len(calls) >= 200
    assert len(own.search(queries[0], k=3000)) == 3000
    calls.clear()
    own.search(queries[0], exact=True)
    assert not calls


@folder_only
@pytest.mark.parametrize(("load", "trainings"), [("plain", 1), ("with a deletion", 2), ("sorted by kind", 2)])
def test_an_index_begun_during_the_load_is_kept_only_if_it_fits(store, load, trainings, monkeypatch):
    trained, train = [], Builder.__init__
    monkeypatch.setattr(Builder, "__init__", lambda *given: trained.append(1) or train(*given))
    monkeypatch.setattr("textkin.indexer.embedded.compaction._QUIET_SECONDS", 60)
    vectors = KINDS["clustered"](np.random.default_rng(3), SIZE).astype(np.float32)
    vectors[32_000:] *= -1 if load == "sorted by kind" else 1
    own, every = store.create("own", encoder=None, dim=DIM), np.arange(SIZE)
    for part in np.split(every, 10):
        fill(own, part.tolist(), vectors)
    gone = own.delete(["0"] * (load == "with a deletion"))
    own.optimize()
    assert len(trained) == trainings
    assert recall(own, vectors, vectors[::800] + 0.3, "cosine", every[gone:]) >= 0.99


def test_churn_keeps_recall_and_gives_space_back(copy):
    def size():
        return sum(path.stat().st_size for path in folder.rglob("*"))

    (folder, vectors), rng = copy, np.random.default_rng(2)
    before, order = size(), rng.permutation(SIZE)
    gone, kept = order[: SIZE // 2], order[SIZE // 2 :]
    with textkin.Store(folder) as store:
        store["own"].delete(map(str, gone))
        vectors[kept[::3]] = KINDS["clustered"](rng, len(kept[::3]))
        fill(store["own"], kept[::3].tolist(), vectors)
        assert recall(store["own"], vectors, vectors[gone[:100]], "cosine", kept) >= 0.99
    with textkin.Store(folder) as store:
        assert [hits[0].id for hits in store["own"].search_many(vectors[kept[:300]], k=1)] == list(
            map(str, kept[:300])
        )
        assert {int(hit.id) for hit in store["own"].search("w5", k=999)} == set(kept[kept % 97 == 5])
        store["own"].delete(map(str, kept[2000:]))
    assert size() < before / 5


@pytest.mark.parametrize("harm", ["flip", "truncate", "remove"])
@pytest.mark.parametrize("file", ["rows", "vectors.f32", "faiss-cosine", "terms-*", "field-*"])
def test_a_damaged_index_changes_no_answer_and_is_rebuilt(copy, file, harm):
    def answers():
        with textkin.Store(folder) as store:
            return store["own"].search(vectors[SIZE // 2], k=3), store["own"].search("w7", where={"group": 3})

    folder, vectors = copy
    expected, [path] = answers(), folder.glob(f"indexes/*/{file}")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 + 3] ^= 0x40
    path.unlink()
    if harm != "remove":
        path.write_bytes(data if harm == "flip" else data[:100])
    assert [answers(), answers()] == [expected, expected]
    [rebuilt] = folder.glob(f"indexes/*/{file}")
    assert rebuilt.stat().st_size > 100
    assert rebuilt.read_bytes() != data
