"""Groups of near-duplicates in a collection."""

from dataclasses import dataclass

import numpy as np

from textkin.errors import InputError
from textkin.indexer.columns import Mask
from textkin.indexer.database import Table
from textkin.indexer.segment import Rows
from textkin.indexer.view import View
from textkin.text.analyser import Analyser


@dataclass(frozen=True)
class Duplicate:
    id: str
    text: str
    cosine: float
    """To the first record of its group."""


def duplicate_groups(table: Table, view: View, threshold: float, overlap: float) -> list[list[Duplicate]]:
    """Largest first. Every member is near its group's oldest record, so groups do not chain."""
    if not table.head.dim:
        raise InputError(
            "Duplicates are found by dense vectors, which tfidf has not. Use sbert or word2vec.",
            param="encoder",
        )
    for name, value in (("min_cosine", threshold), ("min_overlap", overlap)):
        if not (isinstance(value, int | float) and 0 <= value <= 1):
            raise InputError(f"{name} is {value!r}. Give a number from 0 to 1.", param=name)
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
    analyser, groups = Analyser(units="characters", stem=True), []
    terms: dict[int, frozenset[str]] = {}

    def share_wording(leader: int, members: Rows) -> Mask:
        # A model can give unrelated texts nearly one vector: the default does, for headlines full of names.
        first, *others = wanted = keys[[leader, *members]].tolist()
        rows = table.by_keys([key for key in wanted if key not in terms])
        terms.update(
            zip(rows, map(frozenset, analyser.sentences([row.text for row in rows.values()])), strict=True)
        )
        own = terms[first]
        return np.array(
            [2 * len(own & terms[key]) >= overlap * (len(own) + len(terms[key])) for key in others]
        )

    for leader, members, cosines in close_groups(units, threshold, share_wording):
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
