"""Groups of near-duplicates in a collection."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from textkin.errors import InputError
from textkin.indexer.backend import Transaction
from textkin.indexer.records import stacked
from textkin.runtime.devices import cores
from textkin.runtime.network import Floats
from textkin.text.analyser import Analyser
from textkin.text.folding import Flags, Offsets

_AXES = 96


@dataclass(frozen=True)
class Duplicate:
    id: str
    text: str
    cosine: float
    """To the first record of its group."""


def duplicate_groups(transaction: Transaction, threshold: float, overlap: float) -> list[list[Duplicate]]:
    """Largest first. Every member is near its group's oldest record, so groups do not chain."""
    if not (dim := transaction.meta.dim):
        raise InputError(
            "Duplicates are found by dense vectors, which tfidf has not. Use a dense encoder.",
            param="encoder",
        )
    records, sums = list[tuple[str, str]](), []
    for rows in transaction.blocks(oldest_first=True):
        records += [row[:2] for row in rows]
        vectors, firsts = stacked(rows, dim)
        sums.append(np.add.reduceat(vectors, firsts) if len(vectors) > len(rows) else vectors)
    if not records:
        return []
    units, analyser, groups = np.concatenate(sums), Analyser(units="characters", stem=True), []
    units /= np.linalg.norm(units, axis=1, keepdims=True).clip(1e-30)
    terms: dict[int, frozenset[str]] = {}

    def share_wording(leader: int, members: Offsets) -> Flags:
        # A model can give unrelated texts nearly one vector: sbert does, for headlines full of names.
        new = [each for each in (leader, *members.tolist()) if each not in terms]
        terms.update(
            zip(new, map(frozenset, analyser.sentences([records[each][1] for each in new])), strict=True)
        )
        own, others = terms[leader], [terms[each] for each in members.tolist()]
        return np.array([2 * len(own & other) >= overlap * (len(own) + len(other)) for other in others])

    for leader, members, cosines in _close_groups(units, threshold, share_wording):
        order = np.lexsort((members, -cosines))
        figures = zip([leader, *members[order]], [1.0, *cosines[order].clip(max=1).tolist()], strict=True)
        groups.append([Duplicate(*records[place], cosine) for place, cosine in figures])
    return sorted(groups, key=len, reverse=True)


def _close_groups(
    units: Floats, threshold: float, accepts: Callable[[int, Offsets], Flags]
) -> Iterator[tuple[int, Offsets, Floats]]:
    """Groups unit vectors: a leader, the unclaimed rows near it that it accepts, and their cosines.

    A row is compared only with those in the few clusters nearest to it, and first along the strongest axes
    alone. That is quicker and loses nothing, since leaving out axes never lengthens a distance.
    """
    import faiss

    faiss.omp_set_num_threads(cores())
    sample = units[:: len(units) // 10_000 + 1]
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:_AXES]
    points, lists = units @ axes.T, max(1, min(3 * int(math.sqrt(len(units))), len(units) // 200))
    index: Any = faiss.index_factory(len(axes), f"IVF{lists},Flat")
    index.cp.niter, index.nprobe = 5, 6
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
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
