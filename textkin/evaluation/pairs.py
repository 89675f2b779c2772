"""Pairs of texts, with or without labels, and an encoder's scores for them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.embeddings.blend import BlendEncoder
from textkin.embeddings.encoder import Embedding, Encoder, Role
from textkin.embeddings.prompts import pair_roles
from textkin.embeddings.similarity import measure
from textkin.errors import InputError, Message
from textkin.files.labels import read_label
from textkin.files.pairs import PairFields, read_pairs
from textkin.files.source import Source
from textkin.progress import Advance
from textkin.runtime.network import Doubles
from textkin.text.checks import text_fault

Roles = tuple[Role, Role]

ALIKE: Roles = ("document", "document")
_BLOCK_PAIRS = 4096
_LARGEST_LABEL = 1e15


@dataclass(frozen=True)
class Pairs:
    first: list[str]
    second: list[str]
    labels: Doubles | None

    def __len__(self) -> int:
        return len(self.first)

    @property
    def is_binary(self) -> bool:
        """Whether the labels take two values, the higher of which then means yes."""
        return self.labels is not None and len(np.unique(self.labels)) == 2


@dataclass(frozen=True)
class PairScores:
    cosine: Doubles
    euclidean: Doubles
    known: NDArray[np.bool_]
    """False for a pair with a text in which the encoder knew nothing."""
    texts_per_second: float
    bytes_per_vector: float


def check_pairs(pairs: Pairs | Iterable[Sequence[Any]]) -> Pairs:
    if isinstance(pairs, Pairs):
        return pairs
    if isinstance(pairs, str | bytes | Mapping) or not isinstance(pairs, Iterable):
        raise InputError(
            "Expected a list of pairs. Write [(text, text)] or [(text, text, label)].", param="pairs"
        )
    return _checked(
        enumerate(pairs),
        lambda place, fault: InputError(t"Pair {place} (counting from 0): {fault}", param="pairs"),
    )


def load_pairs(source: Source, fields: PairFields, most: int | None = None) -> Pairs:
    def numbered() -> Iterator[tuple[int, Any]]:
        for count, pair in enumerate(read_pairs(source, fields), 1):
            if most and count > most:
                raise source.fault(None, t"it has over {most:,} pairs. Give a sample.")
            yield pair.line, (pair.text1, pair.text2, pair.label)

    return _checked(numbered(), source.fault)


def _checked(numbered: Iterable[tuple[int, Any]], error: Callable[[int, Message], InputError]) -> Pairs:
    first: list[str] = []
    second: list[str] = []
    labels: list[float] = []
    for place, pair in numbered:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) not in (2, 3):
            raise error(place, t"this is no pair. Write [(text, text)] or [(text, text, label)].")
        for name, text in zip((t"the first text", t"the second text"), pair, strict=False):
            if fault := text_fault(text):
                raise error(place, t"{name} {fault}")
        label = pair[2] if len(pair) == 3 else None
        if first and (label is not None) != bool(labels):
            raise error(place, t"some pairs have a label and some have none. Label all of them, or none.")
        if label is not None:
            label = read_label(label) if isinstance(label, str) else label
            if (
                not isinstance(label, int | float | np.integer | np.floating | np.bool_)
                or not abs(label * 1) < _LARGEST_LABEL
            ):
                raise error(
                    place, t"the label is no usable number. Give a grade, or 1 for a match and 0 for none."
                )
            labels.append(float(label))
        first.append(pair[0])
        second.append(pair[1])
    if not first:
        raise InputError("There are no pairs. Give at least one, as two texts.", param="pairs")
    return Pairs(first, second, np.array(labels) if labels else None)


def score_pairs(encoder: Encoder, pairs: Pairs) -> PairScores:
    return score_with_each([encoder], pairs)[0]


def score_with_each(
    encoders: Sequence[Encoder],
    pairs: Pairs,
    roles: Roles | None = None,
    advance: Advance = lambda count: None,
) -> list[PairScores]:
    """Vectors are kept for one block of pairs at a time. `advance` counts each pair once for each encoder.

    Without `roles`, each encoder takes those that it has for two texts of one kind.
    """
    cosines, distances = np.empty((2, len(encoders), len(pairs)))
    known = np.empty(cosines.shape, np.bool_)
    seconds, sizes, encoded = np.zeros(len(encoders)), np.zeros(len(encoders)), 0
    own_roles = [(roles[0], roles[1]) if roles else pair_roles(encoder) for encoder in encoders]
    for start in range(0, len(pairs), _BLOCK_PAIRS):
        block = slice(start, start + _BLOCK_PAIRS)
        texts = pairs.first[block], pairs.second[block]
        sides = {each: [*map(_Side, texts, each, strict=True)] for each in set(own_roles)}
        encoded += sum(len(set(side.texts)) for side in sides[own_roles[0]])
        for place, encoder in enumerate(encoders):
            (left, one), (right, other) = (side.embed(encoder) for side in sides[own_roles[place]])
            cosines[place, block], distances[place, block] = measure(left.comparable(), right.comparable())
            known[place, block] = left.known & right.known
            seconds[place] += one + other
            sizes[place] += _bytes(left) + _bytes(right)
            advance(len(left.known))
    return [
        PairScores(
            cosines[place],
            distances[place],
            known[place],
            float(encoded / seconds[place]),
            math.ceil(sizes[place] / 2 / len(pairs)),
        )
        for place in range(len(encoders))
    ]


class _Side:
    """One text of each pair. A model that two encoders share runs once, and its time counts for both."""

    def __init__(self, texts: list[str], role: Role) -> None:
        self.texts, self._role = texts, role
        self._done: dict[object, tuple[Embedding, float]] = {}

    def embed(self, encoder: Encoder) -> tuple[Embedding, float]:
        key = id(encoder) if encoder.state() else (str(encoder.spec), type(encoder), str(encoder.fingerprint))
        if key not in self._done:
            parts = [self.embed(part) for part in encoder.parts] if isinstance(encoder, BlendEncoder) else []
            start = time.perf_counter() - sum(seconds for _, seconds in parts)
            embedding = (
                encoder.join(parts[0][0], parts[1][0])
                if isinstance(encoder, BlendEncoder)
                else encoder.embed(self.texts, self._role)
            )
            self._done[key] = embedding, time.perf_counter() - start
        return self._done[key]


def _bytes(embedding: Embedding) -> int:
    """Four for each number, and in a sparse vector four more for its column."""
    vectors = embedding.vectors
    return int(4 * vectors.size if isinstance(vectors, np.ndarray) else 8 * vectors.nnz)
