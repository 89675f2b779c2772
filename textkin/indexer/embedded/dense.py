"""Nearest neighbours among dense vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from textkin.embeddings.similarity import measure
from textkin.indexer.columns import Mask
from textkin.indexer.embedded.candidates import is_worth_quantising, quantised
from textkin.indexer.embedded.segment import Rows, Segment
from textkin.indexer.embedded.space import leaders
from textkin.indexer.embedded.view import Live, View
from textkin.indexer.ranking import ROUNDING, SAMPLE, Measured, Metric
from textkin.runtime.network import Doubles, Floats

_BLOCK = 4096
_THREADED_NUMBERS = 20_000_000


class DenseProbe:
    def __init__(self, view: View, query: Floats, ask_for: Callable[[Metric], None]) -> None:
        self._view, self._raw, self._ask_for = view, query, ask_for
        self._query = query.astype(np.float64)[None]
        self._norm = float(np.sqrt(self._query[0] @ self._query[0]))
        self._unit = (self._query[0] / (self._norm or 1)).astype(np.float32)

    def nearest(self, live: Live, allowed: Mask | None, metric: Metric, k: int, exact: bool) -> Rows:
        segment = live.segment
        mask = allowed[segment.owners] if allowed is not None and segment.is_split else allowed
        if not exact and self._norm and is_worth_quantising(len(segment.norms), self._view.passages):
            records = self._approximate(segment, mask, metric, k, filtered=allowed is not live.alive)
            if records is not None:
                return records
        return self._shortlist(segment, None if mask is None else np.flatnonzero(mask), metric, k)

    def cosines(self, live: Live, records: Rows) -> Doubles:
        passages, firsts = live.segment.passages_of(records)
        cosines = self._dots(live.segment, passages) / live.segment.norms[passages].astype(np.float64).clip(
            1e-37
        )
        return np.maximum.reduceat(cosines, firsts) if len(passages) > len(records) else cosines

    def spread(self) -> tuple[float, float]:
        cosines = np.einsum("ij,j->i", self._view.remember("sample", lambda: _sample(self._view)), self._unit)
        return (float(cosines.mean()), float(cosines.std())) if len(cosines) else (0.0, 0.0)

    def _approximate(
        self, segment: Segment, mask: Mask | None, metric: Metric, k: int, *, filtered: bool
    ) -> Rows | None:
        """The nearest among FAISS's candidates, or None where scanning all that are allowed is as quick."""
        size = len(segment.norms)
        allowed = size if mask is None else int(np.count_nonzero(mask))
        index = quantised(segment, metric, self._ask_for) if allowed > max(4000, size // 50) else None
        if index is None:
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
            if len(records) >= k and set(
                (segment.owners[front] if segment.is_split else front).tolist()
            ).issuperset(records.tolist()):
                return records
            candidates *= 3
        return None

    def measure(self, live: Live, records: Rows, metric: Metric) -> Measured:
        segment = live.segment
        passages, firsts = segment.passages_of(records)
        norms = segment.norms[passages].astype(np.float64)
        cosine, euclidean = np.zeros(len(passages)), norms.copy()
        for start in range(0, len(passages) if self._norm else 0, _BLOCK):
            block = slice(start, start + _BLOCK)
            cosine[block], euclidean[block] = measure(segment.vectors(passages[block]), self._query)
        return Measured.best(cosine, euclidean, norms * self._norm > 0, firsts, metric)

    def _shortlist(self, segment: Segment, passages: Rows | None, metric: Metric, k: int) -> Rows:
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
            places = leaders(scores, k, slack)
            return places if passages is None else passages[places]
        owners = segment.owners if passages is None else segment.owners[passages]
        firsts = segment.bounds[:-1] if passages is None else np.flatnonzero(np.diff(owners, prepend=-1))
        slack = np.maximum.reduceat(slack, firsts) if np.ndim(slack) else slack
        return owners[firsts[leaders(np.maximum.reduceat(scores, firsts), k, slack)]]

    def _dots(self, segment: Segment, passages: Rows | None) -> Floats:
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


def _sample(view: View) -> Floats:
    """Unit vectors chosen by a hash of their content, so the order of writes does not change scores."""
    picks = []
    for live in view.lives:
        marks, passages = live.segment.sample
        kept = (
            np.arange(len(marks))
            if live.alive is None
            else np.flatnonzero(live.alive[live.segment.owners[passages]])
        )
        chosen = passages[kept[:SAMPLE]]
        picks.append(
            (
                marks[kept[:SAMPLE]],
                live.segment.vectors(chosen) / live.segment.norms[chosen, None].clip(1e-30),
            )
        )
    marks, units = map(np.concatenate, zip(*picks, strict=True))
    sample: Floats = units[np.unique(marks, return_index=True)[1][:SAMPLE]]
    return sample
