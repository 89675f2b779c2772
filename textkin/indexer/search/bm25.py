"""BM25 over whole records: a query's terms, the formula, and where in a text the terms stand."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.chinese import is_chinese
from textkin.embeddings.encoder import Span
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids, PairAnalyser, Terms, TextOptions
from textkin.text.counts import find

_K1, _B = 1.2, 0.75
_PHRASE_WEIGHT = 0.3
_MARKED_CHARACTERS = 20_000
"""In a longer record, matches are looked for only in this much around its best passage."""


@cache
def record_analyser() -> Analyser:
    return Analyser(units="words+characters+bigrams", stem=True, parts=True)


@cache
def pair_analyser() -> Analyser:
    return PairAnalyser()


@cache
def _query_analyser(stopwords: str) -> Analyser:
    return Analyser(TextOptions(stopwords=stopwords), units="words+bigrams", stem=True, parts=True)


class QueryTerms:
    def __init__(self, query: str, *, phrases: bool) -> None:
        """With `phrases`, a record gains where two of the query's words stand together in it."""
        self._terms = _query_analyser("builtin").terms([query])
        if not self._terms.words:  # "To be or not to be" is still a query.
            self._terms = _query_analyser("none").terms([query])
        self.ids, repeats = np.unique(_query_ids(self._terms), return_counts=True)
        self.fields: dict[Analyser, tuple[Ids, NDArray[Any]]] = {record_analyser(): (self.ids, repeats)}
        """The terms to look for under each analyser, and how much each counts."""
        if phrases and sum(not is_chinese(word) for word in self._terms.words) > 1:
            pairs, repeats = np.unique(pair_analyser().terms([query]).ids, return_counts=True)
            self.fields[pair_analyser()] = pairs, _PHRASE_WEIGHT * repeats

    @cached_property
    def needed(self) -> Ids:
        """For `all_terms`. A Chinese word is there if its bigrams are, however the record was segmented."""
        terms = self._terms
        words = len(terms.words)
        inner = {
            start + 1
            for first, last in zip(terms.starts[:words].tolist(), terms.ends[:words].tolist(), strict=True)
            for start in range(first, last - 1)
        }
        needed = [not (len(word) > 1 and is_chinese(word)) for word in terms.words]
        needed += [start + 1 in inner for start in terms.starts[words:].tolist()]
        return np.unique(_query_ids(terms)[np.array(needed, np.bool_)])

    def matches(self, texts: Sequence[str], passages: Sequence[Span]) -> list[list[Span]]:
        """Where the query's terms stand in each text, in order, overlapping ones joined."""
        offsets = [
            max(0, min(start - _MARKED_CHARACTERS // 2, len(text) - _MARKED_CHARACTERS))
            for text, (start, _) in zip(texts, passages, strict=True)
        ]
        terms = record_analyser().terms(
            [text[at : at + _MARKED_CHARACTERS] for text, at in zip(texts, offsets, strict=True)]
        )
        matched = find(self.ids, terms.ids)[1]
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


def idf(doc_freqs: Doubles, records: float) -> Doubles:
    return np.log1p((records - doc_freqs + 0.5) / (doc_freqs + 0.5))


def length_norms(lengths: NDArray[Any], average: float) -> Doubles:
    """A term that occurs `n` times in a record of each length gains `n / (n + norm)` of its weight."""
    return np.asarray(lengths * (_K1 * _B / average) + _K1 * (1 - _B))


def _query_ids(terms: Terms) -> Ids:
    """A word of one character is sought as a character, so that 猫 finds 小猫 too."""
    ids = terms.ids.copy()
    for place, word in enumerate(terms.words):
        if len(word) == 1 and is_chinese(word):
            ids[place] = ord(word)
    return ids
