"""An index of one metadata field, and filters evaluated on such indexes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from textkin.indexer.filters import Among, Filter, Group, Scalar
from textkin.indexer.snapshots import Arrays

Mask = NDArray[np.bool_]

# Values compare only within a kind: true is not 1, and "2" is neither above nor below 1.
KINDS = {bool: 0, int: 1, float: 1, str: 2}


def build_column(field: str, rows: Iterable[tuple[int, str]]) -> Arrays:
    """The rows that hold each distinct value, values in order, from (row, metadata JSON) pairs."""
    holders: list[dict[Scalar, list[int]]] = [defaultdict(list) for _ in range(3)]
    for row, metadata in rows:
        for value in values_at(orjson.loads(metadata), field):
            holders[KINDS[type(value)]][value].append(row)
    values = [sorted(kind) for kind in holders]
    groups = [kind[value] for kind, ordered in zip(holders, values, strict=True) for value in ordered]
    return {
        "values": np.frombuffer(orjson.dumps(values), np.uint8),
        "rows": np.fromiter(chain.from_iterable(groups), np.int32),
        "starts": np.cumsum([0, *map(len, groups)]),
    }


def values_at(metadata: dict[str, Any], field: str) -> list[Scalar]:
    """What a condition on this field is tested against."""
    found = _look_up(metadata, field)
    if type(found) is list:
        return [value for value in found if type(value) in KINDS]
    return [found] if type(found) in KINDS else []


def _look_up(metadata: Any, field: str) -> Any:
    if field in metadata:
        return metadata[field]
    for step in field.split("."):
        metadata = metadata.get(step) if type(metadata) is dict else None
    return metadata


class Column:
    def __init__(self, arrays: Arrays) -> None:
        self._values: list[list[Any]] = orjson.loads(arrays["values"].tobytes())
        self._rows, self._starts = arrays["rows"], arrays["starts"]

    def rows(self, operator: str, value: Scalar) -> NDArray[np.int32]:
        kind = 0 if isinstance(value, bool) else 2 if isinstance(value, str) else 1
        values, offset = self._values[kind], sum(map(len, self._values[:kind]))
        left, right, end = bisect_left(values, value), bisect_right(values, value), len(values)
        ranges = {
            "$eq": (left, right),
            "$gt": (right, end),
            "$gte": (left, end),
            "$lt": (0, left),
            "$lte": (0, right),
        }
        first, last = ranges[operator]
        return self._rows[self._starts[offset + first] : self._starts[offset + last]]


def matching(tree: Filter, size: int, column: Callable[[str], Column]) -> Mask:
    if isinstance(tree, Group):
        mask = matching(tree.members[0], size, column)
        for member in tree.members[1:]:
            (np.logical_and if tree.needs_all else np.logical_or)(
                mask, matching(member, size, column), out=mask
            )
        return mask
    mask, index = np.zeros(size, np.bool_), column(tree.field)
    if not isinstance(tree, Among):
        mask[index.rows(tree.operator, tree.bound)] = True
        return mask
    for _, value in {(type(value), value) for value in tree.values}:
        mask[index.rows("$eq", value)] = True
    return ~mask if tree.negated else mask


def passing(tree: Filter | None, metadata: Sequence[str]) -> Mask:
    """Which of a few records pass, from their metadata as JSON."""
    if tree is None:
        return np.ones(len(metadata), np.bool_)
    return matching(
        tree, len(metadata), cache(lambda field: Column(build_column(field, enumerate(metadata))))
    )
