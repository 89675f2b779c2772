"""What an FAQ entry means: one vector for all its wordings, in a space adapted to the collection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textkin.runtime.network import Doubles, Floats

_ANSWER_SHARE = 0.4
_SHRINKAGE = 5
_FEWEST_VARIANTS = 20
"""Fewer say too little about how wordings differ."""


def units(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors))[..., None].clip(1e-30), np.float32)


def entry_vector(wordings: Floats, answered: Floats) -> Floats:
    """`answered` is the vector of the question and its answer together, or empty."""
    mean = units(units(wordings).mean(axis=0))
    return units((1 - _ANSWER_SHARE) * mean + _ANSWER_SHARE * units(answered[0])) if len(answered) else mean


@dataclass(frozen=True)
class Space:
    """Where a collection's cosines are compared. It shrinks the directions in which wordings of one entry
    differ, which is whitening by the within-class covariance."""

    sample: Floats
    """Unit vectors that stand for the collection."""
    adapted_sample: Floats
    centre: Floats | None = None
    transform: Floats | None = None

    @staticmethod
    def fit(sample: Floats, entries: Sequence[Floats]) -> Space:
        """From the sample, and the wordings' vectors of the sampled entries that have variants."""
        if sum(len(each) - 1 for each in entries) < _FEWEST_VARIANTS:
            return Space(sample, sample)
        spread = np.concatenate([each - each.mean(axis=0) for each in map(units, entries)]).astype(np.float64)
        transform, centre = _whitening(spread).astype(np.float32), sample.mean(axis=0)
        return Space(sample, units((sample - centre) @ transform.T), centre, transform)

    def project(self, vectors: Floats) -> Floats:
        """Unit vectors; zero stays zero. Row by row, so that none depends on which others are there."""
        plain = units(vectors)
        if self.transform is None or self.centre is None:
            return plain
        return units(np.matvec(self.transform, plain - self.centre)) * plain.any(axis=-1, keepdims=True)


def _whitening(spread: Doubles) -> Doubles:
    """For the covariance of these rows, shrunk towards the identity."""
    count, dim = spread.shape
    ridge = _SHRINKAGE * np.vdot(spread, spread) / dim + 1e-12
    if 2 * count > dim:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(spread.T @ spread + ridge * np.eye(dim))))
    # Few rows span few directions, and only those need be found.
    variances, mixtures = np.linalg.eigh(spread @ spread.T)
    axes, roots = mixtures.T @ spread, np.sqrt(variances.clip(0) + ridge)
    shrunk = axes.T / (roots * (roots + np.sqrt(ridge))) @ axes
    return np.asarray((np.eye(dim) - shrunk) / np.sqrt(ridge))
