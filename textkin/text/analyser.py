"""The one analyser: texts in, terms out, each with its place in the original text.

It works on a whole batch's code points at once, which is many times faster than text by text.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, islice
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from textkin.chinese import is_chinese
from textkin.errors import InputError
from textkin.runtime.cache import content_digest, digest
from textkin.text.folding import DIGIT, HAN, LETTER, OTHER, SYMBOL, Flags, Offsets, Points, fold, to_text
from textkin.text.options import TextOptions as TextOptions
from textkin.text.segmenters import MATCHERS, Segmenter, load_segmenter
from textkin.text.stemming import stems
from textkin.text.wordlists import any_of, read_stopwords

VERSION = 1
"""Raised whenever the same settings would give other terms."""

Ids = NDArray[np.uint64]

_UNITS = ("words", "characters", "bigrams")
_PART = re.compile(r"[^\d.#-]+|\d[\d.]*")
_MOST_PARTS = 4
"""A word of more is a hash or a serial number."""
_SPACE = np.uint32(32)
_JOINS = np.isin(np.arange(128), [*b"+-.'#"])
_NOWHERE = np.empty(0, np.int64)
_PAIR_GAP = 16
"""Characters: room for two or three stop words."""


@dataclass(frozen=True)
class Terms:
    """Every occurrence of a term in a batch of texts, in no useful order: words, then the rest."""

    words: list[str]
    grams: Ids
    """Chinese characters and bigrams, which are their own ids."""
    texts: Offsets
    starts: Offsets
    ends: Offsets

    @cached_property
    def ids(self) -> Ids:
        return np.concatenate([word_ids(self.words), self.grams])

    def spelling(self, place: int) -> str:
        return (
            self.words[place]
            if place < len(self.words)
            else gram_spelling(int(self.grams[place - len(self.words)]))
        )


def gram_spelling(gram: int) -> str:
    first, last = divmod(gram, 1 << 21)
    return chr(first) + chr(last) if first else chr(last)


def word_ids(words: Sequence[str]) -> Ids:
    """64-bit hashes, with the top bit set to keep them apart from characters and bigrams."""
    return np.fromiter(
        map(xxhash.xxh3_64_intdigest, map(str.encode, words)), np.uint64, len(words)
    ) | np.uint64(1 << 63)


class Analyser:
    """`units` says what Chinese becomes: any of words, characters and bigrams, joined by `+`.

    With `parts`, a word such as iPhone15 or SKU-1234 also gives its letters and its digits apart.
    """

    def __init__(
        self,
        options: TextOptions | None = None,
        *,
        units: str = "words",
        stem: bool = False,
        parts: bool = False,
    ) -> None:
        options = options or TextOptions()
        self._units, self._stem = frozenset(units.split("+")), stem
        self._parts = parts
        if not self._units.issubset(_UNITS):
            raise InputError(t"units is {units!r}. Join any of {', '.join(_UNITS)} with +.", param="encoder")
        self._stopwords = read_stopwords(options.stopwords)
        self._entries, (self._method, self._model) = options.entries(), options.method_and_model()
        if self._method != "jieba" and "words" not in self._units:
            raise InputError(
                t"units={units} has no words for {self._method} to cut. Add words, or leave out segmenter.",
                param="encoder",
            )
        self._alone = self._method in MATCHERS and bool(options.dictionary) and not options.extend
        if self._model:
            load_segmenter(self._method, model=self._model)  # A bad model is refused before any text.
        self._stop_characters = np.array(
            sorted(ord(word) for word in self._stopwords if len(word) == 1), np.uint32
        )
        self.fingerprint: dict[str, Any] = {
            "analyser": VERSION,
            "units": sorted(self._units),
            "stem": stem,
            "segmenter": f"neural:{content_digest([self._model])}"
            if self._model
            else self._method + ", the user's words alone" * self._alone,
            "stopwords": digest(sorted(self._stopwords)) if self._stopwords else None,
            "dictionary": digest([(entry.word, entry.count) for entry in self._entries])
            if self._entries
            else None,
        } | ({"parts": True} if parts else {})

    def sentences(self, texts: Sequence[str]) -> list[list[str]]:
        """Each text's terms, in reading order, without their places."""
        terms = self.terms(texts)
        found: list[list[str]] = [[] for _ in texts]
        order = np.lexsort((terms.starts, terms.texts))
        for place, text in zip(order.tolist(), terms.texts[order].tolist(), strict=True):
            found[text].append(terms.spelling(place))
        return found

    def terms(self, texts: Sequence[str]) -> Terms:
        # The padding lets every real character look at both of its neighbours.
        folded = fold("\n".join(["", *texts, ""]) if texts else "\n\n")
        points, kinds = folded.points, folded.kinds
        is_han = kinds == HAN
        found = [self._phrases(points, kinds)] if self._phrase_pattern else []
        found.append(self._spaced_words(points, kinds))
        if "words" in self._units and np.count_nonzero(is_han):
            found.append(self._chinese_words(points, kinds == HAN if self._phrase_pattern else is_han))
        grams, gram_starts, gram_sizes = self._grams(points, is_han)
        starts = np.concatenate([*(part[1] for part in found), gram_starts])
        ends = np.concatenate([*(part[2] for part in found), gram_starts + gram_sizes])
        if folded.origins is not None:
            # A term ends where the next character starts, so it keeps an accent that was folded away.
            starts, ends = (
                folded.origins[starts],
                np.maximum(folded.origins[ends], folded.origins[ends - 1] + 1),
            )
        if len(texts) == 1:
            owners, offsets = np.zeros(len(starts), np.int64), np.int64(1)
        else:
            sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
            owners = np.arange(len(texts)).repeat(sizes)[starts - 1]
            offsets = (sizes.cumsum() - sizes + 1)[owners]
        return Terms(
            list(chain.from_iterable(part[0] for part in found)),
            grams,
            owners,
            starts - offsets,
            ends - offsets,
        )

    def _phrases(self, points: Points, kinds: NDArray[np.uint8]) -> tuple[list[str], Offsets, Offsets]:
        """The user's words that a segmenter cannot keep whole. They are taken out of `kinds`."""
        matches = list(self._phrase_pattern.finditer(to_text(points))) if self._phrase_pattern else []
        for match in matches:
            kinds[match.start() : match.end()] = OTHER
        starts, ends = np.array([match.span() for match in matches], np.int64).reshape(-1, 2).T
        return self._without_stopwords([match[0] for match in matches], starts, ends)

    def _spaced_words(self, points: Points, kinds: NDArray[np.uint8]) -> tuple[list[str], Offsets, Offsets]:
        if not np.count_nonzero(kinds > HAN):
            return [], _NOWHERE, _NOWHERE
        letter, digit = kinds == LETTER, kinds == DIGIT
        inside = letter | digit
        if len(marks := (inside[:-2] & _JOINS.take(points[1:-1], mode="clip")).nonzero()[0] + 1):
            mark, after_letter = points[marks], letter[marks - 1]
            # COVID-19, 3.14, it's, C# and C++ are one word each.
            plus_plus = marks[after_letter & (mark == ord("+")) & (points[marks + 1] == ord("+"))]
            joins = (
                (digit[marks + 1] & (mark == np.where(after_letter, ord("-"), ord("."))))
                | (after_letter & letter[marks + 1] & (mark == ord("'")))
                | (after_letter & ~inside[marks + 1] & (mark == ord("#")) & ~inside[marks - 2])
            )
            inside[marks[joins]] = inside[plus_plus] = inside[plus_plus + 1] = True
        edges = (inside[1:] != inside[:-1]).nonzero()[0] + 1
        symbols = (kinds == SYMBOL).nonzero()[0]
        kept = inside.copy()
        kept[edges[1::2]] = True
        words = to_text(np.where(inside, points, _SPACE)[kept]).split(" ")[:-1] + list(
            to_text(points[symbols])
        )
        starts, ends = np.concatenate([edges[::2], symbols]), np.concatenate([edges[1::2], symbols + 1])
        if self._parts and np.count_nonzero(digit):
            other = inside & ~digit & (points != ord("."))
            seams = ((digit[:-1] & other[1:]) | (other[:-1] & digit[1:])).nonzero()[0]
            mixed = np.unique(edges[::2].searchsorted(seams, "right") - 1)
            words, starts, ends = _with_parts(words, starts, ends, mixed)
        words, starts, ends = self._without_stopwords(words, starts, ends)
        return stems(words) if self._stem and words else words, starts, ends

    def _chinese_words(self, points: Points, is_han: Flags) -> tuple[list[str], Offsets, Offsets]:
        kept = is_han.copy()
        kept[1:] |= is_han[:-1]  # One space after each run.
        places = kept.nonzero()[0]
        pieces = self._segmenter.cut_runs(to_text(np.where(is_han[places], points[places], _SPACE)))
        sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
        starts = places[sizes.cumsum() - sizes]
        real = is_han[starts]
        return self._without_stopwords(
            list(compress(pieces, real.tolist())), starts[real], (starts + sizes)[real]
        )

    def _grams(self, points: Points, is_han: Flags) -> tuple[Ids, Offsets, Offsets]:
        if self._units == {"words"} or not np.count_nonzero(is_han):
            return _NOWHERE.view(np.uint64), _NOWHERE, _NOWHERE
        singles = pairs = _NOWHERE
        if "bigrams" in self._units:
            pairs = (is_han[:-1] & is_han[1:]).nonzero()[0]
        if "characters" in self._units:
            singles = is_han.nonzero()[0]
            if len(self._stop_characters):
                stops = self._stop_characters
                singles = singles[stops[stops.searchsorted(points[singles]) % len(stops)] != points[singles]]
        bigrams = points[pairs].astype(np.uint64) << np.uint64(21) | points[pairs + 1]
        sizes = np.array((1, 2)).repeat((len(singles), len(pairs)))
        return np.concatenate([points[singles], bigrams]), np.concatenate([singles, pairs]), sizes

    def _without_stopwords(
        self, words: list[str], starts: Offsets, ends: Offsets
    ) -> tuple[list[str], Offsets, Offsets]:
        if self._stopwords.isdisjoint(words if self._stopwords else ()):
            return words, starts, ends
        kept = ~np.fromiter(map(self._stopwords.__contains__, words), np.bool_, len(words))
        return list(compress(words, kept.tolist())), starts[kept], ends[kept]

    @cached_property
    def _segmenter(self) -> Segmenter:
        entries = [entry for entry in self._entries if entry.word not in self._phrase_words]
        return load_segmenter(self._method, dictionary=entries, extend=not self._alone, model=self._model)

    @cached_property
    def _phrase_words(self) -> frozenset[str]:
        """A segmenter sees only runs of Chinese, and nothing at all if `units` has no words."""
        segmented = "words" in self._units
        return frozenset(
            entry.word
            for entry in self._entries
            if entry.count != 0 and not (segmented and is_chinese(entry.word))
        )

    @cached_property
    def _phrase_pattern(self) -> re.Pattern[str] | None:
        whole = "(?!(?<=[a-z0-9])[a-z0-9])"
        return re.compile(f"{whole}(?:{any_of(self._phrase_words)}){whole}") if self._phrase_words else None


def _with_parts(
    words: list[str], starts: Offsets, ends: Offsets, mixed: Offsets
) -> tuple[list[str], Offsets, Offsets]:
    parts: list[str] = []
    spans: list[tuple[int, int]] = []
    for place, start in zip(mixed.tolist(), starts[mixed].tolist(), strict=True):
        if 1 < len(found := [*islice(_PART.finditer(words[place]), _MOST_PARTS + 1)]) <= _MOST_PARTS:
            found = [match for match in found if len(match[0]) > 1]  # Or B2B would find H2O.
            parts += [match[0] for match in found]
            spans += [(start + match.start(), start + match.end()) for match in found]
    firsts, lasts = np.array(spans, np.int64).reshape(-1, 2).T
    return words + parts, np.concatenate([starts, firsts]), np.concatenate([ends, lasts])


class PairAnalyser(Analyser):
    """Neighbouring spaced words, stop words aside, as one term: what bigrams are to Chinese."""

    def __init__(self) -> None:
        super().__init__(TextOptions(stopwords="builtin"), units="characters", stem=True)
        self.fingerprint["pairs"] = True

    def terms(self, texts: Sequence[str]) -> Terms:
        single = super().terms(texts)
        words = single.words
        owners, starts, ends = (column[: len(words)] for column in (single.texts, single.starts, single.ends))
        gaps = starts[1:] - ends[:-1]
        firsts = np.flatnonzero((owners[1:] == owners[:-1]) & (gaps >= 0) & (gaps <= _PAIR_GAP))
        pairs = [f"{words[first]} {words[first + 1]}" for first in firsts.tolist()]
        return Terms(pairs, single.grams[:0], owners[firsts], starts[firsts], ends[firsts + 1])
