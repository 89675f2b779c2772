"""FAISS: a compact index that proposes candidates, which are then measured exactly."""

import math
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from textkin.indexer.embedded import checksums
from textkin.indexer.search.query import Metric
from textkin.runtime.devices import cores
from textkin.runtime.network import Floats
from textkin.text.folding import Flags, Offsets

_BLOCK = 4096
_TRIALS = 200
_RECALL = 0.997
"""The share of true neighbours that each of the two steps, lists and codes, must keep on trial."""
_LEAST_SCANNED = 20_000
"""Scanning this many codes takes under a tenth of a millisecond, so no search scans fewer."""
_MOST_CANDIDATES = (512, 8192)
_CHECKED = 2000
_DRIFT = 1.05
"""Vectors may lie this much further from their centroids than the training set's peers did."""


class AnnIndex:
    """Inverted lists of 4-bit product codes, with the search widths that its own trials called for."""

    def __init__(self, path: Path) -> None:
        arrays = checksums.load(path)
        self._index: Any = faiss.deserialize_index(arrays["index"])
        self._lists, self.candidates = arrays["widths"].tolist()
        [self._far] = arrays["far"].tolist()

    def search(self, query: Floats, candidates: int, allowed: Flags | None, *, everywhere: bool) -> Offsets:
        """Passages, likeliest first. `everywhere` is for a filter, which may empty the nearest lists."""
        lists = self._index.nlist if everywhere else self._lists * (candidates / self.candidates) ** 0.4
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe = math.ceil(lists)
        if allowed is not None:
            bitmap = np.packbits(allowed, bitorder="little")  # FAISS holds only a pointer to it.
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            parameters.sel = selector
        point = _padded(query[None], self._index.d)
        distances, places = self._index.search(point, candidates, params=parameters)
        # A query further from the records than nearly all trials were has its neighbours in more lists.
        if lists < self._index.nlist and distances[0, 9] > self._far:
            parameters.nprobe *= 3
            places = self._index.search(point, candidates, params=parameters)[1]
        found: Offsets = places[0]
        return found[found >= 0]  # FAISS pads with -1.


class Builder:
    """An index that is trained on some vectors, and can then take any number."""

    def __init__(self, vectors: Floats, metric: Metric, expected: int, threads: int) -> None:
        faiss.omp_set_num_threads(threads)
        width = vectors.shape[1]
        part = 4 if width >= 256 else 2 if width >= 64 else 1
        parts, lists = 2 * math.ceil(width / (2 * part)), min(int(math.sqrt(expected)), 1024)
        self._metric, self._threads = metric, threads
        index: Any = faiss.index_factory(parts * part, f"IVF{lists},PQ{parts}x4fs")
        self._index = index
        index.cp.niter, index.pq.cp.niter, index.pq.cp.max_points_per_centroid = 6, 8, 128
        sample = np.random.default_rng(0).permutation(len(vectors))
        index.train(self._points(vectors[np.sort(sample[: 40 * lists])]))
        self._error = self._mean_error(vectors[sample[-_CHECKED:]])

    def __len__(self) -> int:
        return int(self._index.ntotal)

    def add(self, vectors: Floats) -> None:
        faiss.omp_set_num_threads(self._threads)
        for start in range(0, len(vectors), _BLOCK):
            self._index.add(self._points(vectors[start : start + _BLOCK]))

    def suits(self, vectors: Floats) -> bool:
        """Whether these are like those that it was trained on, which a sorted file's last rows are not."""
        sample = np.random.default_rng(0).integers(len(vectors), size=_CHECKED)
        return self._mean_error(vectors[sample]) <= _DRIFT * self._error

    def finish(self, vectors: Floats, path: Path) -> None:
        """Adds those of `vectors` that it lacks, tries searches to learn how wide they must be, and saves."""
        self._threads, index, size = cores(), self._index, len(vectors)
        self.add(vectors[len(self) :])
        sample = np.random.default_rng(0).permutation(size)
        # Half of the trial queries lie between two records, as users' queries lie off their documents.
        own, partners = sample[-_TRIALS:], np.r_[sample[-_TRIALS : -_TRIALS // 2], sample[: _TRIALS // 2]]
        queries = self._points((self._points(vectors[own]) + self._points(vectors[partners])) / 2)
        nearest = faiss.ResultHeap(_TRIALS, 12)
        for start in range(0, size, _BLOCK):
            # For so few queries faiss.knn does without BLAS, and takes several times as long.
            distances = faiss.pairwise_distances(queries, self._points(vectors[start : start + _BLOCK]))
            nearest.heaps.addn(distances.shape[1], faiss.swig_ptr(distances), start)
        nearest.finalize()
        truth = nearest.I[:, 2:]  # The two nearest are likely the records that the query was made from.
        widths = _widths(index, queries, truth, self._points(vectors[truth.ravel()]), size)
        far = np.quantile(index.search(queries, 10)[0][:, -1], [0.9])
        checksums.save(path, {"index": faiss.serialize_index(index), "widths": np.array(widths), "far": far})

    def _points(self, vectors: Floats) -> Floats:
        # On unit vectors, distance orders as cosine does, and quantises better than a product.
        if self._metric == "cosine":
            vectors = vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(1e-30)[:, None]
        return _padded(vectors, self._index.d)

    def _mean_error(self, vectors: Floats) -> float:
        return float(self._index.quantizer.search(self._points(vectors), 1)[0].mean())


def _widths(index: Any, queries: Floats, truth: Offsets, true_points: Floats, size: int) -> tuple[int, int]:
    """How many lists and candidates it takes to reach the true neighbours. `size` means an exact scan."""

    def needed(ranked: Offsets, wanted: Offsets) -> int:
        found = ranked[:, None, :] == wanted[:, :, None]
        ranks = np.where(found.any(axis=2), found.argmax(axis=2), size)
        return int(np.quantile(ranks, _RECALL, method="higher")) + 1

    homes = index.quantizer.assign(true_points, 1).reshape(truth.shape)
    lists = max(
        needed(index.quantizer.search(queries, index.nlist)[1], homes), index.nlist * _LEAST_SCANNED // size
    )
    index.nprobe = index.nlist
    for most in _MOST_CANDIDATES:
        if (candidates := needed(index.search(queries, most)[1], truth)) <= most:
            return lists, max(candidates, 100)
    return lists, size


def _padded(vectors: Floats, width: int) -> Floats:
    return vectors if vectors.shape[1] == width else np.pad(vectors, ((0, 0), (0, width - vectors.shape[1])))
