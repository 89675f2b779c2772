"""The best of many scores, where one record may give only so many passages."""

import numpy as np
from numpy.typing import NDArray

from textkin.text.folding import Flags, Offsets

type Scores = NDArray[np.floating]

_RIVALS = 4
"""The best passage, its two neighbours and one more, which tells how far the best one leads."""


def top_k(scores: Scores, k: int, slack: float | Scores = 0.0) -> Offsets:
    """The places that may be among the `k` highest, if each score may be off by `slack`."""
    if len(scores) <= k:
        return np.arange(len(scores))
    return (scores + slack >= _kth(scores - slack, k)).nonzero()[0]


def top_passages(
    scores: Scores, owners: Offsets | None, k: int, cap: int, slack: float | Scores = 0.0
) -> Offsets:
    """Likewise, if at most `cap` may have one owner; and the best few, whatever their owners.

    `owners` ascend, and are None if all differ.
    """
    if owners is None or cap >= k >= _RIVALS or len(firsts := run_starts(owners)) == len(scores):
        return top_k(scores, k, slack)
    least, most = scores - slack, scores + slack
    places = np.flatnonzero(most >= floor_of(np.maximum.reduceat(least, firsts), k))
    least, most, owners = least[places], most[places], owners[places]
    firsts = run_starts(owners)
    if cap == 1:
        counted = floors = np.maximum.reduceat(least, firsts)
    else:
        counted = least[is_counted := within_cap(least, owners, cap)]
        floors = np.minimum.reduceat(np.where(is_counted, least, np.inf), firsts)
    floors = np.maximum(floors, _kth(counted.copy(), k)).repeat(np.diff(firsts, append=len(owners)))
    return places[most >= np.minimum(floors, _kth(least, _RIVALS))]


def floor_of(bests: Scores, k: int) -> float:
    """What `top_passages` keeps nothing under, from each record's best score. It reorders those."""
    return _kth(bests, max(k, _RIVALS))


def within_cap(scores: Scores, owners: Offsets, cap: int) -> Flags:
    """Which are among their owner's `cap` highest. Of equals, the earlier are."""
    order = np.lexsort((-scores, owners))
    ordered, kept = owners[order], np.ones(len(order), np.bool_)
    kept[order[cap:]] = ordered[cap:] != ordered[: max(len(order) - cap, 0)]
    return kept


def count_hits(owners: Offsets, cap: int) -> int:
    """How many hits passages with these ascending owners can give."""
    return len(owners) - int(np.count_nonzero(owners[cap:] == owners[: max(len(owners) - cap, 0)]))


def run_starts(values: Offsets) -> Offsets:
    """Where each run of equal values starts."""
    is_new = np.empty(len(values), np.bool_)
    is_new[:1], is_new[1:] = True, values[1:] != values[:-1]
    return is_new.nonzero()[0]


def distinct(values: Offsets) -> Offsets:
    """As `np.unique`, which hashes and is several times as slow on a few hundred."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def ranges_of(bounds: Offsets, chosen: Offsets) -> tuple[Offsets, Offsets]:
    """The numbers from `bounds[n]` up to `bounds[n + 1]` for each chosen `n`, and where its first stands."""
    counts = bounds[chosen + 1] - bounds[chosen]
    firsts = counts.cumsum() - counts
    return np.arange(counts.sum()) + (bounds[chosen] - firsts).repeat(counts), firsts


def _kth(scores: Scores, k: int) -> float:
    """The `k`th highest, or minus infinity. It reorders the scores."""
    if len(scores) < k:
        return -np.inf
    scores.partition(len(scores) - k)
    return float(scores[len(scores) - k])
