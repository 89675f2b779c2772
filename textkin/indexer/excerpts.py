"""Reading a record a part at a time, since a document may be megabytes long."""

from bisect import bisect_left
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import orjson

from textkin.errors import NotFoundError
from textkin.files.entries import is_answer
from textkin.indexer.backend import Backend
from textkin.indexer.ingest.read import file_and_sheet
from textkin.indexer.records import check_ids

_LONGEST_LINE = 500


@dataclass(frozen=True)
class HeadingAt:
    start: int
    level: int
    text: str


@dataclass(frozen=True)
class PageAt:
    start: int
    number: int


@dataclass(frozen=True)
class Part:
    """Offsets count characters of the record's whole text."""

    id: str
    text: str
    start: int
    end: int
    characters: int
    """The length of the whole text."""
    title: str | None
    headings: list[HeadingAt]
    """Those that start in this part; likewise the pages."""
    pages: list[PageAt]
    metadata: dict[str, Any]
    answer_fields: list[str]
    variants: list[str]
    sources: list[str]
    """The tables that gave the record. A document's id is its path."""


def read_part(backend: Backend, name: str, id: str, start: int, end: int) -> Part:
    """From `start` to `end`, each moved back to the start of its line if that is near."""
    with backend.reading(name) as transaction:
        row, sources = transaction.get(check_ids([id])).get(id), transaction.sources([id])
    if not row:
        raise NotFoundError(t"The collection {name!r} has no record {id!r}. Check the id.", param="id")
    outline, start, end = row.read_outline(), _line_start(row.text, start), _line_start(row.text, end)
    first, last = (bisect_left(outline.headings, at, key=itemgetter(0)) for at in (start, end))
    pages = range(bisect_left(outline.pages, start), bisect_left(outline.pages, end))
    metadata = orjson.loads(row.metadata)
    tables = (file_and_sheet(source.origin) for source in sources)
    return Part(
        id,
        row.text[start:end],
        start,
        max(start, end),
        len(row.text),
        outline.title,
        [HeadingAt(*each) for each in outline.headings[first:last]],
        [PageAt(outline.pages[place], place + 1) for place in pages],
        metadata,
        [*filter(is_answer, metadata)],
        row.variant_texts(),
        [f"{file} ({sheet})" if sheet else file for file, sheet in tables if file],
    )


def _line_start(text: str, at: int) -> int:
    if at >= len(text):
        return len(text)
    found = text.rfind("\n", max(at - _LONGEST_LINE, 0), at)
    return found + 1 if found >= 0 else at
