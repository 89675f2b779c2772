"""Finding a corpus's Chinese words without a dictionary: a word holds together, and keeps varied company."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textkin.errors import InputError, Option
from textkin.runtime.batching import chunk_texts
from textkin.runtime.network import Doubles
from textkin.text.checks import check_count, check_texts
from textkin.text.folding import DIGIT, HAN, LETTER, Points, fold, to_points, to_text

MAX_CHARACTERS = 100_000_000
MAX_LENGTH = 12

Ints = NDArray[np.int32]

_BOUNDARY = 0
_FIRST_HAN = ord("〇")
_POINT_BITS = 21


@dataclass(frozen=True)
class NewWord:
    word: str
    count: int
    cohesion: float
    """Pointwise mutual information across its weakest join, in nats."""
    left_entropy: float
    right_entropy: float
    score: float


def new_words(
    texts: Iterable[str],
    k: int = 100,
    *,
    min_count: int = 5,
    max_length: int = 6,
    min_cohesion: float = 1.5,
    min_entropy: float = 1.0,
    unknown_only: bool = False,
) -> list[NewWord]:
    """The `k` best words of 2 to `max_length` Chinese characters; `unknown_only` skips jieba's own.

    A word must occur `min_count` times. `min_cohesion` is the least pointwise mutual information across its
    weakest join, in nats, and `min_entropy` the least entropy of the characters on either side of it.
    """
    k, min_count = check_count(k, "k"), check_count(min_count, "min_count", 2)
    max_length = check_count(max_length, "max_length", 2, MAX_LENGTH)
    for name, figure in (("min_cohesion", min_cohesion), ("min_entropy", min_entropy)):
        if not isinstance(figure, int | float):
            raise InputError(t"{Option(name)} is {figure!r}. Give a number.", param=name)
    points, written = _characters(check_texts(texts))
    places = np.flatnonzero(points >= _FIRST_HAN).astype(np.int32)
    total, grams = len(places), np.zeros(len(places), np.int64)
    counts_at: list[Ints] = []  # For each length, how common the gram that starts at each place is.
    found = []
    for length in range(1, max_length + 1):
        _, grams, counts = np.unique(
            grams << _POINT_BITS | points[places + length - 1], return_inverse=True, return_counts=True
        )
        # A rare gram has no common extension, so each round looks at fewer places.
        common = (counts >= min_count)[grams] & (points[places + length - 1] >= _FIRST_HAN)
        places, grams = places[common], grams[common]
        counts_at.append(np.zeros(len(points), np.int32))
        counts_at[-1][places] = counts[grams]
        if length > 1 and len(places):
            examples = np.full(len(counts), -1)
            examples[grams] = places
            kept = np.flatnonzero(examples >= 0)
            starts, count = examples[kept], counts[kept].astype(np.float64)
            chance = np.max(
                [
                    counts_at[cut - 1][starts] * 1.0 * counts_at[length - cut - 1][starts + cut]
                    for cut in range(1, length)
                ],
                axis=0,
            )
            sides = (_entropy(grams, points[places + step], counts)[kept] for step in (-1, length))
            found.append([starts, np.full(len(kept), length), count, np.log(total * count / chance), *sides])
    if not found:
        return []
    table = np.concatenate(found, axis=1)
    table = table[:, (table[3] >= min_cohesion) & (table[4:].min(axis=0) >= min_entropy)]
    # Cohesion is taken as a share of the most that a word so common could have, or rare words would lead.
    scores = np.log(table[2]) * table[3] / np.log(total / table[2]) * table[4:].min(axis=0)
    words = []
    for place in np.argsort(-scores, kind="stable").tolist():
        start, length, occurrences, cohesion, left, right = table[:, place].tolist()
        span = slice(int(start), int(start + length))
        if not (unknown_only and _is_known(to_text(points[span]))):
            words.append(
                NewWord(to_text(written[span]), int(occurrences), cohesion, left, right, float(scores[place]))
            )
            if len(words) == k:
                break
    return words


def _is_known(word: str) -> bool:
    import rjieba

    return word in rjieba.cut_all(word)


def _characters(texts: list[str]) -> tuple[Points, Points]:
    """Folded, and as written. Digits and letters stand as their kind, and all else as a boundary."""
    if (size := sum(map(len, texts))) > MAX_CHARACTERS:
        raise InputError(
            t"The texts have {size:,} characters, and the limit is {MAX_CHARACTERS:,}. Give a sample.",
            param="texts",
        )
    edge = np.array([_BOUNDARY], np.uint32)
    points, written = [edge], [edge]
    for chunk in chunk_texts(texts):
        folded = fold(text := "\n".join([*texts[chunk], ""]))
        kinds = folded.kinds
        points.append(np.where(kinds == HAN, folded.points, kinds * ((kinds == LETTER) | (kinds == DIGIT))))
        written.append(to_points(text)[slice(None) if folded.origins is None else folded.origins])
    return np.concatenate(points), np.concatenate(written)


def _entropy(grams: NDArray[np.int64], neighbours: Points, counts: NDArray[np.int64]) -> Doubles:
    """Each boundary counts as a neighbour never seen before, or a word that opens texts would seem bound."""
    inside = neighbours != _BOUNDARY
    pairs, together = np.unique(grams[inside] << _POINT_BITS | neighbours[inside], return_counts=True)
    sameness = np.bincount(pairs >> _POINT_BITS, together * np.log(together), len(counts))
    return np.asarray(np.maximum(np.log(counts) - sameness / counts, 0))
