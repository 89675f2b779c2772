"""Nearest neighbours among dense vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from textkin.indexer.embedded.segments import Segment, wants_ann
from textkin.indexer.embedded.snapshot import Entries, LiveSegment, Snapshot
from textkin.indexer.search.entries import Space, units
from textkin.indexer.search.query import Metric
from textkin.indexer.search.scoring import ROUNDING, SAMPLE, Passages, top_k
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

    def nearest(self, live: LiveSegment, allowed: Flags | None, metric: Metric, k: int) -> Offsets:
        segment = live.segment
        mask = allowed[segment.owners] if allowed is not None and segment.is_split else allowed
        if not self._exact and self._norm and wants_ann(len(segment.norms), self._snapshot.passages):
            records = self._approximate(segment, mask, metric, k, filtered=allowed is not live.alive)
            if records is not None:
                return records
        return self._shortlist(segment, None if mask is None else np.flatnonzero(mask), metric, k)

    def cosines(self, segment: Segment, records: Offsets) -> Doubles:
        passages, firsts = segment.passages_of(records)
        cosines = self._dots(segment, passages) / segment.norms[passages].astype(np.float64).clip(1e-37)
        return np.maximum.reduceat(cosines, firsts) if len(passages) > len(records) else cosines

    def passages(self, segment: Segment, records: Offsets) -> Passages:
        passages, firsts = segment.passages_of(records)
        if not self._norm:  # Then every record ties, and none need be read.
            norms = segment.norms[passages].astype(np.float64)
            return Passages(np.zeros_like(norms), norms, np.zeros(len(norms), np.bool_), firsts)
        blocks = (segment.vectors(passages[at : at + _BLOCK]) for at in range(0, len(passages), _BLOCK))
        return Passages.of(blocks, self._raw, firsts)

    def _approximate(
        self, segment: Segment, mask: Flags | None, metric: Metric, k: int, *, filtered: bool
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
            records = self._shortlist(segment, np.sort(ranked), metric, k)
            # If a winner only just made the list, others probably just missed it.
            front = ranked[: int(len(ranked) * (0.3 if everywhere else 0.6))]
            owners = segment.owners[front] if segment.is_split else front
            if len(records) >= k and set(owners.tolist()).issuperset(records.tolist()):
                return records
            candidates *= 3
        return None

    def _shortlist(self, segment: Segment, passages: Offsets | None, metric: Metric, k: int) -> Offsets:
        """The records that may be the nearest `k`, judged by these passages (in order) or by all."""
        norms = segment.norms if passages is None else segment.norms[passages]
        dots = self._dots(segment, passages)
        scores: Any
        slack: Any
        if metric == "cosine":
            scores, slack = dots / np.maximum(norms, np.float32(1e-37)), np.float32(ROUNDING)
        else:
            lengths = norms.astype(np.float64)
            scores = 2 * self._norm * dots.astype(np.float64) - lengths * lengths
            slack = ROUNDING * lengths * (lengths + 2 * self._norm)
        if not segment.is_split or not len(scores):
            places = top_k(scores, k, slack)
            return places if passages is None else passages[places]
        owners = segment.owners if passages is None else segment.owners[passages]
        firsts = segment.bounds[:-1] if passages is None else np.flatnonzero(np.diff(owners, prepend=-1))
        slack = np.maximum.reduceat(slack, firsts) if np.ndim(slack) else slack
        return owners[firsts[top_k(np.maximum.reduceat(scores, firsts), k, slack)]]

    def _dots(self, segment: Segment, passages: Offsets | None) -> Floats:
        if passages is None or 3 * len(passages) > len(segment.norms):
            vectors = segment.vectors()
            # BLAS's threads spin on after a product, and would slow the next query's encoding.
            dots: Floats = (
                vectors @ self._unit if vectors.size > _THREADED_NUMBERS else np.vecdot(vectors, self._unit)
            )
            return dots if passages is None else dots[passages]
        # In blocks that stay in the cache between being gathered, verified and multiplied.
        blocks = [
            segment.vectors(passages[start : start + 256]) @ self._unit
            for start in range(0, len(passages), 256)
        ]
        return np.concatenate(blocks) if blocks else np.empty(0, np.float32)


def fit_space(entries: dict[LiveSegment, Entries]) -> Space:
    """From vectors chosen by a hash of their content, so the order of writes does not change scores."""
    hashes, picks = [], list[tuple[LiveSegment, int]]()
    for live in entries:
        own, passages = live.segment.sample
        kept = slice(None) if live.alive is None else live.alive[live.segment.owners[passages]]
        distinct, firsts = np.unique(own[kept], return_index=True)
        hashes.append(distinct[:SAMPLE])
        picks += [(live, passage) for passage in passages[kept][firsts[:SAMPLE]].tolist()]
    chosen = [picks[place] for place in np.unique(np.concatenate(hashes), return_index=True)[1][:SAMPLE]]
    sample, groups = np.empty((len(chosen), next(iter(entries.values())).vectors.shape[1]), np.float32), []
    for live, found in entries.items():
        segment, places = live.segment, [place for place, (owner, _) in enumerate(chosen) if owner is live]
        sample[places] = segment.vectors(
            passages := np.array([chosen[place][1] for place in places], np.int64)
        )
        if segment.is_split and len(records := np.intersect1d(segment.owners[passages], found.rows)):
            passages, firsts = segment.passages_of(records)
            groups += np.split(segment.vectors(passages), firsts[1:])
    return Space.fit(units(sample), groups)
