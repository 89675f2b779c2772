"""Nearest neighbours under TF-IDF. Weights follow the live records, so they equal a fresh build's."""

from dataclasses import dataclass

import numpy as np

from textkin.embeddings.similarity import cosines_from
from textkin.embeddings.tfidf import TfidfEncoder, Vocabulary
from textkin.indexer.columns import Mask
from textkin.indexer.embedded.database import Table
from textkin.indexer.embedded.postings import Postings
from textkin.indexer.embedded.segment import Rows, Segment
from textkin.indexer.embedded.space import leaders
from textkin.indexer.embedded.view import Live, View
from textkin.indexer.ranking import Measured, Metric
from textkin.runtime.network import Doubles
from textkin.text.counts import Counts, count_terms, look_up


@dataclass(frozen=True)
class _Weighted:
    postings: Postings
    weights: Doubles
    norms: Doubles


class SparseProbe:
    def __init__(self, encoder: TfidfEncoder, table: Table, view: View, query: str) -> None:
        vocabulary, segments = view.remember("tfidf", lambda: _weigh(encoder, table, view))
        counts = count_terms(encoder.analyser, [query])
        weights = encoder.weigh(counts, look_up(vocabulary.ids, vocabulary.idf, counts.ids))
        self._norm = float(np.sqrt(weights @ weights))
        self._lives = view.lives
        self._unit = encoder.options.norm == "l2"
        self._figures: dict[Segment, tuple[Doubles, Doubles]] = {}
        for segment, weighted in segments.items():
            places, terms = weighted.postings.entries(counts.ids)
            products = weights[terms] * weighted.weights[places]
            dots = np.bincount(weighted.postings.rows[places], products, len(segment.keys)).astype(np.float64)
            self._figures[segment] = cosines_from(dots, weighted.norms * self._norm), weighted.norms

    def nearest(self, live: Live, allowed: Mask | None, metric: Metric, k: int, exact: bool) -> Rows:
        records = np.arange(len(live.segment.keys)) if allowed is None else np.flatnonzero(allowed)
        if metric == "cosine":
            return records[leaders(self._figures[live.segment][0][records], k)]
        return records[leaders(-self.measure(live, records, metric).euclidean, k)]

    def cosines(self, live: Live, records: Rows) -> Doubles:
        return self._figures[live.segment][0][records]

    def spread(self) -> tuple[float, float]:
        cosines = np.concatenate(
            [
                self._figures[live.segment][0][slice(None) if live.alive is None else live.alive]
                for live in self._lives
            ]
        )
        # As with BM25, scores that are nearly all 0 have too small a deviation to divide by.
        return float(cosines.mean()), float(np.hypot(cosines.std(), 0.04))

    def measure(self, live: Live, records: Rows, metric: Metric) -> Measured:
        cosine, norms = (column[records] for column in self._figures[live.segment])
        own, others = (float(self._norm > 0), np.sign(norms)) if self._unit else (self._norm, norms)
        squares = own * own + others * others - 2 * own * others * cosine
        return Measured(
            cosine, np.sqrt(np.maximum(squares, 0)), np.zeros(len(records), np.int64), own * others > 0
        )


def _weigh(encoder: TfidfEncoder, table: Table, view: View) -> tuple[Vocabulary, dict[Segment, _Weighted]]:
    indexes = [(live, Postings.of(table, live, encoder.analyser)) for live in view.lives]

    def counts(live: Live, postings: Postings, *, only_alive: bool) -> Counts:
        entries = live.alive[postings.rows] if only_alive and live.alive is not None else slice(None)
        return Counts(
            live.count,
            postings.ids,
            postings.terms[entries],
            postings.rows[entries],
            postings.counts[entries],
        )

    vocabulary = encoder.learn(lambda: (counts(*index, only_alive=True) for index in indexes))
    segments = {}
    for live, postings in indexes:
        idf = look_up(vocabulary.ids, vocabulary.idf, postings.ids)
        weights = encoder.weigh(counts(live, postings, only_alive=False), idf)
        norms = np.sqrt(np.bincount(postings.rows, weights * weights, len(live.segment.keys)))
        segments[live.segment] = _Weighted(postings, weights, norms)
    return vocabulary, segments
