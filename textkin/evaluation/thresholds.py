"""The cosine from which a pair counts as a match."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textkin.runtime.network import Doubles

_FOLDS = 5
_MATCH_LEVEL = 0.7
"""How far up a scale of grades its matches begin: at 4 of 0 to 5, which STS calls mostly equivalent."""


@dataclass(frozen=True)
class Threshold:
    min_cosine: float
    """Gives the best F1 on all the pairs."""
    precision: float
    recall: float
    f1: float
    """These three judge each fifth of the pairs by a threshold chosen on the rest."""
    match_grade: float
    """The label from which a pair was counted as a match."""


def usual_match_grade(labels: Doubles) -> float:
    """The lowest label near the top of the scale, or the second highest if that has only one pair."""
    top = labels[labels >= labels.min() + _MATCH_LEVEL * np.ptp(labels) - 1e-9]
    second = float(np.sort(labels)[-2])
    return float(top.min()) if len(top) > 1 or second == labels.min() else second


def choose_threshold(cosines: Doubles, labels: Doubles, match_grade: float = 1) -> Threshold | None:
    """None without two pairs of each kind, as nothing could then be held out."""
    yes = labels >= match_grade
    count = min(_FOLDS, int(yes.sum()), int((~yes).sum()))
    if count < 2:
        return None
    folds, accepted = np.empty(len(yes), np.int64), np.empty(len(yes), np.bool_)
    folds[np.lexsort((np.random.default_rng(0).random(len(yes)), yes))] = np.arange(len(yes)) % count
    for fold in range(count):
        held = folds == fold
        accepted[held] = cosines[held] >= _best_cut(cosines[~held], yes[~held])
    right, given, wanted = int((accepted & yes).sum()), int(accepted.sum()), int(yes.sum())
    return Threshold(
        _best_cut(cosines, yes),
        right / max(given, 1),
        right / wanted,
        2 * right / (given + wanted),
        match_grade,
    )


def _best_cut(cosines: Doubles, yes: NDArray[np.bool_]) -> float:
    values, places = np.unique(cosines, return_inverse=True)
    given, right = (np.bincount(places, weights)[::-1].cumsum()[::-1] for weights in (None, yes))
    best = int((right / (given + yes.sum())).argmax())
    lowest = float(values[best])
    if not best:
        return math.floor(lowest * 1000) / 1000
    # Midway to the next cosine below, in as few digits as leave every pair on its side.
    below = float(values[best - 1])
    roundings = (round((below + lowest) / 2, digits) for digits in range(3, 17))
    return next((cut for cut in roundings if below < cut < lowest), lowest)
