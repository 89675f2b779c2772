"""Indexes of metadata fields, and filters evaluated on them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import numpy as np
import orjson

from textkin.indexer.records import MAX_METADATA_DEPTH
from textkin.indexer.search.filters import Filter, Group, Scalar, conditions
from textkin.text.counts import Whole
from textkin.text.folding import Flags

# Values compare only within a kind: true is not 1, and "2" is neither above nor below 1.
_KINDS = {bool: 0, int: 1, float: 1, str: 2, type(None): 3}


def kind_of(value: Scalar) -> int:
    return 0 if isinstance(value, bool) else 2 if isinstance(value, str) else 1


def field_values(metadata: dict[str, Any], paths: set[str] | None = None) -> Iterator[tuple[str, Any]]:
    """Each field by its dotted path, with each value that a condition can test, or with None if it has none.

    `paths` limits the fields. A name that itself holds a dot hides the nested field that it spells.
    """
    pending = [(name, metadata[name]) for name in (metadata if paths is None else metadata.keys() & paths)]
    while pending:
        path, found = pending.pop()
        for value in (found or [None]) if type(found) is list else [found]:
            yield path, value if type(value) in _KINDS else None
            for name, inner in value.items() if type(value) is dict else ():
                if (nested := f"{path}.{name}") not in metadata and (paths is None or nested in paths):
                    pending.append((nested, inner))


@dataclass(frozen=True)
class Column:
    """The records that hold each distinct value of one field. `values` is JSON: each kind's, in order."""

    values: Whole
    rows: Whole
    starts: Whole

    @staticmethod
    def build(fields: Collection[str], blocks: Iterable[tuple[Sequence[int], Sequence[str]]]) -> list[Column]:
        """Of several fields in one pass, from blocks of record numbers and their metadata as JSON."""
        steps = (field.split(".", 4 * MAX_METADATA_DEPTH) for field in fields)
        paths = {path for each in steps for path in accumulate(each, "{}.{}".format)}
        found: dict[str, list[dict[Any, list[int]]]] = {
            field: [defaultdict(list) for _ in range(4)] for field in fields
        }
        for row, packed in chain.from_iterable(zip(*block, strict=True) for block in blocks):
            for path, value in field_values(orjson.loads(packed), paths):
                if path in found:
                    found[path][_KINDS[type(value)]][value].append(row)
        columns = []
        for kinds in found.values():
            values = [sorted(kind) for kind in kinds]
            groups = [kind[value] for kind, ordered in zip(kinds, values, strict=True) for value in ordered]
            rows, starts = (
                np.fromiter(chain.from_iterable(groups), np.int32),
                np.cumsum([0, *map(len, groups)]),
            )
            columns.append(Column(np.frombuffer(orjson.dumps(values), np.uint8), rows, starts))
        return columns

    def select(self, operator: str, value: Scalar) -> Whole:
        values, offset = self._parsed[kind_of(value)], sum(map(len, self._parsed[: kind_of(value)]))
        left, right, end = bisect_left(values, value), bisect_right(values, value), len(values)
        first = {"$gt": right, "$lt": 0, "$lte": 0}.get(operator, left)
        last = {"$lt": left, "$gt": end, "$gte": end}.get(operator, right)
        return self.rows[self.starts[offset + first] : self.starts[offset + last]]

    @cached_property
    def _parsed(self) -> Any:
        return orjson.loads(self.values.tobytes())


def fields_of(tree: Filter) -> list[str]:
    return list({each.field: None for each in conditions(tree)})


def matching(tree: Filter, size: int, columns: Mapping[str, Column]) -> Flags:
    if isinstance(tree, Group):
        mask, join = (
            matching(tree.members[0], size, columns),
            np.logical_and if tree.needs_all else np.logical_or,
        )
        for member in tree.members[1:]:
            join(mask, matching(member, size, columns), out=mask)
        return mask
    mask, column = np.zeros(size, np.bool_), columns[tree.field]
    if tree.operator == "$exists":
        mask[column.rows] = True
    for _, value in {(type(value), value) for value in tree.values}:
        mask[column.select(tree.operator, value)] = True
    return ~mask if tree.negated else mask


def passing(tree: Filter | None, metadata: Sequence[str]) -> Flags:
    """Which of a few records pass, from their metadata as JSON."""
    if tree is None:
        return np.ones(len(metadata), np.bool_)
    columns = Column.build(fields := fields_of(tree), [(range(len(metadata)), metadata)])
    return matching(tree, len(metadata), dict(zip(fields, columns, strict=True)))
