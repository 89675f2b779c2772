"""A 2-D map of a collection: t-SNE over a bounded sample, so that alike records lie together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from xxhash import xxh3_128_digest

from textkin.embeddings.registry import load_encoder
from textkin.indexer.collection import Collection
from textkin.lists.tsne import lay_out
from textkin.runtime.network import Floats

_SHOWN_CHARACTERS = 200
_LONGEST_VALUE = 60
_MOST_FIELDS = 32
_TOPICS = 64
_MOST_REMEMBERED = 256
_remembered: dict[tuple[int, bytes], Floats] = {}
"""Layouts by what they were made from, so that every visitor of the page does not pay for one."""


@dataclass(frozen=True)
class Point:
    id: str
    text: str
    """Its beginning."""
    metadata: dict[str, Any]
    """The fields with a short, single value."""
    x: float
    y: float
    """Both from 0 to 1. Only nearness has a meaning."""


def map_points(collection: Collection, n: int) -> list[Point]:
    records, vectors = collection.sample(n)
    texts = [record.text for record in records]
    key = len(texts), xxh3_128_digest(orjson.dumps(texts) if vectors is None else vectors.tobytes())
    if (places := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        places = _remembered[key] = lay_out(_topics(texts) if vectors is None else vectors)
    return [
        Point(record.id, _opening(record.text), _short_fields(record.metadata), x, y)
        for record, (x, y) in zip(records, places.astype(float).round(4).tolist(), strict=True)
    ]


def _topics(texts: list[str]) -> Floats:
    """Latent semantic analysis: short texts on one topic often share no term, but share neighbours."""
    from scipy.linalg import eigh

    if not texts:
        return np.empty((0, 1), np.float32)
    weights: Any = load_encoder("tfidf").encode(texts)
    leading = max(len(texts) - _TOPICS, 0), len(texts) - 1
    strengths, axes = eigh((weights @ weights.T).toarray(), subset_by_index=leading)
    return np.asarray(axes * np.sqrt(strengths.clip(0)), np.float32)


def _opening(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"


def _short_fields(metadata: dict[str, Any]) -> dict[str, Any]:
    short = [
        (name, value)
        for name, value in metadata.items()
        if isinstance(value, str | int | float) and max(len(name), len(str(value))) <= _LONGEST_VALUE
    ]
    return dict(short[:_MOST_FIELDS])
