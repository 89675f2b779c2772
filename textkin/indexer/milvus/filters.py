"""Filters as Milvus expressions, and metadata in the form that they test.

Milvus's own JSON filters treat lists, missing fields and mixed types otherwise than textkin does. So each
value is stored as a hash, for equality, and each field's least and greatest values as hexadecimal that sorts
as they do, for ranges. An expression thus holds no character of a user's. It admits every record that
matches and hardly any other, and the caller applies the real filter to what comes back.
"""

import struct
from typing import Any

import orjson
import xxhash

from textkin.indexer.search.columns import field_values, kind_of
from textkin.indexer.search.filters import Filter, Group, Scalar

MAX_TAGS = 4096
"""Milvus's limit for an array."""

_JSON_BYTES = 60_000
_COPIED_BYTES = 4_000_000
_SORTED_BYTES = 64
_EXACT_NUMBERS = 2**53
_EVERY_PATH = 2
"""A row without this tag has none for fields' names, nor for the fields of objects in lists."""
_WIDE = {"tags": [0], "bounds": {}, "wide": True}
_RANGES = {"$gt": ("hi", ">"), "$gte": ("hi", ">="), "$lt": ("lo", "<"), "$lte": ("lo", "<=")}


def filter_fields(metadata: str, rows: int) -> dict[str, Any]:
    """For each of a record's rows. One with too many values is `wide`, and every expression admits it."""
    tags, bounds = {_EVERY_PATH}, dict[str, str]()
    for field, value in field_values(orjson.loads(metadata)):
        tags.add(_tag(field, None))
        if value is not None:
            tags.add(_tag(field, value))
            slot, place = _slot(field, value), _sortable(value)[0]
            bounds[f"lo{slot}"] = min(place, bounds.get(f"lo{slot}", place))
            bounds[f"hi{slot}"] = max(place, bounds.get(f"hi{slot}", place))
        if len(tags) > MAX_TAGS:
            return _WIDE
    size = len(orjson.dumps(bounds))
    if size > _JSON_BYTES or rows * (size + 8 * len(tags)) > _COPIED_BYTES:
        return _WIDE
    return {"tags": sorted(tags), "bounds": bounds, "wide": False}


def expression(where: Filter | None, *others: str) -> str:
    """The filter, joined to other conditions."""
    return " and ".join(filter(None, [*others, f"(wide == true or {_translated(where)})" if where else ""]))


def _translated(tree: Filter) -> str:
    if isinstance(tree, Group):
        return _joined(" and " if tree.needs_all else " or ", list(map(_translated, tree.members)))
    if tree.operator in _RANGES:
        (end, operator), (place, is_exact) = _RANGES[tree.operator], _sortable(tree.values[0])
        slot, sign = _slot(tree.field, tree.values[0]), operator if is_exact else f"{operator[0]}="
        test = f'(bounds["{end}{slot}"] {sign} "{place}")'
    else:
        values = [None] if tree.operator == "$exists" else tree.values
        tags = sorted({_tag(tree.field, value) for value in values}) or [1]
        test = f"({'not ' * tree.negated}array_contains_any(tags, {tags}))"
    if tree.operator == "$exists" or "." in tree.field:
        return f"({test} or not array_contains(tags, {_EVERY_PATH}))"
    return test


def _joined(word: str, members: list[str]) -> str:
    """As a balanced tree, since parsers recurse once for each link of a chain."""
    half = len(members) // 2
    return f"({_joined(word, members[:half])}{word}{_joined(word, members[half:])})" if half else members[0]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _slot(field: str, value: Scalar) -> str:
    return xxhash.xxh3_64_hexdigest(_bytes(field), kind_of(value))


def _tag(field: str, value: Scalar | None) -> int:
    """For a field's value or, with None, its name. It is never 0, 1 or 2, which have other uses."""
    if value is None:
        return max(xxhash.xxh3_64_intdigest(_bytes(field)) >> 1, 3)
    if isinstance(value, str):
        spelling = _bytes(value)
    else:
        spelling = (hex(int(value)) if value == int(value) else float(value).hex()).encode()
    return max(xxhash.xxh3_64_intdigest(_slot(field, value).encode() + spelling) >> 1, 3)


def _sortable(value: Scalar) -> tuple[str, bool]:
    """Never out of order with another of its kind; and whether no other value gives the same."""
    if isinstance(value, str):
        encoded = _bytes(value)
        return "s" + encoded[:_SORTED_BYTES].hex(), len(encoded) < _SORTED_BYTES
    [bits] = struct.unpack(">Q", struct.pack(">d", max(-1e308, min(value, 1e308)) + 0.0))
    return f"n{bits ^ (2**64 - 1 if bits >> 63 else 2**63):016x}", abs(value) < _EXACT_NUMBERS
