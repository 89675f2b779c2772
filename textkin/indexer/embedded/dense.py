"""Nearest neighbours among dense vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from textkin.indexer.embedded.segments import Segment, wants_ann
from textkin.indexer.embedded.snapshot import Entries, LiveSegment, Snapshot
from textkin.indexer.search.entries import Space, units
from textkin.indexer.search.query import Metric
from textkin.indexer.search.scoring import ROUNDING, SAMPLE, Measures
from textkin.indexer.search.selection import count_hits, run_starts, top_passages
from textkin.runtime.network import Doubles, Floats
from textkin.text.folding import Flags, Offsets

_BLOCK = 4096
_THREADED_NUMBERS = 20_000_000


class DenseScorer:
    def __init__(
        self, snapshot: Snapshot, query: Floats | None, exact: bool, want_ann: Callable[[Metric], None]
    ) -> None:
        """A search by keywords alone has no `query`, and asks nothing of this."""
        self._snapshot, self._exact, self._want_ann = snapshot, exact, want_ann
        if query is not None:
            self._raw, wide = query, query.astype(np.float64)
            self._norm = float(np.sqrt(wide @ wide))
            self._unit = (wide / (self._norm or 1)).astype(np.float32)

    def nearest(self, live: LiveSegment, allowed: Flags | None, metric: Metric, k: int, cap: int) -> Offsets:
        segment = live.segment
        mask = allowed[segment.vector_owners] if allowed is not None and segment.has_variants else allowed
        is_large = wants_ann(len(segment.norms), self._snapshot.vectors) and live.count * cap >= k
        if not self._exact and self._norm and is_large:
            found = self._approximate(
                segment, mask, metric, k, cap, filtered=allowed is not live.alive_passages
            )
            if found is not None:
                return found
        return self._shortlist(segment, None if mask is None else np.flatnonzero(mask), metric, k, cap)

    def cosines(self, segment: Segment, passages: Offsets) -> Doubles:
        vectors, firsts = segment.vectors_of(passages)
        cosines = self._dots(segment, vectors) / segment.norms[vectors].astype(np.float64).clip(1e-37)
        return np.maximum.reduceat(cosines, firsts) if len(vectors) > len(passages) else cosines

    def measures(self, segment: Segment, passages: Offsets) -> Measures:
        vectors, firsts = segment.vectors_of(passages)
        if not self._norm:  # Then every passage ties, and none need be read.
            norms = segment.norms[vectors].astype(np.float64)
            return Measures(np.zeros_like(norms), norms, np.zeros(len(norms), np.bool_), firsts)
        blocks = (segment.vectors(vectors[at : at + _BLOCK]) for at in range(0, len(vectors), _BLOCK))
        return Measures.of(blocks, self._raw, firsts)

    def _approximate(
        self, segment: Segment, mask: Flags | None, metric: Metric, k: int, cap: int, *, filtered: bool
    ) -> Offsets | None:
        """The nearest among FAISS's candidates, or None where scanning all that are allowed is as quick."""
        size = len(segment.norms)
        allowed = size if mask is None else int(np.count_nonzero(mask))
        if allowed <= max(4000, size // 50):
            return None
        if (index := segment.ann_index(metric)) is None:
            self._want_ann(metric)
            return None
        # What a filter leaves may all be far from the query, where codes rank less surely than on trial.
        everywhere = filtered or allowed < 0.75 * size
        candidates = int(index.candidates * max(k / 10, 1) * (4 if everywhere else 1))
        query = self._unit if metric == "cosine" else self._raw
        while candidates < allowed // 8:
            ranked = index.search(query, candidates, mask, everywhere=everywhere)
            found = self._shortlist(segment, np.sort(ranked), metric, k, cap)
            # If a winner only just made the list, others probably just missed it.
            front = segment.passages_of(ranked[: int(len(ranked) * (0.3 if everywhere else 0.6))])
            is_enough = count_hits(segment.records_of(found), cap) >= k
            if is_enough and set(front.tolist()).issuperset(found.tolist()):
                return found
            candidates *= 3
        return None

    def _shortlist(
        self, segment: Segment, vectors: Offsets | None, metric: Metric, k: int, cap: int
    ) -> Offsets:
        """The passages that may be the nearest, judged by these vectors (in order) or by all."""
        norms = segment.norms if vectors is None else segment.norms[vectors]
        dots, passages = self._dots(segment, vectors), vectors
        scores: Any
        slack: Any
        if metric == "cosine":
            scores, slack = dots / np.maximum(norms, np.float32(1e-37)), np.float32(ROUNDING)
        else:
            lengths = norms.astype(np.float64)
            scores = 2 * self._norm * dots.astype(np.float64) - lengths * lengths
            slack = ROUNDING * lengths * (lengths + 2 * self._norm)
        if segment.has_variants and len(scores):
            firsts = segment.bounds[:-1] if vectors is None else run_starts(segment.vector_owners[vectors])
            passages = None if vectors is None else segment.vector_owners[vectors[firsts]]
            scores = np.maximum.reduceat(scores, firsts)
            slack = np.maximum.reduceat(slack, firsts) if np.ndim(slack) else slack
        owners = segment.owners[slice(None) if passages is None else passages] if segment.is_split else None
        places = top_passages(scores, owners, k, cap, slack)
        return places if passages is None else passages[places]

    def _dots(self, segment: Segment, numbers: Offsets | None) -> Floats:
        if numbers is None or 3 * len(numbers) > len(segment.norms):
            vectors = segment.vectors()
            # BLAS's threads spin on after a product, and would slow the next query's encoding.
            dots: Floats = (
                vectors @ self._unit if vectors.size > _THREADED_NUMBERS else np.vecdot(vectors, self._unit)
            )
            return dots if numbers is None else dots[numbers]
        # In blocks that stay in the cache between being gathered, verified and multiplied.
        blocks = [
            segment.vectors(numbers[start : start + 256]) @ self._unit
            for start in range(0, len(numbers), 256)
        ]
        return np.concatenate(blocks) if blocks else np.empty(0, np.float32)


def fit_space(entries: dict[LiveSegment, Entries]) -> Space:
    """From vectors chosen by a hash of their content, so the order of writes does not change scores."""
    hashes, picks = [], list[tuple[LiveSegment, int]]()
    for live in entries:
        (own, numbers), alive = live.segment.sample, live.alive_passages
        kept = slice(None) if alive is None else alive[live.segment.passages_of(numbers)]
        distinct, firsts = np.unique(own[kept], return_index=True)
        hashes.append(distinct[:SAMPLE])
        picks += [(live, number) for number in numbers[kept][firsts[:SAMPLE]].tolist()]
    chosen = [picks[place] for place in np.unique(np.concatenate(hashes), return_index=True)[1][:SAMPLE]]
    sample, groups = np.empty((len(chosen), next(iter(entries.values())).vectors.shape[1]), np.float32), []
    for live, found in entries.items():
        segment, places = live.segment, [place for place, (owner, _) in enumerate(chosen) if owner is live]
        sample[places] = segment.vectors(
            numbers := np.array([chosen[place][1] for place in places], np.int64)
        )
        records = np.intersect1d(segment.records_of(segment.passages_of(numbers)), found.rows)
        if segment.has_variants and len(records):
            numbers, firsts = segment.vectors_of(segment.firsts[records])
            groups += np.split(segment.vectors(numbers), firsts[1:])
    return Space.fit(units(sample), groups)
