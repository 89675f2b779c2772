"""Named columns from any file that has columns: CSV, TSV, workbooks, JSON, JSON Lines and Parquet."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from textkin.errors import InputError, Message, Option
from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.objects import OBJECT_FORMATS, read_objects
from textkin.files.source import Source
from textkin.files.tables import Namer, Table, read_delimited
from textkin.files.workbooks import as_text, read_sheets
from textkin.messages import Text

Chooser = Callable[[Sequence[str]], Sequence[str | None]]
"""Given a file's column names, those to read, with None for any that is absent. It raises InputError."""

LISTED = 30
KEY_SETS = 4096
"""How many sets of JSON keys have their columns remembered. Every row may have keys of its own."""


@dataclass(frozen=True)
class Column:
    role: Message
    """What it holds, for messages: "the query"."""
    names: Sequence[str]
    """Its usual names; the first one present wins. Case, spaces, `_` and `-` do not matter."""
    option: Message | None = None
    """The option that names it, for messages."""
    stated: str | None = None
    """The name that the user gave, which replaces the usual ones."""
    required: bool = True


@dataclass(frozen=True)
class Row:
    source: Source
    """The file or, in a workbook, the sheet: `row.source.fault(row.line, ...)` names the place."""
    line: int
    cells: list[str]
    names: Sequence[str]
    values: Iterable[object]
    """All of its columns, chosen or not."""


def chosen_rows(
    source: Source, headings: Iterable[str], choose: Chooser, namer: Namer | None
) -> Iterator[Row]:
    """Each row's cells in the chosen columns, as stripped strings: 7 is "7", and null or no column is "".

    Wholly blank rows are skipped. `headings` tell a header from a title. A file needs a header, unless
    `namer` names its columns from its first rows.
    """
    known = Headings(headings)
    if source.format not in OBJECT_FORMATS:
        for table in (table for table in read_tables(source, known, namer) if table.header):
            with_names = choose_columns(table.source, None, choose, table.header)
            places = [None if name is None else table.header.index(name) for name in with_names]
            if source.tell and (assumed := assumption(table)):
                source.tell(f"{source.label}: {assumed}")
            for line, row in table.rows():
                if any(row):
                    cells = ["" if place is None else row[place] for place in places]
                    yield Row(table.source, line, cells, table.header, row)
        return
    chosen: dict[tuple[str, ...], Sequence[str | None]] = {}
    by_width: dict[int, list[str] | None] = {}
    for line, item in read_objects(source, known):
        if isinstance(item, list) and namer:
            given = by_width[len(item)] = by_width.get(len(item)) or namer([list(map(as_text, item))])
            item = dict(zip(given, item, strict=False)) if given else item
        if item in ("", None) or (isinstance(item, dict) and all(v in ("", None) for v in item.values())):
            continue
        if not isinstance(item, dict):
            source.refuse(line, "this is not an object. Give each row named fields.")
            continue
        if (names := tuple(item)) not in chosen:
            if len(chosen) == KEY_SETS:
                chosen.clear()
            chosen[names] = choose_columns(source, line, choose, names)
        values = [item.get(name) for name in chosen[names]]
        for name, value in zip(chosen[names], values, strict=True):
            if isinstance(value, list | dict | bytes):
                source.refuse(line, t"{name} is not one text or number. Give each a row of its own.")
        yield Row(source, line, [as_text(value).strip() for value in values], names, item.values())


def assumption(table: Table) -> str | None:
    if table.headless:
        first = next(row for _, row in table.rows() if any(row))
        return Text(t"no header was found, so the first row is data: {listing(first)}.")
    return Text(t"lines above the header, skipped: {len(table.title)}.") if table.title else None


def read_tables(source: Source, headings: Collection[str], namer: Namer | None = None) -> Iterator[Table]:
    """A workbook's sheets or a delimited file. An empty one has no header."""
    if source.path.is_dir() or source.format in DOCUMENT_FORMATS:
        raise source.fault(None, "it has no columns. Give a CSV, TSV, xlsx, JSON Lines or Parquet file.")
    if source.format == "workbook":
        return read_sheets(source, headings, namer)
    return iter([read_delimited(source, headings, namer)])


class Headings(frozenset[str]):
    """Column names, which hold any spelling of them."""

    def __new__(cls, names: Iterable[str]) -> Headings:
        return super().__new__(cls, map(folded, names))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and len(name) < 200 and super().__contains__(folded(name))


def folded(name: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", unicodedata.normalize("NFKC", name).strip().lower())


def present(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Those of the wanted names that a file has, as it spells them."""
    spelt = {folded(name): name for name in reversed(names)}
    found = (name if name in names else spelt.get(folded(name)) for name in wanted)
    return [name for name in dict.fromkeys(found) if name is not None]


def filled_width(rows: list[list[str]]) -> int:
    return max(place for row in rows for place, cell in enumerate([" ", *row]) if cell)


def numbered(stated: Sequence[str], rows: list[list[str]]) -> list[str] | None:
    """Numbers as the columns' names, if the user named them so. A heading such as 2024 is no such number."""
    numbers = [str(place) for place in range(1, filled_width(rows) + 1)]
    is_pandas_header = rows[0] == ["0", *numbers[:-1]]
    return numbers if not is_pandas_header and set(stated) <= set(numbers) else None


def listing(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:LISTED])


def find(column: Column, names: Sequence[str]) -> str | None:
    if found := present([column.stated] if column.stated else column.names, names):
        return found[0]
    if column.stated:
        raise InputError(
            t"there is no column {column.stated!r}. Choose from {listing(names)}.", columns=[*names[:LISTED]]
        )
    if column.required:
        remedy = (
            t"Name one of {listing(names)} with {column.option}"
            if column.option
            else t"Call one of {listing(names)} {column.names[0]!r}"
        )
        raise InputError(
            t"it is not clear which column holds {Text(column.role)}. {remedy}.", columns=[*names[:LISTED]]
        )
    return None


def choose_columns[Choice](
    source: Source, line: int | None, choose: Callable[[Sequence[str]], Choice], names: Sequence[str]
) -> Choice:
    """`choose`, with the file and the line in any error."""
    try:
        return choose(names)
    except InputError as error:
        others = t" To read just one sheet, use {Option('sheet')}." if source.sheet else ""
        raise source.fault(line, t"{error}{others}", **error.details) from None
