"""BM25 over whole records, and where in a text a query's terms stand."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.embeddings.encoder import Span
from textkin.indexer.columns import Mask
from textkin.indexer.database import Table
from textkin.indexer.postings import Postings
from textkin.indexer.segment import Segment
from textkin.indexer.view import View
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids, PairAnalyser, Terms, TextOptions
from textkin.text.counts import find

_K1, _B = 1.2, 0.75
_PHRASE_WEIGHT = 0.3
_LEAST_SPREAD = 0.02
"""In a large collection hardly any record matches, so the deviation of scores nears 0 and one
stray term would stand hundreds of deviations high. This floor is a share of a perfect score."""
_MARKED_CHARACTERS = 20_000
"""In a longer record, matches are looked for only in this much around its best passage."""


@cache
def record_analyser() -> Analyser:
    return Analyser(units="words+characters+bigrams", stem=True)


@cache
def pair_analyser() -> Analyser:
    return PairAnalyser()


@cache
def _query_analyser(stopwords: str) -> Analyser:
    return Analyser(TextOptions(stopwords=stopwords), units="words+bigrams", stem=True)


class KeywordProbe:
    """One query's BM25 score for every record of a view."""

    def __init__(self, table: Table, view: View, query: str, *, phrases: bool) -> None:
        """With `phrases`, a record gains where two of the query's words stand together in it."""
        self._terms = _query_analyser("builtin").terms([query])
        if not self._terms.words:  # "To be or not to be" is still a query.
            self._terms = _query_analyser("none").terms([query])
        self._table, self._view, self._size = table, view, table.head.records
        self._ids, repeats = np.unique(_query_ids(self._terms), return_counts=True)
        self.scores, weights, holders = self._score(record_analyser(), self._ids, repeats)
        self._perfect, self._findable = float(weights.sum()), float(weights[holders > 0].sum())
        if phrases and sum(not _is_chinese(word) for word in self._terms.words) > 1:
            pairs, repeats = np.unique(pair_analyser().terms([query]).ids, return_counts=True)
            for segment, scores in self._score(pair_analyser(), pairs, _PHRASE_WEIGHT * repeats)[0].items():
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
        weights, scores = repeats * np.log1p((self._size - holders + 0.5) / (holders + 0.5)), {}
        for segment, (rows, terms, counts) in entries.items():
            gains = weights[terms] * counts / (counts + indexes[segment][1][rows])
            scores[segment] = np.bincount(rows, gains, len(segment.keys)).astype(np.float64, copy=False)
        return scores, weights, holders

    def _indexes(self, analyser: Analyser) -> dict[Segment, tuple[Postings, Doubles]]:
        return self._view.remember(analyser, partial(_indexes, self._table, self._view, analyser))

    def standardiser(self) -> tuple[float, float]:
        """The mean score, and what to multiply a score's lead over it by.

        The keywords count for less when the collection lacks them, as it does in another language.
        """
        if not self._findable:
            return 0.0, 0.0
        mean = sum(float(scores.sum()) for scores in self.scores.values()) / self._size
        squares = sum(float(np.einsum("i,i", scores, scores)) for scores in self.scores.values()) / self._size
        spread = math.sqrt(max(squares - mean**2, 0) + (_LEAST_SPREAD * self._perfect) ** 2)
        return mean, self._findable / self._perfect / spread

    def with_every_word(self, segment: Segment) -> Mask:
        """A Chinese word is there if its bigrams are, however the record was segmented."""
        terms, (postings, _) = self._terms, self._indexes(record_analyser())[segment]
        words = len(terms.words)
        inner = {
            start + 1
            for first, last in zip(terms.starts[:words].tolist(), terms.ends[:words].tolist(), strict=True)
            for start in range(first, last - 1)
        }
        needed = [not (len(word) > 1 and _is_chinese(word)) for word in terms.words]
        needed += [start + 1 in inner for start in terms.starts[words:].tolist()]
        ids = np.unique(_query_ids(terms)[np.array(needed, np.bool_)])
        held = np.bincount(postings.rows[postings.entries(ids)[0]], minlength=len(segment.keys))
        return np.asarray(held == max(len(ids), 1))

    def matches(self, texts: Sequence[str], passages: Sequence[Span]) -> list[list[Span]]:
        """Where the query's terms stand in each text, in order, overlapping ones joined."""
        offsets = [
            max(0, min(start - _MARKED_CHARACTERS // 2, len(text) - _MARKED_CHARACTERS))
            for text, (start, _) in zip(texts, passages, strict=True)
        ]
        terms = record_analyser().terms(
            [text[at : at + _MARKED_CHARACTERS] for text, at in zip(texts, offsets, strict=True)]
        )
        matched = find(self._ids, terms.ids)[1]
        found: list[list[Span]] = [[] for _ in texts]
        for text, start, end in sorted(
            zip(
                *(column[matched].tolist() for column in (terms.texts, terms.starts, terms.ends)), strict=True
            )
        ):
            spans, span = found[text], (start + offsets[text], end + offsets[text])
            if spans and span[0] <= spans[-1][1]:
                span = spans[-1][0], max(spans.pop()[1], span[1])
            spans.append(span)
        return found


def _is_chinese(word: str) -> bool:
    return all("\u3400" <= character <= "\u9fff" for character in word)


def _query_ids(terms: Terms) -> Ids:
    """A word of one character is sought as a character, so that 猫 finds 小猫 too."""
    ids = terms.ids.copy()
    for place, word in enumerate(terms.words):
        if len(word) == 1 and _is_chinese(word):
            ids[place] = ord(word)
    return ids


def _indexes(table: Table, view: View, analyser: Analyser) -> dict[Segment, tuple[Postings, Doubles]]:
    """Each segment's postings, and each record's term count that gives half of a full gain."""
    postings = {live: Postings.of(table, live, analyser) for live in view.lives}
    total = sum(
        int(each.lengths.sum(where=True if live.alive is None else live.alive))
        for live, each in postings.items()
    )
    average = max(total, 1) / max(table.head.records, 1)
    return {
        live.segment: (each, each.lengths * (_K1 * _B / average) + _K1 * (1 - _B))
        for live, each in postings.items()
    }
