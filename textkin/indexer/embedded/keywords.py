"""BM25 from the segments' postings."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.indexer.bm25 import QueryTerms, half_gain, pair_analyser, rarity, record_analyser, standardiser
from textkin.indexer.columns import Mask
from textkin.indexer.embedded.database import Table
from textkin.indexer.embedded.postings import Postings
from textkin.indexer.embedded.segment import Segment
from textkin.indexer.embedded.view import View
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids


class KeywordProbe:
    """One query's BM25 score for every record of a view."""

    def __init__(self, table: Table, view: View, terms: QueryTerms) -> None:
        self.terms, self._table, self._view, self._size = terms, table, view, table.head.records
        self.scores, self._weights, self._holders = self._score(record_analyser(), terms.ids, terms.repeats)
        if terms.pairs:
            for segment, scores in self._score(pair_analyser(), *terms.pairs)[0].items():
                self.scores[segment] += scores

    def _score(
        self, analyser: Analyser, ids: Ids, repeats: NDArray[Any]
    ) -> tuple[dict[Segment, Doubles], Doubles, Doubles]:
        """Every record's score, and each term's weight and number of holders."""
        indexes, holders, entries = self._indexes(analyser), np.zeros(len(ids)), {}
        for live in self._view.lives:
            postings, _ = indexes[live.segment]
            places, terms = postings.entries(ids)
            rows = postings.rows[places].astype(np.intp)
            if live.alive is not None:
                kept = live.alive[rows]
                places, terms, rows = places[kept], terms[kept], rows[kept]
            holders += np.bincount(terms, minlength=len(holders))
            entries[live.segment] = rows, terms, postings.counts[places]
        weights, scores = repeats * rarity(holders, self._size), {}
        for segment, (rows, terms, counts) in entries.items():
            gains = weights[terms] * counts / (counts + indexes[segment][1][rows])
            scores[segment] = np.bincount(rows, gains, len(segment.keys)).astype(np.float64, copy=False)
        return scores, weights, holders

    def _indexes(self, analyser: Analyser) -> dict[Segment, tuple[Postings, Doubles]]:
        return self._view.remember(analyser, partial(_indexes, self._table, self._view, analyser))

    def standardiser(self) -> tuple[float, float]:
        mean = sum(float(scores.sum()) for scores in self.scores.values()) / self._size
        squares = sum(float(np.einsum("i,i", scores, scores)) for scores in self.scores.values()) / self._size
        return standardiser(mean, squares, self._weights, self._holders)

    def with_every_word(self, segment: Segment) -> Mask:
        ids, (postings, _) = self.terms.needed, self._indexes(record_analyser())[segment]
        held = np.bincount(postings.rows[postings.entries(ids)[0]], minlength=len(segment.keys))
        return np.asarray(held == max(len(ids), 1))


def _indexes(table: Table, view: View, analyser: Analyser) -> dict[Segment, tuple[Postings, Doubles]]:
    """Each segment's postings, and each record's term count that gives half of a full gain."""
    postings = {live: Postings.of(table, live, analyser) for live in view.lives}
    total = sum(
        int(each.lengths.sum(where=True if live.alive is None else live.alive))
        for live, each in postings.items()
    )
    average = max(total, 1) / max(table.head.records, 1)
    return {live.segment: (each, half_gain(each.lengths, average)) for live, each in postings.items()}
