"""Filters on fields that no record has, which are valid, and nearly always a slip."""

import logging
from difflib import get_close_matches
from itertools import islice

import orjson

from textkin.errors import InputError
from textkin.indexer.backend import Backend
from textkin.indexer.search.columns import field_values, fields_of
from textkin.indexer.search.filters import Filter, Group, conditions

log = logging.getLogger(__name__)

_SAMPLE = 100
_MOST = 5


def filter_warnings(backend: Backend, name: str, tree: Filter | None, *, has_hits: bool) -> list[str]:
    """A sentence for each such field."""
    if tree is None or (has_hits and _needs_every_field(tree)):
        return []
    return _unknown(backend, name, fields_of(tree))


def check_deletion(backend: Backend, name: str, tree: Filter) -> None:
    """Every record lacks such a field, and so passes `$ne`, `$nin` and `$exists: false`."""
    if said := _unknown(backend, name, [*{each.field for each in conditions(tree) if each.negated}]):
        raise InputError(
            f"{said[0]} Every record would pass that condition, so none was deleted.", param="where"
        )


def _needs_every_field(tree: Filter) -> bool:
    if isinstance(tree, Group):
        return tree.needs_all and all(map(_needs_every_field, tree.members))
    return not tree.negated


def _unknown(backend: Backend, name: str, fields: list[str]) -> list[str]:
    if not (unknown := [*islice((each for each in fields if not backend.has_field(name, each)), _MOST)]):
        return []
    with backend.reading(name) as transaction:
        rows = transaction.page("", _SAMPLE)
    known = {path.casefold(): path for row in rows for path, _ in field_values(orjson.loads(row.metadata))}

    def hint(field: str) -> str:
        if nearest := get_close_matches(field.strip().casefold()[:200], known, 1):
            return f"The nearest is {known[nearest[0]]!r}."
        return f"Some have {', '.join(map(repr, [*known.values()][:10]))}." if known else "Check its name."

    return [f"No record has the field {field!r}. {hint(field)}" for field in unknown if rows]
