"""TF-IDF's weighting schemes."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from textkin.runtime.network import Doubles
from textkin.text.counts import Whole
from textkin.text.folding import Offsets

Tf = Literal["log", "raw", "relative", "log1p", "augmented", "boolean", "log-average"]
Idf = Literal["smooth", "none", "plain", "plus-one", "shifted", "probabilistic", "length-normalised"]


def _largest(n: Doubles, texts: Whole) -> Doubles:
    most = np.zeros(texts.max(initial=0) + 1)
    np.maximum.at(most, texts, n)
    return most[texts]


_TF: dict[Tf, Callable[[Doubles, Whole], Doubles]] = {
    "raw": lambda n, texts: n,
    "relative": lambda n, texts: n / np.bincount(texts, n)[texts],
    "log1p": lambda n, texts: np.log1p(n),
    "log": lambda n, texts: 1 + np.log(n),
    "augmented": lambda n, texts: 0.5 + 0.5 * n / _largest(n, texts),
    "boolean": lambda n, texts: np.ones_like(n),
    "log-average": lambda n, texts: (
        (1 + np.log(n)) / (1 + np.log(np.bincount(texts, n)[texts] / np.bincount(texts)[texts]))
    ),
}
_IDF: dict[Idf, Callable[[Doubles, float], Doubles]] = {
    "none": lambda df, n: np.ones_like(df),
    "plain": lambda df, n: np.log(n / df),
    "plus-one": lambda df, n: np.log(n / (df + 1)),
    "shifted": lambda df, n: 1 + np.log(n / (df + 1)),
    "smooth": lambda df, n: 1 + np.log((n + 1) / (df + 1)),
    "probabilistic": lambda df, n: np.log(np.maximum((n - df) / df, 1)),
    "length-normalised": lambda df, n: df / (df @ df + 1),
}


def term_weights(scheme: Tf, counts: Whole, texts: Whole) -> Doubles:
    """For each entry of a count matrix, given the text that it belongs to."""
    return _TF[scheme](counts.astype(np.float64), texts)


def idf_weights(scheme: Idf, doc_freqs: Doubles, size: float) -> Doubles:
    """The idf of every term of a corpus of `size` texts, given how many hold each."""
    return _IDF[scheme](np.maximum(doc_freqs, 1), max(size, 1))


def top_entries(weights: Doubles, texts: Whole, count: int) -> Offsets:
    """Each text's `count` heaviest entries. Of equal ones, the earlier are taken."""
    order = np.lexsort((-weights, texts))
    ordered = texts[order]
    return order[np.arange(len(order)) - ordered.searchsorted(ordered) < count]
