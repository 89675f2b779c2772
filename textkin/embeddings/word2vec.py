"""`word2vec`: segment, weigh, average."""

import sys
import threading
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import csr_matrix

from textkin.embeddings.encoder import Embedding, Encoder, Role, State
from textkin.embeddings.spec import Spec
from textkin.embeddings.word_sources import FileWords, ModelWords, WordSource
from textkin.runtime.cache import cached
from textkin.runtime.engines import RunOptions
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids, TextOptions, word_ids
from textkin.text.checks import check_texts
from textkin.text.counts import BACKGROUND, WORDS_A_TEXT, Frequencies, background, count_corpus, look_up
from textkin.text.folding import Flags, Offsets
from textkin.text.weights import idf_weights, top_entries

_CACHE_BYTES = 400_000_000
_ENTRY_BYTES = 100
"""What a word costs besides its spelling and its vector."""
_COMMON_WORDS = 1000
"""Of each language, for the mean that centring takes away."""
_PRIOR_TEXTS = 1000
"""Fitted frequencies are mixed with this many texts' worth of general ones, so few texts do no harm."""


@dataclass(frozen=True)
class Word2vecOptions(TextOptions, RunOptions):
    weights: Literal["sif", "tfidf", "uniform"] = "sif"
    sif: float = 0.003
    keywords: int | None = None
    center: bool | None = None
    revision: str | None = None


class Word2vecEncoder(Encoder):
    threads = 2

    def __init__(self, spec: Spec) -> None:
        self.options = options = spec.read(Word2vecOptions)
        self.analyser = Analyser(options)
        self.source: WordSource
        if spec.model:
            spec = replace(spec, model=str(path := Path(spec.model).expanduser().resolve()))
            self.source = FileWords(path, options.revision)
        else:
            self.source = ModelWords(
                device=options.device,
                precision=options.precision,
                runtime=options.runtime,
                revision=options.revision,
            )
        self.spec, self.dim = spec.having(**options.pinned(), revision=self.source.revision), self.source.dim
        self._centred = (
            options.center
            if options.center is not None
            else not (spec.model and options.weights == "uniform")
        )
        self._cache = _WordCache(
            self.source, _common_mean(self.source) if self._centred else np.zeros(self.dim, np.float32)
        )
        self._state: State = {}

    @property
    def fingerprint(self) -> dict[str, Any]:
        settings = {name: getattr(self.options, name) for name in ("sif", "keywords")}
        weighting = {"weighting": self.options.weights, "center": self._centred, "background": BACKGROUND}
        return {
            "encoder": "word2vec",
            **self.source.fingerprint,
            **self.analyser.fingerprint,
            **settings,
            **weighting,
        }

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        terms = self.analyser.terms(texts)
        slots, table = self._cache.slots(terms.words)
        known = table.known[slots]
        used, columns = _renumber(slots[known])
        counts = csr_matrix(
            (np.ones(len(columns), np.float32), (terms.texts[known], columns)), shape=(len(texts), len(used))
        )
        ids, rows = table.ids[used], np.arange(len(texts)).repeat(np.diff(counts.indptr))
        weights = counts.data * self._weights(ids, self.options.weights)[counts.indices]
        if self.options.keywords:
            by_term = np.argsort(ids[counts.indices], kind="stable")  # Ties must not depend on the batch.
            scores = (counts.data * self._weights(ids, "tfidf")[counts.indices])[by_term]
            chosen = by_term[top_entries(scores, rows[by_term], self.options.keywords)]
            weights *= np.bincount(chosen, minlength=len(weights))
        totals = np.bincount(rows, weights, len(texts))
        shares = (weights / totals[rows]).astype(np.float32)
        means = (
            csr_matrix((shares, used[counts.indices], counts.indptr), shape=(len(texts), len(table.vectors)))
            @ table.vectors
        )
        return Embedding(means, totals > 0, np.ones(len(texts), np.int32))

    def fit(self, texts: Iterable[str]) -> Self:
        seen = count_corpus(self.analyser, check_texts(texts), self.threads)
        sizes = np.array([seen.size, seen.occurrences.sum()])
        return self.restore(
            {"ids": seen.ids, "holders": seen.doc_freqs, "occurrences": seen.occurrences, "sizes": sizes}
        )

    def state(self) -> State:
        return self._state

    def restore(self, state: State) -> Self:
        restored = copy(self)
        restored._state = state
        return restored

    def _weights(self, ids: Ids, scheme: str) -> Doubles:
        if scheme == "uniform":
            return np.ones(len(ids))
        general, state = self._general, self._state
        # The state's names are part of the store's format.
        name, counts, whole = (
            ("holders", general.doc_freqs, general.size)
            if scheme == "tfidf"
            else ("occurrences", general.occurrences, general.size * WORDS_A_TEXT)
        )
        found = look_up(general.ids, counts, ids)
        if state:
            prior = _PRIOR_TEXTS / general.size
            found = prior * found + look_up(state["ids"], state[name], ids)
            whole = prior * whole + state["sizes"][int(name == "occurrences")]
        if scheme == "tfidf":
            return idf_weights("smooth", found, whole)
        return (self.options.sif + 1e-12) / (self.options.sif + 1e-12 + found / whole)

    @cached_property
    def _general(self) -> Frequencies:
        return background(self.analyser)


def _renumber(slots: Offsets) -> tuple[Offsets, Offsets]:
    """The distinct slots and each one's place among them: `np.unique`, without sorting a long list."""
    if len(slots) < 1000:
        return np.unique(slots, return_inverse=True)
    present = np.bincount(slots) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[slots]


@dataclass
class _WordVectors:
    slots: dict[str, int]
    vectors: Floats
    ids: Ids
    known: Flags
    size: int = 0
    """In bytes, the words themselves included."""


class _WordCache:
    """The vectors of the words met so far. Rows are only added, and a full table is replaced, not changed."""

    def __init__(self, source: WordSource, mean: Floats) -> None:
        self._source, self._mean = source, mean
        self._table = self._empty(0)
        self._adding = threading.Lock()

    def slots(self, words: list[str]) -> tuple[Offsets, _WordVectors]:
        table = self._table
        slots = np.fromiter(map(table.slots.get, words, repeat(-1)), np.int64, len(words))
        if not len(slots) or slots.min() >= 0:
            return slots, table
        with self._adding:
            table, distinct = self._table, list(dict.fromkeys(words))
            new = [word for word in distinct if word not in table.slots]
            if (
                len(table.slots) + len(new) > len(table.vectors)
                or table.size + self._size(new) > _CACHE_BYTES
            ):
                table, new = self._empty(max(len(distinct), _CACHE_BYTES // (4 * self._source.dim))), distinct
            table.size += self._size(new)
            rows, vectors = slice(len(table.slots), len(table.slots) + len(new)), self._source.vectors(new)
            table.vectors[rows], table.ids[rows], table.known[rows] = (
                vectors - self._mean,
                word_ids(new),
                vectors.any(axis=1),
            )
            table.slots.update(zip(new, range(rows.start, rows.stop), strict=True))
            self._table = table
        return np.fromiter(map(table.slots.__getitem__, words), np.int64, len(words)), table

    def _size(self, words: list[str]) -> int:
        return sum(map(sys.getsizeof, words)) + len(words) * (4 * self._source.dim + _ENTRY_BYTES)

    def _empty(self, rows: int) -> _WordVectors:
        """Takes memory only as its rows are filled."""
        return _WordVectors(
            {},
            np.empty((rows, self._source.dim), np.float32),
            np.empty(rows, np.uint64),
            np.empty(rows, np.bool_),
        )


def _common_mean(source: WordSource) -> Floats:
    """What all word vectors share, which says nothing about any text."""

    def build(folder: Path) -> None:
        import wordfreq

        words = [word for language in ("zh", "en") for word in wordfreq.top_n_list(language, _COMMON_WORDS)]
        vectors = source.vectors(words)
        np.save(folder / "mean.npy", vectors.sum(axis=0) / max(int(vectors.any(axis=1).sum()), 1))

    mean: Floats = np.load(cached("means", [source.fingerprint, BACKGROUND], build) / "mean.npy")
    return mean
