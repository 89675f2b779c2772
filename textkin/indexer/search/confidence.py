"""The chance that a hit is what a text query wanted: a logistic regression on a few of its figures."""

import json
import math
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from textkin.embeddings import bert, sbert
from textkin.embeddings.spec import Spec
from textkin.indexer.search.bm25 import Weights, record_analyser
from textkin.runtime.network import Doubles
from textkin.text.counts import find

SURE = 0.5
"""Below this, a hit is more likely wrong than right."""
COEFFICIENTS = Path(__file__).with_name("confidence.json")

_DEFAULT_MODELS = (None, sbert.DEFAULT_MODEL, bert.DEFAULT_MODEL)
_KEYWORD_SHARE = 0.2
_DOUBT_A_PASSAGE = 0.2
"""For each passage that holds the query's identifier."""
_FEWEST_RIVALS = 20
"""Among fewer, a lead is easily had, and counts for less."""


def features(
    meaning: Doubles,
    keywords: Doubles,
    hits: int,
    background: float,
    length: float,
    adapted: bool,
    size: float,
) -> Doubles:
    """A row for each hit, from its cosine and its share of a perfect BM25 score; from the query's mean
    cosine over the collection; from the mean number of terms in a passage; and from the number of passages.

    The first hit's rival may follow the `hits`.
    """
    meaning = (meaning - background) / max(1 - background, 0.05)
    strength = meaning + _KEYWORD_SHARE * keywords
    # A hit that is alone leads an average passage.
    rivals = np.full(len(strength), strength[hits:].max(initial=0.0))
    rivals[1:] = max(strength[0], 0)
    lead, rows = strength - rivals, np.empty((len(strength), 8))
    rows[:, 0], rows[:, 1], rows[:, 3] = meaning, np.minimum(keywords, 1), np.minimum(lead, 0)
    rows[:, 2] = np.minimum(lead - rows[:, 3], 0.3) * min(size / _FEWEST_RIVALS, 1)
    rows[:, 4:] = background, math.log1p(min(length, 500)), adapted, 1
    return rows[:hits]


def confidences(model: str, rows: Doubles) -> Doubles:
    return np.asarray(1 / (1 + np.exp(-np.maximum(np.vecdot(rows, _coefficients()[model]), -30))))


def by_identifier(weights: Weights, passage: str) -> float:
    """The least confidence in a first hit. A code says little to an encoder, so the regression misses it."""
    holds_one = find(weights.identifiers, record_analyser().terms([passage]).ids)[1].any()
    return 1 - _DOUBT_A_PASSAGE * weights.doc_freq if holds_one else 0.0


@lru_cache(maxsize=256)
def model_name(spec: str | None, *, vector: bool, terms: bool) -> str:
    """Each built-in encoder has coefficients of its own, for searches with keywords and without."""
    parsed = Spec.parse(spec or "other")
    is_usual = parsed.name.startswith("granite") or parsed.model in _DEFAULT_MODELS
    name = parsed.name if is_usual and "whiten" not in parsed.options else "other"
    kind = "+keywords" * terms
    return "keywords" if not vector else name + kind if name + kind in _coefficients() else f"other{kind}"


@cache
def _coefficients() -> dict[str, Doubles]:
    return {name: np.array(row) for name, row in json.loads(COEFFICIENTS.read_bytes()).items()}
