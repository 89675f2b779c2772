"""Agreement between scores and labels, on the data and on bootstrap resamples of it.

A resample is a column of counts, one for each pair. Ranking it is then a running sum over an order that
is sorted once, where ranking the drawn values would sort again for every resample.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from textkin.runtime.network import Doubles

Interval = tuple[float, float]

MEASURES = ("spearman", "pearson", "auc")
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Ranked:
    values: Doubles
    order: np.ndarray
    starts: np.ndarray
    """Where each run of equal values starts in `order`."""
    runs: np.ndarray
    """Each value's run."""

    @staticmethod
    def of(values: ArrayLike) -> Ranked:
        numbers = np.asarray(values, np.float64)
        _, runs, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
        return Ranked(numbers, runs.argsort(kind="stable"), sizes.cumsum() - sizes, runs)

    def ranks(self, counts: Doubles) -> Doubles:
        """Each value's rank in each resample, ties sharing their mean, less the mean rank."""
        sizes = np.add.reduceat(counts[self.order], self.starts)
        ranks: Doubles = (sizes.cumsum(axis=0) - (sizes + len(self.values)) / 2)[self.runs]
        return ranks

    def places(self) -> tuple[Doubles, Doubles]:
        """The stretch, from 0 to 1, that each value's run takes up in the order."""
        edges = np.append(self.starts, len(self.values)) / len(self.values)
        return edges[self.runs], edges[self.runs + 1]


def agreement(scores: Sequence[Ranked], labels: Ranked, counts: Doubles | None = None) -> Doubles:
    """By scores, `MEASURES` and resample; without `counts`, the one resample is the data itself.

    Scores that do not vary agree with nothing: 0, or an AUC of a half. A resample whose labels do not vary
    gives NaN. AUC takes the highest label for yes.
    """
    size = len(labels.values)
    counts = np.ones((size, 1)) if counts is None else counts

    def centred(values: Doubles) -> Doubles:
        shifted = values - values[0]  # Equal values become exact zeros.
        return np.asarray(shifted[:, None] - shifted @ counts / size)

    def total(*factors: Doubles) -> Doubles:
        return np.asarray(np.einsum(",".join(["ij"] * len(factors)) + "->j", *factors))

    truths = labels.ranks(counts), centred(labels.values)
    weighted = [truth * counts for truth in truths]
    spreads = [total(truth, each) for truth, each in zip(truths, weighted, strict=True)]
    yes = counts * (labels.runs == len(labels.starts) - 1)[:, None]
    contests = yes.sum(axis=0) * (size - yes.sum(axis=0))
    found = np.empty((len(scores), len(MEASURES), counts.shape[1]))
    for figures, each in zip(found, scores, strict=True):
        ranks = each.ranks(counts)
        for place, given in enumerate((ranks, centred(each.values))):
            scale = np.sqrt(total(given, given, counts) * spreads[place])
            figures[place] = (total(given, weighted[place]) / scale.clip(1e-300)).clip(-1, 1)
        figures[2] = 0.5 + total(ranks, yes) / contests.clip(1)
    found[..., spreads[0] == 0] = np.nan
    return found


def resamples(size: int) -> Iterator[Doubles]:
    """Blocks of resamples, the same on every run: 1,000 in all, down to 200 for large data."""
    random, block = np.random.default_rng(0), max(1, _BLOCK_CELLS // size)
    wanted = min(1000, max(200, 20_000_000 // size))
    for done in range(0, wanted, block):
        width = min(block, wanted - done)
        cells = random.integers(size, size=(size, width)) * width + np.arange(width)
        yield np.bincount(cells.ravel(), minlength=size * width).reshape(size, width).astype(np.float64)


def interval(resampled: Doubles) -> Interval:
    """The middle 95%."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)
