"""The structure of a document's text: its headings, blocks, pages and source lines, all as offsets."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from operator import index, itemgetter
from typing import Any, NamedTuple

MAX_HEADING_CHARACTERS = 200


class Heading(NamedTuple):
    start: int
    level: int
    """1 is the outermost."""
    text: str


_heading = partial(tuple.__new__, Heading)
"""Quicker than the constructor, and every hit's outline is read."""


class Rows(NamedTuple):
    """The rows of a table below its header row."""

    start: int
    end: int
    header: str


@dataclass(frozen=True)
class Outline:
    """Offsets count characters of the text, in ascending order."""

    title: str | None = None
    """One that the file states apart from its headings. It may repeat the first heading."""
    headings: tuple[Heading, ...] = ()
    blocks: tuple[int, ...] = ()
    """Where each heading, paragraph, table row, list item or code block starts."""
    pages: tuple[int, ...] = ()
    """Where each page or slide starts. One without text starts where the next does."""
    lines: tuple[int, ...] = ()
    """Where each line of the file starts, likewise."""
    tables: tuple[Rows, ...] = ()

    def headings_at(self, offset: int) -> tuple[str, ...]:
        """The headings above it, outermost first, then any header row. A heading lies under itself."""
        path, levels = tuple[str, ...](), self._levels
        place = bisect_right(self.headings, offset, key=itemgetter(0)) - 1
        while place >= 0:
            path = (self.headings[place].text, *path)
            place = max((levels.rfind(outer, 0, place) for outer in range(levels[place])), default=-1)
        return (*path, rows.header) if self.tables and (rows := self.rows_at(offset)) else path

    def rows_at(self, offset: int) -> Rows | None:
        place = bisect_right(self.tables, offset, key=lambda rows: rows.start)
        return self.tables[place - 1] if place and offset < self.tables[place - 1].end else None

    def page_at(self, offset: int) -> int | None:
        """Counted from 1; None if the format has no pages."""
        return bisect_right(self.pages, offset) or None

    def line_at(self, offset: int) -> int | None:
        """Counted from 1; None if the format has no lines."""
        return bisect_right(self.lines, offset) or None

    def to_json(self) -> dict[str, Any]:
        """Offsets are written as differences, which are shorter. What is empty is left out."""
        fields = {
            "title": self.title,
            "headings": [*map(list, self.headings)],
            "blocks": _differences(self.blocks),
            "pages": _differences(self.pages),
            "lines": _differences(self.lines),
            "tables": [*map(list, self.tables)],
        }
        return {name: value for name, value in fields.items() if value}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Outline:
        blocks, pages, lines = (
            tuple(accumulate(fields.get(name, ()))) for name in ("blocks", "pages", "lines")
        )
        return cls(
            fields.get("title"),
            tuple(map(_heading, fields.get("headings", ()))),
            blocks,
            pages,
            lines,
            tuple(Rows(index(start), index(end), str(text)) for start, end, text in fields.get("tables", ())),
        )

    @cached_property
    def _levels(self) -> bytes:
        return bytes(map(itemgetter(1), self.headings))


class Document(NamedTuple):
    text: str
    outline: Outline


def _differences(offsets: Sequence[int]) -> list[int]:
    return [end - start for start, end in pairwise((0, *offsets))]
