"""`tfidf`: sparse term weights."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import orjson

from textkin.embeddings.encoder import Embedding, Encoder, Role, State
from textkin.embeddings.spec import Spec
from textkin.errors import InputError
from textkin.runtime.batching import map_chunks
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids, TextOptions, gram_spelling
from textkin.text.checks import check_texts
from textkin.text.counts import Counts, Frequencies, background, count_terms, find, look_up
from textkin.text.weights import Idf, Tf, idf_weights, term_weights, top_entries

HASHED_COLUMNS = 1 << 22
_CHARACTER_COLUMNS = 1 << 18


@dataclass(frozen=True)
class TfidfOptions(TextOptions):
    units: str | None = None
    """Characters by default, and words as well once a segmenter is named."""
    stem: bool = True
    tf: Tf = "log"
    idf: Idf = "smooth"
    norm: Literal["l2", "none"] = "l2"
    min_df: int | None = None
    max_df: float | None = None
    keywords: int | None = None


@dataclass(frozen=True)
class Vocabulary:
    ids: Ids
    idf: Doubles


class TfidfEncoder(Encoder):
    """Until it is fitted, columns are hashed and idf comes from general Chinese and English."""

    sparse = True
    threads = 2

    def __init__(self, spec: Spec) -> None:
        if spec.model:
            raise InputError("tfidf takes no model. Write tfidf[,option=value...].", param="encoder")
        self.options = options = spec.read(TfidfOptions)
        if options.max_df is not None and not 0 < options.max_df <= 1:
            raise InputError(
                t"max_df is {options.max_df:g}. Give a share of the texts, above 0 and at most 1.",
                param="encoder",
            )
        units = options.units or ("words+characters" if "segmenter" in spec.options else "characters")
        self.analyser = Analyser(options, units=units, stem=options.stem)
        self.spec, self.dim = spec.having(**options.pinned()), HASHED_COLUMNS
        self._state: State = {}

    @property
    def fingerprint(self) -> dict[str, Any]:
        names = ("tf", "idf", "norm", "min_df", "max_df", "keywords")
        # Not the analyser's version: a collection derives its terms afresh when that changes.
        analyser = {name: value for name, value in self.analyser.fingerprint.items() if name != "analyser"}
        return {"encoder": "tfidf", **analyser, **{name: getattr(self.options, name) for name in names}}

    @property
    def terms(self) -> list[str]:
        """What each column stands for, once fitted."""
        if not self._state:
            raise InputError(
                "Before it is fitted, tfidf has hashed columns and no list of terms. Call fit first."
            )
        spellings: list[str] = orjson.loads(self._state["terms"].tobytes())
        return spellings

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        from scipy.sparse import csr_matrix

        counts = count_terms(self.analyser, texts)
        if self._state:
            columns, present = find(self._state["ids"], counts.ids)
            weights = self.weigh(counts, np.where(present, self._state["idf"][columns], 0.0))
        else:
            spread = counts.ids % np.uint64(HASHED_COLUMNS - _CHARACTER_COLUMNS - 1) + np.uint64(
                _CHARACTER_COLUMNS
            )
            columns = np.where(counts.ids < _CHARACTER_COLUMNS, counts.ids, spread).astype(np.int64)
            weights = self.weigh(counts, self._background_idf(counts.ids))
            if self.options.keywords:
                weights *= np.isin(
                    np.arange(len(weights)), top_entries(weights, counts.texts, self.options.keywords)
                )
        kept = weights != 0
        rows, weights = counts.texts[kept], weights[kept]
        if self.options.norm == "l2":
            weights /= np.sqrt(np.bincount(rows, weights * weights))[rows]
        cells = rows, columns[counts.terms[kept]]
        return Embedding.of(csr_matrix((weights.astype(np.float32), cells), shape=(len(texts), self.dim)))

    def weigh(self, counts: Counts, idf: Doubles) -> Doubles:
        """Each entry's weight before normalising, given each of the counted terms' idf."""
        return term_weights(self.options.tf, counts.counts, counts.texts) * idf[counts.terms]

    def learn(self, corpus: Callable[[], Iterable[Counts]]) -> Vocabulary:
        """The terms worth keeping and their idf. `corpus` may be asked twice for its counts."""
        options, seen = self.options, Frequencies.total(map(Frequencies.of, corpus()))
        kept = (seen.doc_freqs >= (options.min_df or 1)) & (
            seen.doc_freqs <= (options.max_df or 1) * seen.size
        )
        ids = seen.ids[kept]
        idf = idf_weights(options.idf, seen.doc_freqs[kept], seen.size)
        if not options.keywords:
            return Vocabulary(ids, idf)
        chosen = np.zeros(len(ids), np.bool_)
        for counts in corpus():
            places, present = find(ids, counts.ids)
            entries = np.flatnonzero(present[counts.terms])
            weights = self.weigh(counts, look_up(ids, idf, counts.ids))[entries]
            best = entries[top_entries(weights, counts.texts[entries], options.keywords)]
            chosen[places[counts.terms[best]]] = True
        return Vocabulary(ids[chosen], idf[chosen])

    def fit(self, texts: Iterable[str]) -> Self:
        listed = check_texts(texts)
        spellings: dict[int, str] = {}

        def count(batch: list[str]) -> Counts:
            terms = self.analyser.terms(batch)
            ids, places = np.unique(terms.ids[: len(terms.words)], return_inverse=True)
            examples = np.empty(len(ids), np.int64)
            examples[places] = np.arange(len(places))
            spellings.update(zip(ids.tolist(), map(terms.words.__getitem__, examples.tolist()), strict=True))
            return Counts.of(terms.ids, terms.texts, len(batch))

        vocabulary = self.learn(lambda: (counts for _, counts in map_chunks(count, listed, self.threads)))
        if not len(vocabulary.ids):
            raise InputError(
                "No term is left to fit tfidf on. Give more texts, or loosen min_df, max_df and stopwords.",
                param="texts",
            )
        terms = orjson.dumps([spellings.get(id_) or gram_spelling(id_) for id_ in vocabulary.ids.tolist()])
        return self.restore({**vars(vocabulary), "terms": np.frombuffer(terms, np.uint8)})

    def state(self) -> State:
        return self._state

    def restore(self, state: State) -> Self:
        restored = copy(self)
        restored._state, restored.dim = state, len(state["ids"]) if state else HASHED_COLUMNS
        return restored

    def _background_idf(self, ids: Ids) -> Doubles:
        if self.options.min_df or self.options.max_df:
            raise InputError(
                "min_df and max_df count texts, so they need a corpus. Call fit first, or leave them out.",
                param="encoder",
            )
        if self.options.idf == "none":
            return np.ones(len(ids))
        general, unseen = self._general
        places, present = find(general.ids, ids)
        return np.where(present, general.idf[places], unseen)

    @cached_property
    def _general(self) -> tuple[Vocabulary, float]:
        seen = background(self.analyser)
        idf = idf_weights(self.options.idf, np.append(seen.doc_freqs, 0), seen.size)
        return Vocabulary(seen.ids, idf[:-1]), idf[-1]
