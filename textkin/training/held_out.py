"""Setting pairs aside to judge training by, so that no pair is both learnt and judged."""

import re
import unicodedata

import numpy as np
import xxhash
from numpy.typing import NDArray

from textkin.evaluation.pairs import Pairs

_MARKS = re.compile(r"\W+")


def split_pairs(pairs: Pairs, share: float) -> tuple[Pairs, Pairs]:
    """The pairs to train on, and about `share` of them held out.

    A pair's texts alone decide its side, so its repeats go with it and adding pairs moves none.
    """
    held = _identities(pairs) / 2.0**64 < share
    return _chosen(pairs, ~held), _chosen(pairs, held)


def without(pairs: Pairs, others: Pairs) -> Pairs:
    return _chosen(pairs, ~np.isin(_identities(pairs), _identities(others)))


def bare(text: str) -> str:
    """Equal for texts that differ only in case, width, spacing or punctuation."""
    return _MARKS.sub("", unicodedata.normalize("NFKC", text).casefold()) or text.strip()


def _identities(pairs: Pairs) -> NDArray[np.uint64]:
    """Equal for pairs of the same bare texts, in either order."""
    joined = ("\0".join(sorted(map(bare, pair))) for pair in zip(pairs.first, pairs.second, strict=True))
    return np.array([xxhash.xxh3_64_intdigest(each.encode()) for each in joined], np.uint64)


def _chosen(pairs: Pairs, mask: NDArray[np.bool_]) -> Pairs:
    places = np.flatnonzero(mask).tolist()
    first, second = ([side[place] for place in places] for side in (pairs.first, pairs.second))
    return Pairs(first, second, None if pairs.labels is None else pairs.labels[mask])
