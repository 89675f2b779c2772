"""Filters that are valid and would mislead: on a field that no record has, or on dates left as typed."""

import logging
import re
from difflib import get_close_matches
from itertools import islice

import orjson

from textkin.errors import InputError
from textkin.indexer.backend import Backend
from textkin.indexer.search.columns import field_values, fields_of
from textkin.indexer.search.filters import ISO_DAY, Filter, Group, conditions
from textkin.messages import Text

log = logging.getLogger(__name__)

_SAMPLE = 100
_MOST = 5
_DAY_AND_MONTH = re.compile(r"\d\d?([-/.])\d\d?\1\d\d")


def filter_warnings(backend: Backend, name: str, tree: Filter | None, *, has_hits: bool) -> list[str]:
    """A sentence for each such field."""
    if tree is None or (has_hits and _needs_every_field(tree)):
        return []
    return _unknown(backend, name, fields_of(tree))


def check_deletion(backend: Backend, name: str, tree: Filter) -> None:
    """Every record lacks such a field, and so passes `$ne`, `$nin` and `$exists: false`."""
    check_dates(backend, name, tree)
    if said := _unknown(backend, name, [*{each.field for each in conditions(tree) if each.negated}]):
        raise InputError(
            t"{said[0]} Every record would pass that condition, so none was deleted.", param="where"
        )


def check_dates(backend: Backend, name: str, tree: Filter) -> None:
    """Only dates in ISO 8601 compare as dates. A sample tells whether a field has others."""
    ranges = (each for each in conditions(tree) if each.operator not in ("$in", "$exists"))
    if not (fields := {each.field for each in ranges if ISO_DAY.match(str(each.values[0]))}):
        return
    for field, value in _sampled_values(backend, name):
        if field in fields and isinstance(value, str) and _DAY_AND_MONTH.match(value):
            raise InputError(
                t"{field!r} holds dates such as {value!r}, which cannot be compared: the day and the month "
                t"may be either way round. Write them as 2024-01-31, and index them again.",
                param="where",
            )


def _sampled_values(backend: Backend, name: str) -> list[tuple[str, object]]:
    with backend.reading(name) as transaction:
        rows = transaction.page("", _SAMPLE)
    return [pair for row in rows for pair in field_values(orjson.loads(row.metadata))]


def _needs_every_field(tree: Filter) -> bool:
    if isinstance(tree, Group):
        return tree.needs_all and all(map(_needs_every_field, tree.members))
    return not tree.negated


def _unknown(backend: Backend, name: str, fields: list[str]) -> list[str]:
    if not (unknown := [*islice((each for each in fields if not backend.has_field(name, each)), _MOST)]):
        return []
    with backend.reading(name) as transaction:
        if not transaction.count():
            return []
    known = {path.casefold(): path for path, _ in _sampled_values(backend, name)}

    def hint(field: str) -> str:
        if nearest := get_close_matches(field.strip().casefold()[:200], known, 1):
            return Text(t"The nearest is {known[nearest[0]]!r}.")
        return (
            Text(t"Some have {', '.join(map(repr, [*known.values()][:10]))}.")
            if known
            else Text("Check its name.")
        )

    return [Text(t"No record has the field {field!r}. {hint(field)}") for field in unknown]
