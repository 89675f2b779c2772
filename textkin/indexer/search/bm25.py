"""BM25: a query's terms, the formula, and where in a text the terms stand."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textkin.chinese import is_chinese
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids, PairAnalyser, Terms
from textkin.text.counts import WORDS_A_TEXT, find, general, look_up
from textkin.text.passages import Span
from textkin.text.spellings import SYLLABIC, SearchAnalyser

_K1, _B = 1.2, 0.75
_PHRASE_WEIGHT = 0.3
_RARE_WEIGHT = 4
"""In deviations of the cosine, what a rare word adds at most under hybrid. A code adds twice that."""
_IDENTIFIER_WEIGHT = 20
"""And an identifier that few passages hold. One mention earns a third or more, which outweighs any cosine."""
_FEW_PASSAGES = 3
_RARE_ZIPF = 2.5
"""A word is rare at this Zipf frequency, once in three million words, and ordinary at ten times that."""
_EVERYDAY_ZIPF = 5
"""From here to ten times as frequent, as "get" and "back" are, an English word loses most of its weight."""
_CODE = re.compile(r"(?=.*\d)(?:.*[^\d.].+|.+[^\d.].*|.{5,})")
_IDENTIFIER = re.compile(r"[A-Za-z]\w*_\w+|(?=.*\d\d)(?:[A-Za-z]|0x)[\w.-]+", re.ASCII)
"""Such as ERR_NO_DATA, E4012 or 0x8007."""
_NAME = re.compile(r"[A-Z]{6,}|[A-Za-z]\d|(?!(?:1[5-9]|20)\d\d$)\d{4,}(?<!00)")
"""Such as EADDRINUSE, F5, or a number that is no year and not round."""
_SHORT_NAMES = {4: re.compile(r"[A-Z]{2,5}|\d[A-Z]"), 3: re.compile(r"\d{3}(?<![05]0)")}
"""Such as UE, 4C or 404, which are what a query is about only if it has at most so many words."""
_QUANTITY = re.compile(
    r"(?:(?<=[$£€¥￥])|(?=\d+ ?(?:[元块天张个件人次页米克%％]|(?:yuan|dollar|euro|pound|day)s?\b)))\d"
)
"""Matches at the start of a price or a count, which names nothing."""
_VERSION = re.compile(r"v\d+(\.\d+)+")
_HAS_SYLLABLES = re.compile(f"[{SYLLABIC}]").search
_MARKED_CHARACTERS = 20_000
"""A record with a vector of your own is one passage, however long. Matches are sought in this much."""


@cache
def record_analyser() -> Analyser:
    return SearchAnalyser("none", "words+characters+bigrams")


@cache
def _match_analyser() -> Analyser:
    """A Chinese word that matches is covered by its bigrams, so marking it needs no segmenter."""
    return SearchAnalyser("none", "characters+bigrams")


@cache
def pair_analyser() -> Analyser:
    return PairAnalyser()


@cache
def _query_analyser(stopwords: str) -> Analyser:
    return SearchAnalyser(stopwords, "words+bigrams")


class Weights(NamedTuple):
    """A query's terms, weighed against a collection."""

    by_analyser: dict[Analyser, Doubles]
    perfect: float
    """The plain BM25 score of a passage that held every word without end."""
    length: float
    """The mean number of terms in a passage."""
    identifiers: Ids = np.empty(0, np.uint64)
    """Under hybrid, the query's identifiers that few passages hold."""
    doc_freq: float = 0
    """How many passages hold the rarest of them."""
    named: tuple[int, ...] = ()
    """The places of all its identifiers among the terms."""

    @property
    def deviations(self) -> float:
        """What a perfect score is worth under hybrid. Shared words say more, the longer the passages are."""
        return min(max(0.3 * self.length**0.65, 1), 14)


class QueryTerms:
    def __init__(self, query: str, *, hybrid: bool) -> None:
        """Under `hybrid`, a record gains by rare words, and where two of the query's words stand together."""
        self._query, self._hybrid = query, hybrid
        self._terms = _query_analyser("builtin").terms([query])
        if not self._terms.words:  # "To be or not to be" is still a query.
            self._terms = _query_analyser("none").terms([query])
        self._occurrences = _query_ids(self._terms)
        self.ids, repeats = _counted(self._occurrences)
        self.fields: dict[Analyser, tuple[Ids, Doubles]] = {record_analyser(): (self.ids, repeats)}
        """The terms to look for under each analyser, and how much each counts."""
        if hybrid and sum(not is_chinese(word) for word in self._terms.words) > 1:
            pairs, repeats = _counted(pair_analyser().terms([query]).ids)
            self.fields[pair_analyser()] = pairs, _PHRASE_WEIGHT * repeats

    def weigh(self, doc_freqs: dict[Analyser, Doubles], size: float, length: float) -> Weights:
        """From how many passages hold each term, how many there are, and their mean length."""
        found = {each: repeats * idf(doc_freqs[each], size) for each, (_, repeats) in self.fields.items()}
        weights = Weights(found, float(found[record_analyser()].sum()) or 1.0, length)
        if not self._hybrid:
            return weights
        zipfs, rarity, worth = self._frequencies()
        own, held = found[record_analyser()], doc_freqs[record_analyser()]
        unit = weights.perfect / weights.deviations
        own *= worth
        if rarity.any():
            # Several rare words share the bonus, and one that many passages hold earns less of it.
            idfs = idf(held, size)
            whole = max(float(idfs @ rarity.clip(max=1)), math.log1p((size - 0.5) / 1.5))
            bonus = _RARE_WEIGHT - weights.deviations / 4  # In long passages, every word counts for much.
            own += idfs * rarity * (bonus / whole * unit)
        if not (named := self._identifiers(np.where(held > 0, zipfs, np.inf).tolist())):
            return weights
        own[named] += _IDENTIFIER_WEIGHT * unit * np.minimum(_FEW_PASSAGES / held[named], 1) / len(named)
        few = self.ids[named][held[named] <= _FEW_PASSAGES]
        return weights._replace(identifiers=few, doc_freq=float(held[named].min()), named=tuple(named))

    def _identifiers(self, zipfs: list[float]) -> list[int]:
        """The places of the terms that name one thing: codes if there are any, or else names and numbers."""
        terms, codes, names = self._terms, set[int](), set[int]()
        spans = zip(terms.starts.tolist(), terms.ends.tolist(), strict=True)
        for word, place, (start, end) in zip(terms.words, self._places, spans, strict=False):
            # Any two characters abbreviate something, as F1 does, so they are never as rare as a longer name.
            is_short = len(word) == 2 and word.isascii()
            if zipfs[place] < _RARE_ZIPF + (0.5 if not is_short else 1 if word.isalpha() else 2):
                spelt, count = unicodedata.normalize("NFKC", self._query[start:end]), len(terms.words)
                kinds = [_NAME, *(kind for most, kind in _SHORT_NAMES.items() if count <= most)]
                if _IDENTIFIER.fullmatch(spelt):
                    codes.add(place)
                elif _QUANTITY.match(self._query, start):
                    continue
                elif count == 1 or any(kind.fullmatch(spelt) for kind in kinds):
                    names.add(place)
        return sorted(codes or names)

    def _frequencies(self) -> tuple[Doubles, Doubles, Doubles]:
        """For each term, its Zipf frequency in general text, which is infinite if that says nothing.
        Its rarity: 0 for an ordinary word, 1 for a name or a rare word, and 2 for a code.
        And the share of its weight that it keeps, which is less for an everyday word."""
        words, usual, size = self._terms.words, general(), len(self.ids)
        zipfs, rarity, worth = np.full(size, np.inf), np.zeros(size), np.ones(size)
        ids = self._terms.ids[: len(words)]
        counts = look_up(usual.ids, usual.occurrences, ids) * (1e9 / WORDS_A_TEXT / usual.size)
        for word, place, count in zip(words, self._places, counts.tolist(), strict=True):
            zipf, in_chinese = math.log10(count + 1), is_chinese(word)
            if len(word) > 1 and not _HAS_SYLLABLES(word) and not (len(word) == 2 and word.isdecimal()):
                zipfs[place] = zipf
                if in_chinese or len(word) > 2:
                    rarity[place] = min(max(_RARE_ZIPF + 1 - zipf, 0), 1) * (1 + bool(_CODE.fullmatch(word)))
            if not in_chinese and word.isalpha():
                worth[place] = min(max(_EVERYDAY_ZIPF + 1 - zipf, 0.3), 1)
        return zipfs, rarity, worth

    @cached_property
    def _places(self) -> list[int]:
        """Each word's place in `ids`."""
        return list(self.ids.searchsorted(self._occurrences[: len(self._terms.words)]).tolist())

    @cached_property
    def needed(self) -> Ids:
        """For `all_terms`: the terms that every spelling of the query's words gives."""
        terms, count = self._terms, len(self._terms.words)
        spans = list(zip(terms.starts.tolist(), terms.ends.tolist(), strict=True))
        # A Chinese word is there if its bigrams are, however the record was segmented.
        inner = {start for first, last in spans[:count] for start in range(first, last - 1)}
        needed = [
            not ((len(word) > 1 and is_chinese(word)) or _HAS_SYLLABLES(word) or _VERSION.fullmatch(word))
            for word in terms.words
        ]
        needed += [start in inner or end == start + 1 for start, end in spans[count:]]
        covered: set[int] = set()
        for place, (start, end) in reversed([*enumerate(spans[:count])]):  # Compounds come last.
            pieces = re.split("[.\u2010\u2011-]", self._query[start:end])
            if "_" in self._query[start:end]:
                needed[place] = False
            elif len(pieces) > 1 and terms.words[place].isalnum():
                # Wi-Fi and AB-1234 are needed as wholes, and long-term as its two words.
                needed[place] = any(len(piece) < 3 or not piece.isalpha() for piece in pieces)
                covered.update(range(start, end) if needed[place] else ())
            elif start in covered:
                needed[place] = False
        return np.unique(self._occurrences[np.array(needed, np.bool_)])

    @cached_property
    def needed_plainly(self) -> Ids:
        """Those of them that are numbers or plain words, which every version has indexed alike."""
        terms = self._terms
        spelt = (self._query[start:end] for start, end in zip(terms.starts, terms.ends, strict=True))
        plain = [each.isdecimal() or (each.isalpha() and not _HAS_SYLLABLES(each)) for each in spelt]
        return np.intersect1d(self.needed, self._occurrences[np.array(plain, np.bool_)])

    def matches(self, texts: Sequence[str], passages: Sequence[Span]) -> list[list[Span]]:
        """Where the query's terms stand in each text's passage, in order, overlapping ones joined."""
        offsets = [start for start, _ in passages]
        terms = _match_analyser().terms(
            [
                text[start : min(end, start + _MARKED_CHARACTERS)]
                for text, (start, end) in zip(texts, passages, strict=True)
            ]
        )
        matched = find(self.ids, terms.ids)[1].nonzero()[0]
        matched = matched[terms.starts[matched].argsort()]
        found: list[list[Span]] = [[] for _ in texts]
        columns = (column[matched].tolist() for column in (terms.texts, terms.starts, terms.ends))
        for text, first, last in zip(*columns, strict=True):
            spans, start, end = found[text], first + offsets[text], last + offsets[text]
            if not spans or start > spans[-1][1]:
                spans.append((start, end))
            elif end > spans[-1][1]:
                spans[-1] = spans[-1][0], end
        return found


def idf(doc_freqs: Doubles, size: float) -> Doubles:
    return np.log1p((size - doc_freqs + 0.5) / (doc_freqs + 0.5))


def length_norms(lengths: NDArray[Any], average: float) -> Doubles:
    """A term that occurs `n` times in a text of each length gains `n / (n + norm)` of its weight."""
    return np.asarray(lengths.astype(np.float64) * (_K1 * _B / average) + _K1 * (1 - _B))


MEAN_NORM = _K1
"""That of a text of the mean length."""


def _counted(ids: Ids) -> tuple[Ids, Doubles]:
    """As `np.unique` with counts, which is slow on so few."""
    counts = Counter(sorted(ids.tolist()))
    return np.array([*counts], np.uint64), np.array([*counts.values()], np.float64)


def _query_ids(terms: Terms) -> Ids:
    """A word of one character is sought as a character, so that 猫 finds 小猫 too."""
    ids = terms.ids.copy()
    for place, word in enumerate(terms.words):
        if len(word) == 1 and is_chinese(word):
            ids[place] = ord(word)
    return ids
