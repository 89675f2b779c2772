"""Summaries: a text's own weightiest sentences, without near-repeats, in their order."""

from functools import cache
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from textkin.runtime.batching import chunk_texts
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, TextOptions
from textkin.text.bylines import without_bylines
from textkin.text.checks import check_choice, check_count, check_text
from textkin.text.counts import Counts, general, look_up
from textkin.text.sentences import full_stops, sentence_ends
from textkin.text.weights import idf_weights

Method = Literal["central", "mean", "first"]

MAX_SENTENCES = 1000

_REPEAT = 0.7
"""The cosine from which a sentence says what a chosen one has said."""
_LATENESS = 0.6
_BREVITY = 0.75
_SHORT = 12
"""A sentence gains nothing by having fewer words than this."""


def summarize(text: str, sentences: int = 3, *, method: Method = "central") -> str:
    """At most `sentences` of the text's sentences, without bylines. A text with no more comes back whole.

    `central` takes those most like the whole text, favouring early and short ones; `mean` those of
    highest mean TF-IDF weight; `first` the opening ones.
    """
    check_text(text)
    count = check_count(sentences, "sentences", most=MAX_SENTENCES)
    check_choice(method, "method", get_args(Method))
    text = without_bylines(text)
    ends = full_stops(text, sentence_ends(text))
    pieces = [piece for start, end in pairwise([0, *ends]) if (piece := text[start:end]).strip()]
    if len(pieces) <= count:
        return text
    counts = _count_words(pieces)
    idf = idf_weights("smooth", look_up(general().ids, general().doc_freqs, counts.ids), general().size)
    # Rows of unit length, a sentence each.
    rows = idf[counts.terms]
    rows /= np.sqrt(np.bincount(counts.texts, rows * rows))[counts.texts]
    chosen = _choose(_scores(method, counts, idf, rows), counts, rows, count) or [0]
    return _join(pieces, sorted(chosen))


@cache
def _analyser() -> Analyser:
    return Analyser(TextOptions(stopwords="builtin"), stem=True)


def _count_words(pieces: list[str]) -> Counts:
    ids, owners = [], []
    for chunk in chunk_texts(pieces):
        terms = _analyser().terms(pieces[chunk])
        ids.append(terms.ids)
        owners.append(terms.texts + chunk.start)
    return Counts.of(np.concatenate(ids), np.concatenate(owners), len(pieces))


def _scores(method: Method, counts: Counts, idf: Doubles, rows: Doubles) -> Doubles:
    """Above 0 for every sentence that has a word."""
    sizes = np.bincount(counts.texts, counts.counts, counts.size)
    places = np.arange(1.0, counts.size + 1)
    weights = (np.bincount(counts.terms, counts.counts) * idf)[counts.terms]
    if method == "first":
        return np.asarray((sizes > 0) / places)
    if method == "mean":
        return np.bincount(counts.texts, weights * counts.counts, counts.size) / np.maximum(sizes, 1)
    likeness = np.bincount(counts.texts, rows * weights, counts.size)
    return np.asarray(likeness / places**_LATENESS / np.maximum(sizes, _SHORT) ** _BREVITY)


def _choose(scores: Doubles, counts: Counts, rows: Doubles, count: int) -> list[int]:
    """The best sentence, then the best that is not a near-repeat of it, and so on."""
    from scipy.sparse import csc_array

    bounds = np.searchsorted(counts.terms, np.arange(len(counts.ids) + 1))
    by_term = csc_array((rows, counts.texts, bounds), shape=(counts.size, len(counts.ids)))
    by_sentence = by_term.tocsr()
    chosen: list[int] = []
    while len(chosen) < count and scores[best := int(scores.argmax())] > 0:
        chosen.append(best)
        entries = slice(by_sentence.indptr[best], by_sentence.indptr[best + 1])
        cosines: NDArray[np.float64] = by_term[:, by_sentence.indices[entries]] @ by_sentence.data[entries]
        scores[cosines >= _REPEAT] = 0
    return chosen


def _join(pieces: list[str], chosen: list[int]) -> str:
    """Each sentence keeps the space that followed it; one that had none gets some before a Latin word."""
    parts = [pieces[chosen[0]]]
    for previous, place in pairwise(chosen):
        if place > previous + 1 and not parts[-1][-1].isspace() and pieces[place][0].isascii():
            parts.append(" " * parts[-1][-1].isascii())
        parts.append(pieces[place])
    return "".join(parts).strip()
