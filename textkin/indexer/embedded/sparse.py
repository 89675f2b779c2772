"""Nearest neighbours under TF-IDF. Weights follow the live records, so they equal a fresh build's."""

import numpy as np

from textkin.embeddings.similarity import cosines_from
from textkin.embeddings.tfidf import TfidfEncoder, Vocabulary
from textkin.indexer.embedded.segments import Segment
from textkin.indexer.embedded.snapshot import LiveSegment, Snapshot
from textkin.indexer.embedded.transaction import FolderTransaction
from textkin.indexer.search.postings import Postings
from textkin.indexer.search.query import Metric
from textkin.indexer.search.scoring import Measures
from textkin.indexer.search.selection import top_passages
from textkin.runtime.network import Doubles
from textkin.text.counts import Counts, count_terms, look_up
from textkin.text.folding import Flags, Offsets


class SparseScorer:
    def __init__(
        self, encoder: TfidfEncoder, transaction: FolderTransaction, snapshot: Snapshot, query: str
    ) -> None:
        vocabulary, weighted = snapshot.memo("tfidf", lambda: _weigh(encoder, transaction, snapshot))
        counts = count_terms(encoder.analyser, [query])
        own = encoder.weigh(counts, look_up(vocabulary.ids, vocabulary.idf, counts.ids))
        self._norm, self._is_unit = float(np.sqrt(own @ own)), encoder.options.norm == "l2"
        self._lives, self._cosines, self._norms = snapshot.segments, {}, {}
        for segment, (postings, weights, norms) in weighted.items():
            found = postings.matches(counts.ids)
            dots = np.bincount(found.rows, own[found.terms] * weights[found.places], len(norms))
            self._cosines[segment], self._norms[segment] = (
                cosines_from(dots.astype(np.float64), norms * self._norm),
                norms,
            )

    def nearest(self, live: LiveSegment, allowed: Flags | None, metric: Metric, k: int, cap: int) -> Offsets:
        segment = live.segment
        passages = np.arange(segment.passages) if allowed is None else np.flatnonzero(allowed)
        scores = (
            self.cosines(segment, passages)
            if metric == "cosine"
            else -self.measures(segment, passages).euclidean
        )
        return passages[top_passages(scores, segment.owners[passages] if segment.is_split else None, k, cap)]

    def cosines(self, segment: Segment, passages: Offsets) -> Doubles:
        return self._cosines[segment][passages]

    def measures(self, segment: Segment, passages: Offsets) -> Measures:
        cosine, norms = self.cosines(segment, passages), self._norms[segment][passages]
        own, others = (float(self._norm > 0), np.sign(norms)) if self._is_unit else (self._norm, norms)
        squares = own * own + others * others - 2 * own * others * cosine
        return Measures(cosine, np.sqrt(np.maximum(squares, 0)), own * others > 0, np.arange(len(passages)))

    def mean_and_std(self) -> tuple[float, float]:
        parts = [
            self._cosines[live.segment][slice(None) if live.alive is None else live.alive_passages]
            for live in self._lives
        ]
        # As with BM25, scores that are nearly all 0 have too small a deviation to divide by.
        return float((cosines := np.concatenate(parts)).mean()), float(np.hypot(cosines.std(), 0.04))


def _weigh(
    encoder: TfidfEncoder, transaction: FolderTransaction, snapshot: Snapshot
) -> tuple[Vocabulary, dict[Segment, tuple[Postings, Doubles, Doubles]]]:
    """The idf of the live passages' terms, and for each segment every entry's weight and passage's norm."""
    indexes = {live: live.postings(transaction, encoder.analyser) for live in snapshot.segments}

    def counts(live: LiveSegment, alive: Flags | None) -> Counts:
        postings = indexes[live]
        kept = slice(None) if alive is None else alive[postings.rows]
        return Counts(
            live.passages, postings.ids, postings.terms[kept], postings.rows[kept], postings.counts[kept]
        )

    vocabulary, weighted = encoder.learn(lambda: (counts(live, live.alive_passages) for live in indexes)), {}
    for live, postings in indexes.items():
        weights = encoder.weigh(counts(live, None), look_up(vocabulary.ids, vocabulary.idf, postings.ids))
        norms = np.sqrt(np.bincount(postings.rows, weights * weights, live.segment.passages))
        weighted[live.segment] = postings, weights, norms
    return vocabulary, weighted
