"""Cosines among many vectors in memory, dense or sparse, and each one's nearest in another set."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Matrix
from textkin.indexer.search.entries import units
from textkin.progress import Advance
from textkin.runtime.devices import cores
from textkin.runtime.network import Floats
from textkin.text.folding import Flags, Offsets

_EXACT_PAIRS = 400_000_000
_EXACT_SPARSE_PRODUCTS = 2_000_000_000
_FEWEST_CLUSTERED = 5000
_BLOCK_CELLS = 4_000_000
_PROBES = 24
_SKETCH_ENTRIES = 4


def unit_rows(vectors: Matrix) -> Matrix:
    """Zero stays zero."""
    if isinstance(vectors, np.ndarray):
        return units(vectors)
    lengths = np.sqrt(row_products(vectors, vectors)).clip(1e-30)
    scaled = vectors.astype(np.float32)
    scaled.data /= lengths.repeat(np.diff(scaled.indptr))
    return scaled


def known_rows(vectors: Matrix) -> Flags:
    return np.asarray(row_products(vectors, vectors) > 0)


def row_products(left: Matrix, right: Matrix) -> Floats:
    """Of each row with the same row of the other."""
    if isinstance(left, np.ndarray):
        return np.asarray(np.vecdot(left, right))
    return np.asarray(left.multiply(right).sum(axis=1)).ravel()


def products(left: Matrix, right: Matrix) -> Floats:
    """Of each row with every row of the other."""
    found: Any = left @ right.T
    return np.asarray(found if isinstance(found, np.ndarray) else found.toarray())


def sums_by(groups: Offsets, count: int, vectors: Matrix) -> Matrix:
    """The sum of each group's rows."""
    from scipy.sparse import csr_matrix

    size = len(groups)
    return csr_matrix((np.ones(size, np.float32), (groups, np.arange(size))), shape=(count, size)) @ vectors


def as_dense(vectors: Matrix, dim: int = 768) -> Floats:
    """Sparse vectors are projected at random, which keeps cosines to within about 1 / √dim."""
    if isinstance(vectors, np.ndarray):
        return vectors
    from scipy.sparse import csr_matrix

    random, size = np.random.default_rng(0), vectors.shape[1] * _SKETCH_ENTRIES
    signs = random.integers(2, size=size, dtype=np.int8).astype(np.float32) - 0.5
    cells = random.integers(dim, size=size, dtype=np.int32), np.arange(0, size + 1, _SKETCH_ENTRIES)
    projection = csr_matrix((signs, *cells), shape=(vectors.shape[1], dim))
    dense = np.empty((vectors.shape[0], dim), np.float32)
    for start in range(0, len(dense), 4096):
        dense[start : start + 4096] = units((vectors[start : start + 4096] @ projection).toarray())
    return dense


def nearest(
    queries: Matrix, documents: Matrix, k: int, exact: bool = False, advance: Advance = lambda count: None
) -> Offsets:
    """For each unit vector, the `k` documents of highest cosine, best first, padded with -1.

    Where both sets are large and `exact` is false, a query meets only the documents in its nearest clusters.
    `advance` counts up to the number of queries.
    """
    import faiss

    faiss.omp_set_num_threads(1)  # Its threads would contend with those of NumPy's products.
    size, pairs = queries.shape[0], queries.shape[0] * documents.shape[0]
    if (
        not isinstance(queries, np.ndarray)
        and not exact
        and pairs * queries.nnz > _EXACT_SPARSE_PRODUCTS * size
    ):
        queries, documents = as_dense(queries), as_dense(documents)
    if exact or pairs <= _EXACT_PAIRS or documents.shape[0] < _FEWEST_CLUSTERED:
        meetings = [(np.arange(size), np.arange(documents.shape[0]))]
    else:
        queries, documents = as_dense(queries), as_dense(documents)
        meetings = list(_by_cluster(queries, documents))
    heap = faiss.ResultHeap(size, k, keep_max=True)
    total, done = sum(len(asking) for asking, _ in meetings), 0
    for asking, held in meetings:
        candidates = documents if len(meetings) == 1 else documents[held]
        step = max(_BLOCK_CELLS // len(held), 128)
        for start in range(0, len(asking), step):
            rows = asking[start : start + step]
            heap.add_result_subset(rows, products(queries[rows], candidates), held)
            advance((done + len(rows)) * size // total - done * size // total)
            done += len(rows)
    heap.finalize()
    faiss.omp_set_num_threads(cores())
    return np.asarray(heap.I)


def _by_cluster(queries: Floats, documents: Floats) -> Iterator[tuple[Offsets, Offsets]]:
    """The queries that probe each cluster, and its documents.

    This is an inverted file. FAISS scans one a query at a time; a product for each cluster is far quicker.
    """
    count, random = 3 * int(math.sqrt(len(documents))), np.random.default_rng(0)
    sample = documents[random.permutation(len(documents))[: 24 * count]]
    centres = sample[:count]
    for _ in range(4):
        centres = units(np.asarray(sums_by(closest(sample, centres)[:, 0], count, sample)))
    homes = closest(documents, centres)[:, 0]
    centres, homes = centres[np.unique(homes)], np.unique(homes, return_inverse=True)[1]
    probed = closest(queries, centres, min(_PROBES, len(centres)))
    for asking, held in zip(members(probed.ravel(), len(centres)), members(homes, len(centres)), strict=True):
        yield asking // probed.shape[1], held


def closest(vectors: Floats, centres: Floats, k: int = 1) -> Offsets:
    """Each row's `k` centres of highest product, in no order."""
    found = np.empty((len(vectors), k), np.int64)
    for start in range(0, len(vectors), 1024):
        scores = vectors[start : start + 1024] @ centres.T
        best = scores.argmax(axis=1)[:, None] if k == 1 else scores.argpartition(-k, axis=1)[:, -k:]
        found[start : start + 1024] = best
    return found


def members(groups: Offsets, count: int) -> list[Offsets]:
    """The places, ascending, at which each number below `count` stands."""
    return np.split(groups.argsort(kind="stable"), np.bincount(groups, minlength=count).cumsum()[:-1])
