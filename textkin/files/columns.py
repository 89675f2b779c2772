"""A file's first rows, and the roles that its columns would get, so that a person can check them first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from statistics import median
from typing import Literal

import orjson

from textkin.errors import InputError
from textkin.files import pairs, records
from textkin.files.documents import DOCUMENT_FORMATS, read_document
from textkin.files.entries import is_answer, is_variants
from textkin.files.objects import OBJECT_FORMATS, read_objects
from textkin.files.rows import Headings, numbered, read_tables
from textkin.files.source import MAX_ROW_CHARACTERS, Source
from textkin.files.workbooks import as_text, sheet_names

Purpose = Literal["records", "pairs"]

_BINARY = ("workbook", "parquet", "pdf", "docx", "pptx", "epub")
_ROWS = 5
_COLUMNS = 100
_CELL_CHARACTERS = 200
_PAIR_HEADINGS = Headings([*chain(*pairs.TEXT_NAMES), *pairs.QUESTIONS, *pairs.LABEL_NAMES.split()])


@dataclass(frozen=True)
class Columns:
    kind: Literal["table", "objects", "lines", "document"]
    columns: list[str] = field(default_factory=list)
    """Their names or, without a header, their numbers. Lines and documents have none."""
    rows: list[list[str]] = field(default_factory=list)
    header: bool = True
    roles: dict[str, list[str]] = field(default_factory=dict)
    """The columns that are found without being named, by the option that would name them."""
    sheets: list[str] = field(default_factory=list)
    encoding: str | None = None


def read_columns(source: Source, purpose: Purpose, header: bool | None = None) -> Columns:
    """`header` says whether a table has one. Bad rows are passed over: no choice of columns mends them."""
    bad_rows: dict[tuple[str, int], InputError] = {}
    source, fields = replace(source, bad_rows=bad_rows), records.Fields()
    headings = _PAIR_HEADINGS if purpose == "pairs" else fields.headings()
    if source.format in DOCUMENT_FORMATS and purpose == "records":
        found = Columns("document", rows=[[read_document(source).text]])
    elif source.format in OBJECT_FORMATS:
        found = _of_objects(source, purpose, headings)
    elif purpose == "records" and records.holds_lines(source, fields, headings):
        lines = filter(str.strip, source.lines(MAX_ROW_CHARACTERS))
        found = Columns("lines", rows=[[line] for line in islice(lines, _ROWS)])
    else:
        found = _of_table(source, purpose, headings, header)
    if not found.rows and len(found.sheets) < 2 and header is None:
        raise next(iter(bad_rows.values()), source.fault(None, "it is empty. Choose another file."))
    return replace(
        found,
        columns=found.columns[:_COLUMNS],
        rows=[[cell[:_CELL_CHARACTERS] for cell in row[:_COLUMNS]] for row in found.rows],
        encoding=None if source.format in _BINARY else source.encoding,
    )


def _of_objects(source: Source, purpose: Purpose, headings: Headings) -> Columns:
    items = [*islice((item for _, item in read_objects(source, headings) if item), _ROWS)]
    if not (objects := [item for item in items if isinstance(item, dict)]):
        return Columns("lines", rows=[[_cell(item)] for item in items])
    names = [*dict.fromkeys(chain(*objects))]
    rows = [[_cell(item.get(name)) for name in names] for item in objects]
    return Columns("objects", names, rows, roles=_roles(purpose, [*objects[0]]))


def _cell(value: object) -> str:
    return orjson.dumps(value, default=str).decode() if isinstance(value, list | dict) else as_text(value)


def _of_table(source: Source, purpose: Purpose, headings: Headings, header: bool | None) -> Columns:
    inferred: list[str] = []

    def namer(rows: list[list[str]]) -> list[str] | None:
        is_pairs = purpose == "pairs" and not header
        inferred[:] = (is_pairs and pairs.headless_names(pairs.PairFields(), headings, rows)) or []
        has_header = not inferred and _has_header(rows, headings) if header is None else header
        return None if has_header else numbered((), rows)

    sheets = sheet_names(source) if source.format == "workbook" else []
    for table in read_tables(source, headings, namer):
        rows = [*islice((row for _, row in table.rows() if any(row)), _ROWS)]
        is_note = table.among_several and table.headless and len(table.header) == 1 and header is None
        if table.header and (source.sheet or not is_note):
            if table.headless:
                by_name = _roles(purpose, inferred or ["text"] * (len(table.header) == 1))
                place = {name: str(number) for number, name in enumerate(inferred or ["text"], 1)}
                roles = {option: [place[name] for name in names] for option, names in by_name.items()}
            else:
                roles = _roles(purpose, table.header)
            return Columns("table", table.header, rows, not table.headless, roles, sheets)
    return Columns("lines", sheets=sheets)


def _has_header(rows: list[list[str]], headings: Headings) -> bool:
    """In doubt it has none, as a stray record does less harm than a lost one."""
    first, *below = rows
    if any(cell in headings or is_answer(cell) or is_variants(cell) for cell in first):
        return True
    # Below a title, which fills fewer cells.
    if any(
        sum(map(bool, first)) < sum(map(bool, row)) and any(cell in headings for cell in row)
        for row in below[:5]
    ):
        return True
    if not all(pairs.HEADING.fullmatch(cell) and not cell[0].isdecimal() for cell in first if cell):
        return False
    columns = [
        (heading, cells)
        for place, heading in enumerate(first)
        if heading and (cells := [row[place] for row in below if place < len(row) and row[place]])
    ]
    if any(not _has_digit(heading) and all(map(_is_code, cells)) for heading, cells in columns):
        return True
    return len(below) > 2 and all(2 * len(heading) < median(map(len, cells)) for heading, cells in columns)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdecimal, cell))


def _is_code(cell: str) -> bool:
    return cell.isascii() and " " not in cell and _has_digit(cell)


def _roles(purpose: Purpose, names: Sequence[str]) -> dict[str, list[str]]:
    if purpose == "pairs":
        with suppress(InputError):
            *texts, label = pairs.choose_pair(pairs.PairFields(), names)
            return {"text_field": [*filter(None, texts)], "label_field": [label] if label else []}
        return {}
    try:
        layout = records.choose_layout(records.Fields(), names)
    except InputError:  # The other roles can be told without the text's.
        layout = replace(records.choose_layout(records.Fields(["\0"]), [*names, "\0"]), texts=[])
    return {
        "text_field": layout.texts,
        "variant_field": layout.wordings,
        "answer_field": [*filter(is_answer, names)][:1],
        "id_field": [layout.id] if layout.id else [],
    }
