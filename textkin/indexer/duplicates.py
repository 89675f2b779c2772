"""Groups of near-duplicates, in a collection or in any list of texts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Encoder, Matrix
from textkin.indexer.backend import Transaction
from textkin.indexer.neighbours import as_dense, known_rows, members, products, unit_rows
from textkin.indexer.records import Row, stacked
from textkin.indexer.search.entries import units
from textkin.progress import Advance
from textkin.runtime.batching import chunk_texts
from textkin.runtime.devices import cores
from textkin.runtime.network import Floats
from textkin.text.analyser import Analyser
from textkin.text.checks import check_number
from textkin.text.codes import codes
from textkin.text.contrasts import contrast
from textkin.text.folding import Flags, Offsets

_AXES = 96
_SKETCH = 192
_BLOCK = 256
_MOST_EXACT = 4000
_CHOICES, _COMPARED = 4, 16
"""How many groups a repeat chooses from, and by how many texts of each."""

Search = Callable[[Offsets], list[Offsets]]
"""For each of some rows, those that may be near it, itself included."""


@dataclass(frozen=True)
class Duplicate:
    id: str
    text: str
    cosine: float
    """To the first record of its group."""


@dataclass(frozen=True)
class Likeness:
    """What makes a text a duplicate of another."""

    min_cosine: float
    min_overlap: float
    ignore_numbers: bool

    def __post_init__(self) -> None:
        check_number(self.min_cosine, "min_cosine", 0, 1)
        check_number(self.min_overlap, "min_overlap", 0, 1)


def stored_vectors(transaction: Transaction) -> tuple[list[Row], Floats | None]:
    """The rows, oldest first, and a unit vector for the whole of each. tfidf stores no vectors."""
    dim, rows = transaction.meta.dim, list[Row]()
    means = [np.empty((0, dim), np.float32)]
    for block in transaction.blocks(oldest_first=True):
        rows += [Row(*row[:4]) for row in block]
        if dim:
            vectors, firsts = stacked(block, dim)
            means.append(units(np.add.reduceat(vectors, firsts) if len(vectors) > len(block) else vectors))
    return rows, np.concatenate(means) if dim else None


def stored_duplicates(
    transaction: Transaction, encoder: Encoder | None, likeness: Likeness
) -> list[list[Duplicate]]:
    """`encoder` is needed only where no vectors are stored."""
    rows, stored = stored_vectors(transaction)
    if not rows:
        return []
    texts, vectors = [row.text for row in rows], stored
    if stored is None:
        assert encoder
        vectors = unit_rows(encoder.fit(texts).encode(texts))
    return [
        [Duplicate(rows[place].id, texts[place], cosine) for place, cosine in group]
        for group in duplicate_groups(texts, vectors, likeness)
    ]


def duplicate_groups(
    texts: Sequence[str], vectors: Matrix, likeness: Likeness, advance: Advance = lambda count: None
) -> list[list[tuple[int, float]]]:
    """Largest first: each member's place, and its cosine to the first, which is the earliest.

    Every member is near the first, so groups do not chain. `vectors` have length 1.
    """
    free, terms = known_rows(vectors), _Terms(texts)
    choices: dict[int, dict[int, float]] = {}  # For each repeat, the first texts that it is near.
    unknown: dict[str, int] = {}
    for place in np.flatnonzero(~free).tolist():  # Such a text has no cosine, and can only be copied.
        if texts[place] and (first := unknown.setdefault(texts[place], place)) != place:
            choices[place] = {first: 1.0}
    for leaders, nearby in _candidates(texts, vectors, likeness, free, advance):
        if likeness.min_overlap:
            terms.read(np.unique(np.concatenate([leaders, *nearby])).tolist())
        for leader, near in zip(leaders, nearby, strict=True):
            if not free[leader] or not len(near := near[near > leader]):
                continue
            cosines = products(vectors[near], vectors[leader : leader + 1])[:, 0].clip(max=1)
            is_close = cosines >= likeness.min_cosine - 1e-6
            for place, cosine in zip(near[is_close].tolist(), cosines[is_close].tolist(), strict=True):
                # A model can give unrelated texts nearly one vector: sbert does, for headlines full of names.
                if len(choices.get(place, ())) < _CHOICES and terms.overlap(
                    leader, place, likeness.min_overlap
                ):
                    choices.setdefault(place, {})[leader], free[place] = cosine, False
    groups = [
        [
            (first, 1.0),
            *sorted(((at, choices[at][first]) for at in rest), key=lambda each: (-each[1], each[0])),
        ]
        for first, *rest in _assigned(choices, vectors)
        if rest
    ]
    return sorted(groups, key=lambda group: (-len(group), group[0][0]))


def _assigned(choices: dict[int, dict[int, float]], vectors: Matrix) -> list[list[int]]:
    """A repeat that could join several groups joins the one with the text most like it."""
    groups = {first: [first] for firsts in choices.values() for first in firsts}
    for place, firsts in sorted(choices.items(), key=lambda each: (len(each[1]), each[0])):
        best = 0
        owners = [first for first in firsts for _ in groups[first][:_COMPARED]]
        if len(firsts) > 1:
            others = [each for first in firsts for each in groups[first][:_COMPARED]]
            best = int(products(vectors[others], vectors[place : place + 1]).argmax())
        groups[owners[best]].append(place)
    return list(groups.values())


class _Terms:
    """The texts' stems and Chinese characters, read only for those that have a close neighbour."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts, self._analyser = texts, Analyser(units="characters", stem=True)
        self._read: dict[int, frozenset[int]] = {}

    def read(self, places: list[int]) -> None:
        new = [place for place in places if place not in self._read]
        texts = [self._texts[place] for place in new]
        for chunk in chunk_texts(texts):
            terms = self._analyser.terms(texts[chunk])
            for place, own in zip(new[chunk], members(terms.texts, len(new[chunk])), strict=True):
                self._read[place] = frozenset(terms.ids[own].tolist())

    def overlap(self, first: int, second: int, least: float) -> bool:
        """Whether Dice's coefficient is at least that, and the few words that differ are no contrast."""
        if not least:
            return True
        own, other = self._read[first], self._read[second]
        is_enough = 2 * len(own & other) >= least * (len(own) + len(other))
        return is_enough and not contrast(self._texts[first], self._texts[second])


def _candidates(
    texts: Sequence[str], vectors: Matrix, likeness: Likeness, free: Flags, advance: Advance
) -> Iterator[tuple[list[int], list[Offsets]]]:
    """In blocks, the rows that are still `free` and may have duplicates, and the rows near each.

    Only texts with the same numbers are compared, so that a form filled in many times costs nothing.
    """
    parts: dict[tuple[str, ...], list[int]] = {}
    for place, text in enumerate(texts):
        parts.setdefault(() if likeness.ignore_numbers else codes(text), []).append(place)
    advance(sum(len(part) == 1 for part in parts.values()))
    for places in (np.array(part) for part in parts.values() if len(part) > 1):
        search = (_scan if len(places) <= _MOST_EXACT else _index)(vectors[places], likeness.min_cosine)
        for start in range(0, len(places), _BLOCK):
            rows = start + np.flatnonzero(free[block := places[start : start + _BLOCK]])
            found = {
                row: near for row, near in zip(rows.tolist(), search(rows), strict=True) if len(near) > 1
            }
            if found:
                yield places[[*found]].tolist(), [places[near] for near in found.values()]
            advance(len(block))


def _scan(vectors: Matrix, threshold: float) -> Search:
    return lambda rows: [*map(np.flatnonzero, products(vectors[rows], vectors) >= threshold - 1e-5)]


def _index(vectors: Matrix, threshold: float) -> Search:
    """A row is compared only with those in the few clusters nearest to it, and first along the strongest axes
    alone. That is quicker and loses nothing, since leaving out axes never lengthens a distance.
    """
    import faiss

    faiss.omp_set_num_threads(cores())
    size, radius = vectors.shape[0], 2 - 2 * threshold + 1e-4
    if isinstance(vectors, np.ndarray):
        sample = vectors[:: size // 10_000 + 1]
        sample = sample - sample.mean(axis=0)
        points = vectors @ np.linalg.eigh(sample.T @ sample)[1][:, -_AXES:]
    else:  # A random projection may lengthen a distance.
        points, radius = as_dense(vectors, _SKETCH), radius * 1.35
    # Many copies of one text would give many equal clusters, of which a search might probe the wrong ones.
    count = min(3 * int(math.sqrt(size)), size // 200)
    drawn = points[np.random.default_rng(0).permutation(size)[: 64 * count]]
    distinct = drawn[[*{row.tobytes(): at for at, row in enumerate(drawn.round(2) + 0.0)}.values()]]
    index: Any = faiss.index_factory(points.shape[1], f"IVF{min(count, len(distinct))},Flat")
    index.cp.niter, index.nprobe = 5, 6
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
    index.train(distinct)
    index.add(points)

    def search(rows: Offsets) -> list[Offsets]:
        bounds, _, found = index.range_search(points[rows], radius)
        return np.split(found, bounds[1:].astype(np.int64))[:-1]

    return search
