"""How alike two vectors, or two texts, are."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from textkin.embeddings.encoder import Embedding, Encoder, Matrix, Role
from textkin.embeddings.prompts import pair_roles
from textkin.embeddings.registry import DEFAULT, load_encoder
from textkin.embeddings.spec import Spec
from textkin.files.source import stamp
from textkin.runtime.network import Doubles
from textkin.text.checks import check_texts


@dataclass(frozen=True)
class Similarity:
    """How alike two texts are."""

    cosine: float
    euclidean: float
    angle: float
    """In radians."""
    known: tuple[bool, bool]
    """False for a text in which the encoder knew nothing; the cosine is then 0."""
    windows: tuple[int, int]
    """Above 1 for a text that passed the model's token limit and was pooled over windows."""


def measure(rows: Matrix, others: Matrix) -> tuple[Doubles, Doubles]:
    """The cosine and Euclidean distance of each row to its match in `others`, or to its only row.

    In float64 and row by row, so equal vectors get equal figures wherever they stand.
    """
    left, right = rows.astype(np.float64), others.astype(np.float64)

    def dots(first: Matrix, second: Matrix) -> Doubles:
        if isinstance(first, np.ndarray):
            return np.asarray(np.vecdot(first, second))
        return np.asarray(first.multiply(second).sum(axis=1)).ravel()

    gaps = left - right
    norms = np.sqrt(dots(left, left) * dots(right, right))
    return cosines_from(dots(left, right), norms), np.sqrt(dots(gaps, gaps))


def cosines_from(dots: Doubles, norms: Doubles) -> Doubles:
    """0 where a vector is zero, and never outside [-1, 1]."""
    return np.minimum(np.maximum(dots / np.maximum(norms, 1e-300), -1.0), 1.0)


def similarity(
    first: str,
    second: str,
    encoder: str | Encoder = DEFAULT,
    roles: tuple[Role, Role] | None = None,
) -> Similarity:
    """Compare two texts. With `roles=("query", "document")` the figures are those of a search.

    Without `roles`, both are encoded as documents, or as queries for e5, whose model card asks for that.
    """
    texts = check_texts([first, second])
    model = (
        _recent(encoder, _stamps(Spec.parse(encoder))) if isinstance(encoder, str) else load_encoder(encoder)
    )
    one, other = (
        model.embed([text], role) for text, role in zip(texts, roles or pair_roles(model), strict=True)
    )
    return _compare(one, other)


def _stamps(spec: Spec) -> tuple[object, ...]:
    """Of whatever files the spec names."""
    values = filter(None, [spec.model, *spec.options.values()])
    return tuple(stamp(value.removeprefix("builtin+").removeprefix("neural:")) for value in values)


@lru_cache(maxsize=8)
def _recent(spec: str, stamps: tuple[object, ...]) -> Encoder:
    return load_encoder(spec)


def _compare(one: Embedding, other: Embedding) -> Similarity:
    [cosine], [euclidean] = measure(one.comparable(), other.comparable())
    known, windows = (bool(one.known[0]), bool(other.known[0])), (int(one.windows[0]), int(other.windows[0]))
    return Similarity(float(cosine), float(euclidean), math.acos(cosine), known, windows)
