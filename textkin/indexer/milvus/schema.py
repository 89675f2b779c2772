"""A record as Milvus rows.

Its head row has the record's key, its first passage with its keywords, and the start of its body. Further
passages, variants and the rest of the body go in part rows, whose keys hold a version that is never used
again. Parts are written before the head that names their version, so one row's upsert replaces the record.
"""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
import xxhash

from textkin.errors import InputError
from textkin.indexer.backend import RecordSource
from textkin.indexer.milvus.client import Entity
from textkin.indexer.milvus.filters import MAX_TAGS, filter_fields
from textkin.indexer.records import Row
from textkin.runtime.network import Floats

MAX_DIM = 32_768
MAX_STRING_BYTES = 65_535
LOTS = 2**31
"""`lot` is a hash of the id, so that `lot < n` is a fair sample. A part that is a passage has a hash
below -1, and any other part -1."""
HEADS, PARTS, PASSAGES = "lot >= 0", "lot < 0", "lot != -1"
NO_TERMS = {0: 1.0}
METRICS = {"vector": "L2", "unit": "IP", "terms": "IP"}

_PIECE = MAX_STRING_BYTES // 4
_NO_MORE = ["[]", "", ""]
"""A body's variants, entry vector and outline, which are left out if all are empty."""


class Version(NamedTuple):
    key: str
    version: str
    size: int
    """How many rows the record has."""

    @staticmethod
    def of(head: Entity) -> Version:
        return Version(head["key"], head["version"], head["size"])

    def part_keys(self) -> list[str]:
        return [f"p{self.version}{number:08x}" for number in range(1, self.size)]


class Stored(NamedTuple):
    row: Row
    version: Version
    sources: list[RecordSource]


def record_fields(dim: int) -> dict[str, tuple[str, dict[str, Any]]]:
    string = "VARCHAR", {"max_length": MAX_STRING_BYTES}
    dense = "FLOAT_VECTOR", {"dim": max(dim, 2)}
    return {
        "key": ("VARCHAR", {"max_length": MAX_STRING_BYTES, "is_primary": True}),
        **dict.fromkeys(("owner", "version", "body", "claims"), string),
        **{name: ("INT64", {}) for name in ("size", "lot", "words", "pairs")},
        "tags": ("ARRAY", {"element_type": "INT64", "max_capacity": MAX_TAGS}),
        "bounds": ("JSON", {}),
        "wide": ("BOOL", {}),
        "vector": dense,
        "unit": dense,
        "terms": ("SPARSE_FLOAT_VECTOR", {}),
    }


def lots_under(bound: float) -> str:
    """Admits the share `bound / LOTS` of the passages' rows."""
    return f"lot < {int(min(bound, LOTS))} and lot >= {-1 - int(min(bound, LOTS))}"


def key_of(id_: str) -> str:
    """Keys sort as their ids do."""
    return "r" + id_.encode().hex()


def id_of(key: str) -> str:
    return bytes.fromhex(key[1:]).decode()


def new_versions() -> Iterator[str]:
    """They sort by when they were made."""
    start, number = f"{time.time_ns():016x}{secrets.token_hex(4)}", 0
    while True:
        yield f"{start}{(number := number + 1):06x}"


def age_of(version: str) -> float:
    return time.time() - int(version[:16], 16) / 1e9


def widened(vectors: Floats) -> Floats:
    """Milvus takes no vector of one number."""
    return np.pad(vectors, ((0, 0), (0, 1))) if vectors.shape[1] == 1 else vectors


def units_of(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    units: Floats = (vectors / lengths.clip(1e-300)).astype(np.float32)
    return units


def entities_of(
    row: Row, sources: Sequence[RecordSource], version: str, dim: int, keywords: Sequence[Entity]
) -> list[Entity]:
    """The head, and then the parts. `keywords` has the fields of each passage."""
    spans, more = row.all_spans(), [row.variants, row.entry.hex(), row.outline]
    body = orjson.dumps([row.text, row.metadata, spans, *more * (more != _NO_MORE)]).decode()
    packed = orjson.dumps([source[1:] for source in sources])
    if len(packed) > MAX_STRING_BYTES:
        raise InputError(
            t"Too many files give the record {row.id!r} for Milvus to note. Give them distinct ids."
        )
    vectors = widened(row.matrix(dim))
    units, key = units_of(vectors), key_of(row.id)
    size = max(len(vectors), -(-len(body) // _PIECE))
    shared = {"owner": key, "version": version, "size": size, **filter_fields(row.metadata, size)}
    shared |= {"claims": "[]", "lot": -1, "words": 0, "pairs": 0, "terms": NO_TERMS}
    entities = [
        {
            **shared,
            "key": own,
            "body": body[number * _PIECE : (number + 1) * _PIECE],
            # A row that is there only for the body repeats a passage.
            "vector": vectors[number % len(vectors)],
            "unit": units[number % len(vectors)],
        }
        for number, own in enumerate([key, *Version(key, version, size).part_keys()])
    ]
    passages = [number for number, (start, _) in enumerate(spans) if start >= 0]
    for number, fields in zip(passages, keywords, strict=True):
        lot = xxhash.xxh3_64_intdigest(key.encode(), number) % LOTS
        entities[number] |= {"lot": -2 - lot if number else lot, **fields}
    entities[0]["claims"] = packed.decode()
    return entities


def bytes_in(entity: Entity) -> int:
    """At most, in a message."""
    strings = 4 * len(entity["body"]) + 4 * len(entity["claims"]) + 2 * len(entity["owner"]) + 200
    numbers = 8 * len(entity["vector"]) + 8 * len(entity["terms"]) + 10 * len(entity["tags"])
    return strings + numbers + 160 * len(entity["bounds"])


def sources_of(head: Entity) -> list[RecordSource]:
    return [RecordSource(id_of(head["key"]), *source) for source in orjson.loads(head["claims"])]


def stored_of(entities: Sequence[Entity], dim: int) -> Stored:
    head = entities[0]
    text, metadata, passages, *more = orjson.loads("".join(entity["body"] for entity in entities))
    vectors = np.array([entity["vector"] for entity in entities[: len(passages)]], "<f4")[:, :dim]
    variants, entry, outline = more or _NO_MORE
    row = (
        Row(id_of(head["key"]), text, metadata, variants, outline).with_spans(passages).with_vectors(vectors)
    )
    return Stored(row._replace(entry=bytes.fromhex(entry)), Version.of(head), sources_of(head))
