"""Looking through a collection without a query: by filter, and by the fields and values that it has."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice

import orjson

from textkin.indexer.backend import Backend
from textkin.indexer.embedded.backend import FolderBackend
from textkin.indexer.embedded.search import FolderSearcher
from textkin.indexer.fields import check_dates
from textkin.indexer.records import Row
from textkin.indexer.search.columns import field_values, passing
from textkin.indexer.search.filters import Condition, Filter, Group, Scalar

_ALL = Group(False, (Condition("", "$exists"), Condition("", "$exists", negated=True)))
"""Passes every record, so that even without a filter the rows before a page are not read."""
_BLOCK = 256
_SAMPLE = 1000
_MOST_FIELDS = 100
_MOST_VALUES = 100
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class FieldValues:
    name: str
    values: list[Scalar]
    """The commonest of its short values, in that order."""


@dataclass(frozen=True)
class Spellings:
    field: str | None
    """As the records spell it; null if none has it."""
    values: list[Scalar]
    """Each way in which they spell the value; or, if none has it, the value in the field's type."""


def listed(
    backend: Backend, name: str, where: Filter | None, offset: int, limit: int
) -> tuple[list[Row], int | None]:
    """A page of the rows that pass, by id, and how many pass. Milvus would have to read all to count."""
    if where:
        check_dates(backend, name, where)

    def look_up(searcher: FolderSearcher) -> tuple[list[Row], int]:
        keys, transaction = searcher.passing(where or _ALL), searcher.transaction
        return transaction.rows(transaction.first_by_id(keys, offset + limit)[offset:]), len(keys)

    if isinstance(backend, FolderBackend):
        return backend.searching(name, look_up)
    return [*islice(_scanned(backend, name, where), offset, offset + limit)], None


def common_values(backend: Backend, name: str) -> list[FieldValues]:
    """The fields of a sample of the records, the commonest first."""
    commonest = sorted(_sampled(backend, name).items(), key=lambda each: (-each[1].total(), each[0]))

    def short(counts: Counter[Scalar | None]) -> list[Scalar]:
        values = (value for value, _ in counts.most_common() if value is not None)
        return [value for value in values if 0 < len(str(value)) <= _LONGEST_VALUE][:_MOST_VALUES]

    return [FieldValues(field, short(counts)) for field, counts in commonest[:_MOST_FIELDS]]


def spellings(backend: Backend, name: str, field: str, value: str) -> Spellings:
    """What someone means by a typed field and value, whatever their case, width and spaces."""
    sample = _sampled(backend, name)
    alike = (each for each in sample if _folded(each) == _folded(field))
    names = (field, *alike, field.strip(), _folded(field))
    if (found := next((each for each in names if backend.has_field(name, each)), None)) is None:
        return Spellings(None, [])
    known = _indexed_values(backend, name, found) if isinstance(backend, FolderBackend) else sample[found]
    text, literal = _folded(value), _literal(_folded(value))

    def is_meant(each: Scalar | None) -> bool:
        if isinstance(each, str):
            return _folded(each) == text
        return each is not None and each == literal and isinstance(each, bool) == isinstance(literal, bool)

    if meant := [*dict.fromkeys(filter(is_meant, known))]:
        meant.sort(key=lambda each: each != value.strip())
        return Spellings(found, [each for each in meant[:_MOST_VALUES] if each is not None])
    holds_text = isinstance(next((each for each in known if each is not None), None), str)
    return Spellings(found, [value.strip() if holds_text or literal is None else literal])


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _literal(text: str) -> float | None:
    """The number, true or false that a text spells."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(value := orjson.loads(text), int | float):
            return value
    return None


def _scanned(backend: Backend, name: str, where: Filter | None) -> Iterator[Row]:
    after = ""
    while True:
        with backend.reading(name) as transaction:
            rows = transaction.page(after, _BLOCK)
        if not rows:
            return
        yield from compress(rows, passing(where, [row.metadata for row in rows]))
        after = rows[-1].id


def _sampled(backend: Backend, name: str) -> defaultdict[str, Counter[Scalar | None]]:
    counts = defaultdict[str, Counter[Scalar | None]](Counter)
    with backend.reading(name) as transaction:
        for row in transaction.sample(_SAMPLE):
            for field, value in field_values(orjson.loads(row.metadata)):
                counts[field][value] += 1
    return counts


def _indexed_values(backend: FolderBackend, name: str, field: str) -> list[Scalar | None]:
    """All of a field's values, since a sample would miss a product's code or a customer's name."""

    def read(searcher: FolderSearcher) -> list[Scalar | None]:
        columns = (live.columns(searcher.transaction, [field])[field] for live in searcher.snapshot.segments)
        return [value for each in columns for kind in orjson.loads(each.values.tobytes()) for value in kind]

    return backend.searching(name, read)
