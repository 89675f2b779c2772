"""How often each term occurs in each text, and in a corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.runtime.batching import chunk_texts, map_chunks
from textkin.runtime.cache import cached
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids
from textkin.text.folding import Flags, Offsets

Whole = NDArray[np.integer[Any]]

BACKGROUND = "wordfreq 3"
_BACKGROUND_TEXTS = 100_000
WORDS_A_TEXT = 12
"""Word frequencies stand in for a corpus of that many texts, of this many words each."""


@dataclass(frozen=True)
class Counts:
    """A sparse matrix of texts by terms, as entries ordered by term and then by text."""

    size: int
    ids: Ids
    """The distinct terms, ascending."""
    terms: Whole
    """Each entry's place in `ids`."""
    texts: Whole
    counts: Whole

    @staticmethod
    def of(ids: Ids, texts: Offsets, size: int) -> Counts:
        """From each occurrence's term and text."""
        distinct, places = np.unique(ids, return_inverse=True)
        cells, counts = np.unique(places << 32 | texts, return_counts=True)
        return Counts(size, distinct, cells >> 32, cells & 0xFFFFFFFF, counts)


def count_terms(analyser: Analyser, texts: Sequence[str]) -> Counts:
    terms = analyser.terms(texts)
    return Counts.of(terms.ids, terms.texts, len(texts))


def find(ids: Ids, wanted: Ids) -> tuple[Offsets, Flags]:
    """Where each wanted id stands in the ascending `ids`, and whether it is there at all."""
    if len(wanted) > 1000:  # Sought in order, they walk the memory once instead of jumping about it.
        order, places = wanted.argsort(), np.empty(len(wanted), np.int64)
        places[order] = ids.searchsorted(wanted[order])
    else:
        places = ids.searchsorted(wanted)
    places = np.minimum(places, len(ids) - 1)
    return places, ids[places] == wanted if len(ids) else np.zeros(len(wanted), np.bool_)


def look_up(ids: Ids, values: Doubles, wanted: Ids) -> Doubles:
    """The value of each wanted id, or 0."""
    places, present = find(ids, wanted)
    return np.where(present, values[places], 0.0) if len(ids) else np.zeros(len(wanted))


@dataclass(frozen=True)
class Frequencies:
    """A corpus of `size` texts: how many hold each term, and how often it occurs in all."""

    size: int
    ids: Ids
    doc_freqs: Doubles
    occurrences: Doubles

    @staticmethod
    def of(counts: Counts) -> Frequencies:
        doc_freqs, occurrences = (
            np.bincount(counts.terms, weights, len(counts.ids)) for weights in (None, counts.counts)
        )
        return Frequencies(
            counts.size, counts.ids, doc_freqs.astype(np.float64), occurrences.astype(np.float64)
        )

    @staticmethod
    def total(parts: Iterable[Frequencies]) -> Frequencies:
        """Of several corpora together."""
        whole, waiting = Frequencies(0, np.empty(0, np.uint64), np.empty(0), np.empty(0)), []
        held = 0
        for part in parts:
            waiting.append(part)
            if (held := held + len(part.ids)) > 4 * len(whole.ids) + 1_000_000:
                whole, waiting, held = whole._plus(waiting), [], 0
        return whole._plus(waiting)

    def _plus(self, others: list[Frequencies]) -> Frequencies:
        parts = [self, *others]
        ids, places = np.unique(np.concatenate([part.ids for part in parts]), return_inverse=True)
        doc_freqs = np.bincount(places, np.concatenate([part.doc_freqs for part in parts]))
        occurrences = np.bincount(places, np.concatenate([part.occurrences for part in parts]))
        return Frequencies(
            sum(part.size for part in parts),
            ids,
            doc_freqs.astype(np.float64),
            occurrences.astype(np.float64),
        )


def count_corpus(analyser: Analyser, texts: list[str], threads: int = 1) -> Frequencies:
    counted = map_chunks(partial(count_terms, analyser), texts, threads)
    return Frequencies.total(Frequencies.of(counts) for _, counts in counted)


@cache
def general() -> Frequencies:
    """The stemmed words of general Chinese and English."""
    return background(Analyser(stem=True))


def background(analyser: Analyser) -> Frequencies:
    """General Chinese and English, from the wordfreq package, in this analyser's terms."""

    def build(folder: Path) -> None:
        import wordfreq

        parts = []
        for language in ("zh", "en"):
            # Its Chinese list holds English words too, which would be counted twice.
            known = {
                word: share
                for word, share in wordfreq.get_frequency_dict(language).items()
                if word.isascii() == (language == "en")
            }
            words, shares = list(known), np.array(list(known.values()))
            for chunk in chunk_texts(words, 100_000):
                counts = count_terms(analyser, words[chunk])
                rates = np.bincount(counts.terms, counts.counts * shares[chunk][counts.texts]).astype(
                    np.float64
                )
                parts.append(Frequencies(0, counts.ids, rates, rates))
        whole = Frequencies.total(parts)
        expected = WORDS_A_TEXT * whole.occurrences
        np.save(folder / "ids.npy", whole.ids)
        np.save(folder / "holders.npy", _BACKGROUND_TEXTS * -np.expm1(-expected))
        np.save(folder / "occurrences.npy", _BACKGROUND_TEXTS * expected)

    folder = cached("frequencies", [analyser.fingerprint, BACKGROUND], build)
    arrays = (
        np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
        for name in ("ids", "holders", "occurrences")
    )
    return Frequencies(_BACKGROUND_TEXTS, *arrays)
