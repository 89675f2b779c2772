"""Nearest neighbours among dense vectors."""

from typing import Any

import numpy as np

from textkin.embeddings.similarity import measure
from textkin.indexer.columns import Mask
from textkin.indexer.segment import Rows, Segment
from textkin.indexer.space import Measured, Metric, leaders
from textkin.indexer.view import Live
from textkin.runtime.network import Floats

_ROUNDING = 4e-6
"""Generous for a float32 product of unit vectors. Whatever it leaves in doubt is measured in float64."""
_BLOCK = 4096


class DenseProbe:
    def __init__(self, query: Floats) -> None:
        self._query = query.astype(np.float64)[None]
        self._norm = float(np.sqrt(self._query[0] @ self._query[0]))
        self._unit = (self._query[0] / (self._norm or 1)).astype(np.float32)

    def nearest(self, live: Live, allowed: Mask | None, metric: Metric, k: int, exact: bool) -> Rows:
        segment = live.segment
        if allowed is None:
            passages = None
        else:
            passages = np.flatnonzero(allowed[segment.owners] if segment.is_split else allowed)
        return self._shortlist(segment, passages, metric, k)

    def measure(self, live: Live, records: Rows, metric: Metric) -> Measured:
        segment = live.segment
        passages, firsts = segment.passages_of(records)
        norms = segment.norms[passages].astype(np.float64)
        cosine, euclidean = np.zeros(len(passages)), norms.copy()
        for start in range(0, len(passages) if self._norm else 0, _BLOCK):
            block = slice(start, start + _BLOCK)
            cosine[block], euclidean[block] = measure(segment.vectors(passages[block]), self._query)
        best = firsts
        if len(passages) > len(records):
            owners = np.arange(len(records)).repeat(np.diff(firsts, append=len(passages)))
            best = np.lexsort((-cosine if metric == "cosine" else euclidean, owners))[firsts]
        return Measured(cosine[best], euclidean[best], best - firsts, norms[best] * self._norm > 0)

    def _shortlist(self, segment: Segment, passages: Rows | None, metric: Metric, k: int) -> Rows:
        """The records that may be the nearest `k`, judged by these passages (in order) or by all."""
        norms = segment.norms if passages is None else segment.norms[passages]
        dots = self._dots(segment, passages)
        slack: Any
        if metric == "cosine":
            scores, slack = dots / np.maximum(norms, np.float32(1e-37)), np.float32(_ROUNDING)
        else:
            lengths = norms.astype(np.float64)
            scores = 2 * self._norm * dots.astype(np.float64) - lengths * lengths
            slack = _ROUNDING * lengths * (lengths + 2 * self._norm)
        if not segment.is_split or not len(scores):
            places = leaders(scores, k, slack)
            return places if passages is None else passages[places]
        owners = segment.owners if passages is None else segment.owners[passages]
        firsts = segment.bounds[:-1] if passages is None else np.flatnonzero(np.diff(owners, prepend=-1))
        slack = np.maximum.reduceat(slack, firsts) if np.ndim(slack) else slack
        return owners[firsts[leaders(np.maximum.reduceat(scores, firsts), k, slack)]]

    def _dots(self, segment: Segment, passages: Rows | None) -> Floats:
        if passages is None or 3 * len(passages) > len(segment.norms):
            dots: Floats = segment.vectors() @ self._unit
            return dots if passages is None else dots[passages]
        # In blocks that stay in the cache between being gathered, verified and multiplied.
        blocks = [
            segment.vectors(passages[start : start + 256]) @ self._unit
            for start in range(0, len(passages), 256)
        ]
        return np.concatenate(blocks) if blocks else np.empty(0, np.float32)
