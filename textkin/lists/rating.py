"""A search's confidence, for the candidates of many rows."""

from dataclasses import dataclass

import numpy as np

from textkin.indexer.search import confidence
from textkin.runtime.network import Doubles, Floats

_EQUAL_TEXTS_SHARE = 0.45
"""The share of a perfect BM25 score that a query gets from a text that equals it."""
_FEW_RECORDS = 10


@dataclass(frozen=True)
class Rater:
    spec: str | None
    size: int
    """How many wordings the candidates were chosen from."""
    terms: float
    """Their mean number of terms."""
    is_adapted: bool = False

    def rate(self, cosines: Floats, shared: Floats, means: Floats) -> Doubles:
        """From each row's candidates, best first: their cosines by meaning and by terms, and the row's mean
        cosine over all that it could have chosen."""
        count = cosines.shape[1]
        with_rival = [*range(count), 1][: count + (count > 1)]
        backgrounds = means * (self.size / (self.size + _FEW_RECORDS))
        rows = zip(
            cosines[:, with_rival],
            _EQUAL_TEXTS_SHARE * shared[:, with_rival],
            backgrounds.tolist(),
            strict=True,
        )
        features = [
            confidence.features(meaning, keywords, count, background, self.terms, self.is_adapted, self.size)
            for meaning, keywords, background in rows
        ]
        model = confidence.model_name(self.spec, vector=True, terms=True)
        return confidence.confidences(model, np.array(features).reshape(*cosines.shape, -1))
