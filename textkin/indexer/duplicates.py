"""Groups of near-duplicates in a collection."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.indexer.backend import Row
from textkin.indexer.columns import Mask
from textkin.runtime.network import Floats
from textkin.text.analyser import Analyser

Rows = NDArray[np.int64]

_AXES = 96


@dataclass(frozen=True)
class Duplicate:
    id: str
    text: str
    cosine: float
    """To the first record of its group."""


def duplicate_groups(
    keys: Rows,
    units: Floats,
    by_keys: Callable[[list[int]], Mapping[int, Row]],
    threshold: float,
    overlap: float,
) -> list[list[Duplicate]]:
    """Largest first. Every member is near its group's oldest record, so groups do not chain.

    The records come oldest first. `units` is the sum of each one's vectors, and is scaled in place.
    """
    units /= np.linalg.norm(units, axis=1, keepdims=True).clip(1e-30)
    analyser, groups = Analyser(units="characters", stem=True), []
    terms: dict[int, frozenset[str]] = {}

    def share_wording(leader: int, members: Rows) -> Mask:
        # A model can give unrelated texts nearly one vector: the default does, for headlines full of names.
        first, *others = wanted = keys[[leader, *members]].tolist()
        rows = by_keys([key for key in wanted if key not in terms])
        terms.update(
            zip(rows, map(frozenset, analyser.sentences([row.text for row in rows.values()])), strict=True)
        )
        own = terms[first]
        return np.array(
            [2 * len(own & terms[key]) >= overlap * (len(own) + len(terms[key])) for key in others]
        )

    for leader, members, cosines in _close_groups(units, threshold, share_wording):
        order = np.lexsort((members, -cosines))
        group = keys[[leader, *members[order]]].tolist()
        rows, figures = by_keys(group), [1.0, *cosines[order].clip(max=1).tolist()]
        groups.append(
            [
                Duplicate(rows[key].id, rows[key].text, cosine)
                for key, cosine in zip(group, figures, strict=True)
            ]
        )
    return sorted(groups, key=len, reverse=True)


def _close_groups(
    units: Floats, threshold: float, accepts: Callable[[int, Rows], Mask]
) -> Iterator[tuple[int, Rows, Floats]]:
    """Groups unit vectors: a leader, the unclaimed rows near it that it accepts, and their cosines.

    A row is compared only with those in the few clusters nearest to it, and first along the strongest axes
    alone. That is quicker and loses nothing, since leaving out axes never lengthens a distance.
    """
    import faiss

    sample = units[:: len(units) // 10_000 + 1]
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:_AXES]
    points, lists = units @ axes.T, max(1, min(3 * int(math.sqrt(len(units))), len(units) // 200))
    index: Any = faiss.index_factory(len(axes), f"IVF{lists},Flat")
    index.cp.niter, index.cp.min_points_per_centroid, index.cp.max_points_per_centroid, index.nprobe = (
        5,
        1,
        64,
        6,
    )
    index.train(points)
    index.add(points)
    free = np.asarray(units.any(axis=1))
    for start in range(0, len(units), 256):
        leaders = start + np.flatnonzero(free[start : start + 256])
        bounds, _, rows = index.range_search(points[leaders], 2 - 2 * threshold + 1e-4)
        for leader, first, last in zip(
            leaders.tolist(), bounds[:-1].tolist(), bounds[1:].tolist(), strict=True
        ):
            was_free, free[leader] = free[leader], False
            if was_free and last - first > 1:
                near = rows[first:last][free[rows[first:last]]]
                cosines = units[near] @ units[leader]
                kept = np.flatnonzero(cosines >= threshold - 1e-6)
                kept = kept[accepts(leader, near[kept])] if len(kept) else kept
                free[near[kept]] = False
                if len(kept):
                    yield leader, near[kept], cosines[kept]
