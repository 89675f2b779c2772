"""Records from any file or folder: which column is the text, which the id, and what becomes metadata."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from textkin.errors import InputError, MissingExtraError, Option
from textkin.files.dates import DateReader, is_date, needs_reading, settle_orders
from textkin.files.documents import DOCUMENT_FORMATS, extract, read_document
from textkin.files.entries import PROBLEM_NAMES, QUESTION_NAMES, is_answer, is_variants, split_variants
from textkin.files.folders import walk
from textkin.files.numbers import NO_VALUE, NumberReader, settle_marks
from textkin.files.objects import ID_NAMES, OBJECT_FORMATS, TITLE_NAMES, Objects, read_objects
from textkin.files.outline import Outline
from textkin.files.rows import (
    KEY_SETS,
    Column,
    Headings,
    assumption,
    choose_columns,
    find,
    listing,
    numbered,
    present,
    read_tables,
)
from textkin.files.source import Source, naming_bad_rows
from textkin.files.tables import Table

BLANK_ROWS = "rows without text"
EMPTY_FILES = "empty files"
TITLE_LINES = "lines above the header"
UNCHANGED = "unchanged documents"

_TEXTS = (
    *("text", "content", "contents", "question", "body", "sentence"),
    *("文本", "正文", "内容", "內容", "问题", "問題", "句子"),
    *TITLE_NAMES,
    *QUESTION_NAMES,
)
_TEXT_OPTION = t"{Option('text_field')} or, if those are no headings, give the column's number"
_UNREAD = (".doc", ".ppt", ".odt", ".odp", ".rtf", ".xml", ".svg")
_JSON_START = re.compile(r"""\s*(\[\s*$|\[?\s*\{\s*("[^"]*"\s*:|$)|\["[^"]*"\s*[],])""")

_is_question = lru_cache(maxsize=256)(Headings(QUESTION_NAMES).__contains__)

Unchanged = Callable[[Source, dict[str, Any]], bool]
"""Whether a document, with this metadata, need not be read again."""


@dataclass(frozen=True)
class Fields:
    """The columns that the user named; the others are found by their usual names."""

    text: Sequence[str] = ()
    id: str | None = None


@dataclass(frozen=True)
class FileRecord:
    source: Source
    """The file, or the sheet, that it is in."""
    line: int | None
    """None for a whole document."""
    id: Any
    text: Any
    """Empty for what is skipped, which the caller counts."""
    metadata: dict[str, Any]
    skipped: str = BLANK_ROWS
    """If it has no text, the kind of thing that it is."""
    detail: str | None = None
    """What went wrong in reading it."""
    variants: Sequence[str] = ()
    outline: Outline | None = None
    """Of a whole document's text."""


def read_records(
    source: Source, fields: Fields, unchanged: Unchanged = lambda source, metadata: False
) -> Iterator[FileRecord]:
    return naming_bad_rows(source, partial(_read, fields, unchanged))


def _read(fields: Fields, unchanged: Unchanged, source: Source) -> Iterator[FileRecord]:
    headings = Headings((*(fields.text or _TEXTS), *([fields.id] if fields.id else ID_NAMES)))
    if source.path.is_dir():
        yield from _from_folder(source, unchanged)
    elif source.format in DOCUMENT_FORMATS:
        text, outline = ("", None) if unchanged(source, {}) else read_document(source)
        yield FileRecord(source, None, None, text, {}, UNCHANGED, outline=outline)
    elif source.format in OBJECT_FORMATS:
        yield from _with_dates(
            lambda source: _from_objects(source, read_objects(source, headings), fields), source
        )
    elif _holds_lines(source, fields, headings):
        for number, line in enumerate(source.row_lines(), 1):
            yield FileRecord(source, number, None, line.strip(), {})
    else:
        stated = [*fields.text, *filter(None, [fields.id])]
        for table in read_tables(source, headings, partial(numbered, stated) if fields.text else None):
            yield from _from_table(table, fields)


def _holds_lines(source: Source, fields: Fields, headings: Headings) -> bool:
    """A file whose name tells no format has a text a line, unless it plainly has columns."""
    if source.format:
        return source.format == "lines"
    if source.plain_name.suffix.lower() in _UNREAD:
        raise source.fault(None, "textkin does not read this format. Save it as docx, pptx, PDF or CSV.")
    first, *others = [*islice(filter(str.strip, source.lines(4096)), 5)] or [""]
    if _JSON_START.match(first):
        raise source.fault(
            None,
            t"it starts like JSON. Give {Option('format', 'json')}, or else {Option('format', 'lines')}.",
        )
    cells = [cell.strip('" \n') for cell in re.split("[\t,;]", first)]
    is_header = len(cells) > 1 and any(cell in headings for cell in cells)
    if fields.text or fields.id or (is_header and "\t" in first):
        return False
    if is_header or (others and all("\t" in line.strip() for line in (first, *others))):
        raise source.fault(
            None,
            t"it starts like a table. Give {Option('format', 'csv')}, or else {Option('format', 'lines')}.",
        )
    return True


def _from_folder(root: Source, unchanged: Unchanged) -> Iterator[FileRecord]:
    for source, objection in walk(root):
        metadata = {"folder": printable("/".join(source.path.parts[len(root.path.parts) : -1]))}
        record = FileRecord(source, None, None, "", metadata, objection or UNCHANGED)
        try:
            if not objection and not unchanged(source, metadata):
                kind = "PDFs without text, such as scans" if source.format == "pdf" else EMPTY_FILES
                text, outline = extract(source)
                record = replace(record, text=text, outline=outline, skipped=kind)
        except InputError as error:
            record = replace(record, skipped="binary or unreadable files", detail=str(error))
        except MissingExtraError as error:
            record = replace(record, skipped="files that need an extra", detail=f"{source.label}: {error}")
        yield record


def printable(path: str) -> str:
    """A file's name need not be Unicode."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _from_objects(source: Source, objects: Objects, fields: Fields) -> Iterator[FileRecord]:
    chosen: dict[tuple[str, ...], Sequence[str | None]] = {}
    for line, item in objects:
        if isinstance(item, str) or item in (None, {}):
            yield FileRecord(source, line, None, (item or "").strip(), {})
            continue
        if not isinstance(item, dict):
            source.refuse(line, 'this is not an object. Write {"id": ..., "text": ...}.')
            continue
        if (names := tuple(item)) not in chosen:
            choice = choose_columns(source, line, partial(_choose, fields), names)
            if not chosen:
                _tell_text(source, fields, choice, [name for name in names if isinstance(item[name], str)])
            elif len(chosen) == KEY_SETS:
                chosen.clear()
            chosen[names] = choice
        id_, *texts = chosen[names]
        if not fields.text and item[texts[-1]] in (None, ""):
            # Merged exports give every row every key, and fill one.
            blank = [name for name in present(_TEXTS, names) if item[name] in (None, "")]
            if any(isinstance(item[name], str) and item[name] for name in present(_TEXTS, names)):
                item = {name: value for name, value in item.items() if name not in blank}
                id_, *texts = _choose(fields, [*item])
        yield _record(source, line, item, [*filter(None, texts)], id_, fields)


def _with_dates(read: Callable[[Source], Iterator[FileRecord]], source: Source) -> Iterator[FileRecord]:
    """JSON has no dates, only strings. The first that may be one has the whole file looked through."""
    dates: dict[str, DateReader] | None = None
    for record in read(source):
        for name, value in record.metadata.items():
            if type(value) is str and needs_reading(value) and is_date(value, name):
                dates = _date_readers(source, read(replace(source, tell=None))) if dates is None else dates
                record.metadata[name] = dates[name].read(value) if name in dates else value
        yield record


def _date_readers(source: Source, records: Iterator[FileRecord]) -> dict[str, DateReader]:
    dates: dict[str, DateReader] = {}
    for record in records:
        for name, value in record.metadata.items():
            if type(value) is str and value and (name in dates or len(dates) < KEY_SETS):
                (dates.get(name) or dates.setdefault(name, DateReader(name))).see(record.line or 0, value)
    settle_orders(source, dates.values())
    return dates


def _from_table(table: Table, fields: Fields) -> Iterator[FileRecord]:
    source = table.source
    if table.skipped:
        yield FileRecord(source, 0, None, "", {}, table.skipped, f"{source.label}, {source.sheet!r}")
    if not table.header:
        return
    id_, *chosen = choose_columns(source, None, partial(_choose, fields), table.header)
    texts = [*filter(None, chosen)]
    _tell_text(source, fields, [id_, *texts], table.header)
    if source.tell and table.headless:
        source.tell(f"{source.label}: {assumption(table)}")
    for line, row in table.title:
        detail = f"{source.label}, line {line}: {' '.join(filter(None, row))[:60]}"
        yield FileRecord(source, line, None, "", {}, TITLE_LINES, detail)
    sheet = {"sheet": source.sheet} if table.among_several and "sheet" not in table.header else {}
    places = [
        place
        for place, name in enumerate(table.header)
        if name in texts or (not fields.text and (is_variants(name) or _is_question(name)))
    ]

    def filled() -> Iterator[tuple[int, list[tuple[str, str]]]]:
        """A row without text, such as one of units, has no say in what its columns hold."""
        for line, row in table.rows():
            has_text = any(row[place] for place in places if place < len(row))
            pairs = zip(table.header, row, strict=False) if has_text else ()
            yield line, [(name, cell) for name, cell in pairs if cell]

    others = [name for name in table.header if name not in (*texts, id_) and not is_variants(name)]
    readers = _column_readers(table, others, filled()) if others else {}
    held: FileRecord | None = None
    for line, pairs in filled():
        cells = {
            name: value
            for name, cell in pairs
            if (value := readers[name](cell) if name in readers else cell) is not None
        }
        record = _record(source, line, cells | sheet, texts, id_, fields)
        if held and line in table.merged:
            own = cells.keys() - {table.header[place] for place in table.merged[line]}
            # Under one merged text or id, a row without an answer of its own is another wording.
            has_text, has_answer = not own.isdisjoint(texts), any(map(is_answer, own))
            if (not has_text and id_ not in own) or (id_ in cells and id_ not in own and not has_answer):
                wordings = [record.text] * has_text + [*record.variants]
                if wordings:
                    held = replace(held, variants=[*dict.fromkeys([*held.variants, *wordings])])
                    continue
                record = FileRecord(source, line, None, "", {})
        if not record.text and not record.variants:
            yield record
            continue
        if held:
            yield held
        held = record
    if held:
        yield held


def _column_readers(
    table: Table, names: list[str], rows: Iterator[tuple[int, list[tuple[str, str]]]]
) -> dict[str, Callable[[str], str | float | None]]:
    """For the columns that hold numbers or dates, what reads a cell."""
    numbers = {name: NumberReader(name) for name in names}
    dates = {name: DateReader(name) for name in names}
    undecided = {*names}
    for line, pairs in rows:
        for name, cell in pairs:
            if name in undecided and not NO_VALUE.fullmatch(cell):
                numbers[name].see(line, cell)
                dates[name].see(line, cell)
                if not numbers[name].marks and dates[name].is_given_up:
                    undecided.remove(name)
        if not undecided:
            break
    settle_marks(table.source, numbers.values(), table.decimal_mark)
    settle_orders(table.source, dates.values())
    numeric = {name for name in names if numbers[name].is_numeric and dates[name].others}

    def unless_placeholder(read: Callable[[str], str | float]) -> Callable[[str], str | float | None]:
        return lambda cell: None if NO_VALUE.fullmatch(cell) else read(cell)

    return {
        name: unless_placeholder(numbers[name].read if name in numeric else dates[name].read)
        for name in names
        if name in numeric or dates[name].has_dates
    }


def _choose(fields: Fields, names: Sequence[str]) -> list[str | None]:
    """The column that holds the id, then those that make the text."""
    if {"textkin", "fingerprint"} <= set(names):
        raise InputError("this is a collection's export. Read it with `textkin collections import`.")
    id_ = find(Column("the id", ID_NAMES, stated=fields.id, required=False), names)
    problems = PROBLEM_NAMES if any(map(is_answer, names)) else ()
    usual = [name for name in _TEXTS if name not in TITLE_NAMES and name != "query"] + [*problems, *_TEXTS]
    texts = [find(Column("the text", usual, _TEXT_OPTION, name), names) for name in fields.text or [""]]
    return [id_, *dict.fromkeys(texts if fields.text else [*present(TITLE_NAMES, names)[:1], *texts])]


def _tell_text(source: Source, fields: Fields, chosen: Sequence[str | None], names: Sequence[str]) -> None:
    others = [name for name in names if not (name in chosen or is_answer(name) or is_variants(name))]
    if _is_question(chosen[-1] or ""):
        others = [name for name in others if not _is_question(name)]
    if source.tell and not fields.text and others:
        source.tell(
            f"{source.label}: the text is {listing([*filter(None, chosen[1:])])}, and not {listing(others)}. "
            "Repeat --text-field to join columns."
        )


def _record(
    source: Source, line: int, item: dict[str, Any], texts: list[str], id_name: str | None, fields: Fields
) -> FileRecord:
    parts = [item[name] for name in texts if item.get(name) is not None]
    if not all(isinstance(part, str) for part in parts):
        parts = []
        source.refuse(
            line,
            t"{' or '.join(texts)} is not a string. Quote it, "
            t"or name another field with {Option('text_field')}.",
        )
    text, id_ = "\n".join(filter(None, map(str.strip, parts))), item.get(id_name or "")
    if text and id_name and id_ in (None, ""):
        source.refuse(line, f"{id_name} is empty. Give every row an id, or remove that column.")
    metadata = {name: value for name, value in item.items() if name not in texts and name != id_name}
    variants: list[str] = []
    for name in [*metadata]:
        if is_variants(name) and (listed := split_variants(metadata[name])) is not None:
            variants += listed
            del metadata[name]
        elif (
            not fields.text
            and isinstance(metadata[name], str)
            and _is_question(name)
            and _is_question(texts[-1])
        ):
            variants += [metadata[name].strip()] * bool(metadata[name].strip())
    # A row with only the other language's question is an entry. One with only variants continues the last.
    if not text and variants and (id_ not in (None, "") or any(map(is_answer, metadata))):
        text, *variants = variants
    if isinstance(metadata.get("metadata"), dict | None) and not metadata.keys() & (
        metadata.get("metadata") or {}
    ):
        metadata |= metadata.pop("metadata", None) or {}
    # pandas turns a column of whole numbers into floats.
    whole = type(id_) is int or (type(id_) is float and id_.is_integer() and abs(id_) < 2**53)
    return FileRecord(source, line, str(int(id_ or 0)) if whole else id_, text, metadata, variants=variants)
