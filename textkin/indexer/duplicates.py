"""Groups of near-duplicates in a collection."""

from dataclasses import dataclass

import numpy as np

from textkin.errors import InputError
from textkin.indexer.database import Table
from textkin.indexer.view import View


@dataclass(frozen=True)
class Duplicate:
    id: str
    text: str
    cosine: float
    """To the first record of its group."""


def duplicate_groups(table: Table, view: View, threshold: float) -> list[list[Duplicate]]:
    """Largest first. Every member is near its group's oldest record, so groups do not chain."""
    if not table.head.dim:
        raise InputError(
            "Duplicates are found by dense vectors, which tfidf has not. Use sbert or word2vec.",
            param="encoder",
        )
    if not (isinstance(threshold, int | float) and 0 < threshold <= 1):
        raise InputError(
            f"min_cosine is {threshold}. Give a number above 0 and at most 1.", param="min_cosine"
        )
    if table.head.records < 2:
        return []
    from textkin.indexer.quantised import close_groups

    lives = [
        (live.segment, slice(None) if live.alive is None else live.alive) for live in view.lives if live.count
    ]
    keys = np.concatenate([segment.keys[alive] for segment, alive in lives])
    units = np.concatenate(
        [np.add.reduceat(segment.vectors(), segment.bounds[:-1])[alive] for segment, alive in lives]
    )
    units /= np.linalg.norm(units, axis=1, keepdims=True).clip(1e-30)
    groups = []
    for leader, members, cosines in close_groups(units, threshold):
        order = np.lexsort((members, -cosines))
        group = keys[[leader, *members[order]]].tolist()
        rows, figures = table.by_keys(group), [1.0, *cosines[order].clip(max=1).tolist()]
        groups.append(
            [
                Duplicate(rows[key].id, rows[key].text, cosine)
                for key, cosine in zip(group, figures, strict=True)
            ]
        )
    return sorted(groups, key=len, reverse=True)
