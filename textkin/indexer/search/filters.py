"""`where` filters, in the MongoDB convention, checked and turned into a tree."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from textkin.errors import InputError, Message
from textkin.messages import Text

MAX_DEPTH = 16
MAX_CONDITIONS = 1000
MAX_VALUES = 100_000

ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")

Scalar = str | int | float | bool
Where = Mapping[str, Any]

_RANGES = ("$gt", "$gte", "$lt", "$lte")
_OPERATORS = ", ".join(("$eq", "$ne", *_RANGES, "$in", "$nin", "$exists"))


@dataclass(frozen=True)
class Condition:
    """`operator` is `$in`, `$exists` or a range. The other operators are these, perhaps negated."""

    field: str
    operator: str
    values: tuple[Scalar, ...] = ()
    negated: bool = False


@dataclass(frozen=True)
class Group:
    needs_all: bool
    members: tuple[Filter, ...]


type Filter = Condition | Group


def parse_filter(where: Where | None) -> Filter | None:
    """None for no filter, which an empty one means too."""
    if where is None or (isinstance(where, Mapping) and not where):
        return None
    tree = _parse(where, MAX_DEPTH)
    leaves = list(conditions(tree))
    if len(leaves) > MAX_CONDITIONS or sum(len(leaf.values) for leaf in leaves) > MAX_VALUES:
        raise _refusal(t"it has over {MAX_CONDITIONS:,} conditions or {MAX_VALUES:,} values. Split it.")
    return tree


def conditions(tree: Filter) -> Iterator[Condition]:
    if isinstance(tree, Group):
        for member in tree.members:
            yield from conditions(member)
    else:
        yield tree


def _refusal(reason: Message) -> InputError:
    return InputError(t"The filter is not valid: {Text(reason)}", param="where")


def _parse(where: object, depth: int) -> Filter:
    if not isinstance(where, Mapping) or not where:
        raise _refusal('a filter is an object that names a field, such as {"year": {"$gte": 2020}}.')
    if not depth:
        raise _refusal(t"it is nested over {MAX_DEPTH} deep. Flatten it.")
    members: list[Filter] = []
    for name, value in where.items():
        if name in ("$and", "$or"):
            if not isinstance(value, list | tuple) or not value:
                raise _refusal(t"{name} takes a list of one or more filters.")
            members.append(Group(name == "$and", tuple(_parse(member, depth - 1) for member in value)))
        elif not isinstance(name, str) or name.startswith("$"):
            raise _refusal(t"{name!r} stands where a field's name, $and or $or should.")
        elif not isinstance(value, Mapping):
            members.append(_condition(name, "$eq", value))
        elif value:
            members.extend(_condition(name, operator, operand) for operator, operand in value.items())
        else:
            raise _refusal(t"{name!r} has no condition. Use one of {_OPERATORS}.")
    return members[0] if len(members) == 1 else Group(True, tuple(members))


def _condition(field: str, operator: object, operand: object) -> Filter:
    if operator in ("$eq", "$ne"):
        return Condition(field, "$in", (_scalar(field, operand),), operator == "$ne")
    if operator in ("$in", "$nin"):
        if not isinstance(operand, list | tuple | set | frozenset):
            raise _refusal(t"{operator} on {field!r} takes a list.")
        return Condition(field, "$in", tuple(_scalar(field, value) for value in operand), operator == "$nin")
    if operator in _RANGES:
        if operator in ("$lte", "$gt") and isinstance(operand, str) and ISO_DAY.fullmatch(operand):
            operand += "T25"  # After every time of that day.
        return Condition(field, str(operator), (_scalar(field, operand),))
    if operator == "$exists":
        if not isinstance(operand, bool):
            raise _refusal(t"$exists on {field!r} takes true or false.")
        return Condition(field, "$exists", negated=not operand)
    raise _refusal(
        t"{operator!r} on {field!r} is no operator. Use one of {_OPERATORS}; reach a nested field with a dot."
    )


def _scalar(field: str, value: object) -> Scalar:
    plain = value.item() if isinstance(value, np.generic) else value
    if isinstance(plain, str | int) or (isinstance(plain, float) and math.isfinite(plain)):
        return plain
    hint = t"; for several, use $in" if isinstance(plain, list) else ""
    raise _refusal(t"compare {field!r} with a string, a finite number, true or false{hint}.")
