"""Records from any file or folder: which column is the text, which the id, and what becomes metadata."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import compress, starmap
from operator import itemgetter
from typing import Any

from textkin.errors import InputError, MissingExtraError, Option
from textkin.files.dates import DateReader, is_date, needs_reading
from textkin.files.documents import DOCUMENT_FORMATS, extract, read_document
from textkin.files.entries import (
    LABEL_NAMES,
    PROBLEM_NAMES,
    QUESTION_NAMES,
    is_answer,
    is_variants,
    split_variants,
)
from textkin.files.folders import walk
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
from textkin.files.source import MAX_ROW_CHARACTERS, Source, naming_bad_rows
from textkin.files.tables import Table
from textkin.files.values import cell_readers, date_readers
from textkin.messages import Text

AMBIGUOUS_DATES = Text("reading of ambiguous dates")
BLANK_ROWS = Text("rows without text")
EMPTY_FILES = Text("empty files")
TITLE_LINES = Text("lines above the header")
UNCHANGED = Text("unchanged documents")

_TEXTS = (
    *("text", "content", "contents", "question", "body", "sentence"),
    *("文本", "正文", "内容", "內容", "问题", "問題", "句子"),
    *TITLE_NAMES,
    *QUESTION_NAMES,
    *("问题描述", "問題描述", "工单内容", "反馈内容"),
)
_TICKET = ("subject", "description")
"""Together, and beside no usual text, these are a ticket's."""

_TEXT_OPTION = t"{Option('text_field')} or, if those are no headings, give the column's number"
_UNREAD = (".doc", ".ppt", ".odt", ".odp", ".rtf", ".xml", ".svg")
_JSON_START = re.compile(r"""\s*(\[\s*$|\[?\s*\{\s*("[^"]*"\s*:|$)|\["[^"]*"\s*[],])""")

_LABELS = Headings(LABEL_NAMES)
_is_question = lru_cache(maxsize=256)(Headings(QUESTION_NAMES).__contains__)

Unchanged = Callable[[Source, dict[str, Any]], bool]
"""Whether a document, with this metadata, need not be read again."""


@dataclass(frozen=True)
class Fields:
    """The columns that the user named; the others are found by their usual names."""

    text: Sequence[str] = ()
    id: str | None = None

    def headings(self) -> Headings:
        """The names by which a header row is recognised."""
        return Headings((*(self.text or _TEXTS), *([self.id] if self.id else ID_NAMES)))


@dataclass(slots=True)  # Frozen, it would take longer to make than its line takes to read.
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


@dataclass(frozen=True)
class Layout:
    """What a row's columns are for. The rest are metadata."""

    id: str | None
    texts: list[str]
    wordings: list[str]
    """Those that list variants, or hold the question in another language."""


def read_records(
    source: Source, fields: Fields, unchanged: Unchanged = lambda source, metadata: False
) -> Iterator[FileRecord]:
    return naming_bad_rows(source, partial(_read, fields, unchanged))


def _read(fields: Fields, unchanged: Unchanged, source: Source) -> Iterator[FileRecord]:
    headings = fields.headings()
    if source.path.is_dir():
        yield from _from_folder(source, unchanged)
    elif source.format in DOCUMENT_FORMATS:
        text, outline = ("", None) if unchanged(source, {}) else read_document(source)
        yield FileRecord(source, None, None, text, {}, UNCHANGED, outline=outline)
    elif source.format in OBJECT_FORMATS:
        yield from with_dates(
            lambda source: from_objects(source, read_objects(source, headings), fields), source
        )
    elif holds_lines(source, fields, headings):
        for number, line in enumerate(source.lines(MAX_ROW_CHARACTERS), 1):
            yield FileRecord(source, number, None, line.strip(), {})
    else:
        stated = [*fields.text, *filter(None, [fields.id])]
        for table in read_tables(source, headings, partial(numbered, stated) if fields.text else None):
            yield from from_table(table, fields)


def holds_lines(source: Source, fields: Fields, headings: Headings) -> bool:
    """A file whose name tells no format has a text a line, unless it plainly has columns."""
    if source.format:
        return source.format == "lines"
    if source.plain_name.suffix.lower() in _UNREAD:
        raise source.fault(None, "textkin does not read this format. Save it as docx, pptx, PDF or CSV.")
    first, *others = [line[:4096] for line in source.opening_lines(1) if line.strip()][:5] or [""]
    if _JSON_START.match(first):
        raise source.fault(
            None,
            t"it starts like JSON. Give {Option('format', 'json')}, or else {Option('format', 'lines')}.",
        )
    cells = [cell.strip('" ') for cell in re.split("[\t,;]", first)]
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
                kind = Text("PDFs without text, such as scans") if source.format == "pdf" else EMPTY_FILES
                text, outline = extract(source)
                record = replace(record, text=text, outline=outline, skipped=kind)
        except InputError as error:
            record = replace(record, skipped=Text("binary or unreadable files"), detail=error.message)
        except MissingExtraError as error:
            record = replace(
                record, skipped=Text("files that need an extra"), detail=Text(t"{source.label}: {error}")
            )
        yield record


def printable(path: str) -> str:
    """A file's name need not be Unicode."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def from_objects(source: Source, objects: Objects, fields: Fields) -> Iterator[FileRecord]:
    chosen: dict[tuple[str, ...], Layout] = {}
    for line, item in objects:
        if isinstance(item, str) or item in (None, {}):
            yield FileRecord(source, line, None, (item or "").strip(), {})
            continue
        if not isinstance(item, dict):
            source.refuse(line, 'this is not an object. Write {"id": ..., "text": ...}.')
            continue
        if not (layout := chosen.get(names := tuple(item))):
            layout = choose_columns(source, line, partial(choose_layout, fields), names)
            if not chosen:
                _tell_text(source, fields, layout, [name for name in names if isinstance(item[name], str)])
            elif len(chosen) == KEY_SETS:
                chosen.clear()
            chosen[names] = layout
        if not fields.text and item[layout.texts[-1]] in (None, ""):
            # Merged exports give every row every key, and fill one.
            blank = [name for name in present(_TEXTS, names) if item[name] in (None, "")]
            if any(isinstance(item[name], str) and item[name] for name in present(_TEXTS, names)):
                item = {name: value for name, value in item.items() if name not in blank}
                layout = choose_layout(fields, [*item])
        yield _record(source, line, item, layout)


def with_dates(read: Callable[[Source], Iterator[FileRecord]], source: Source) -> Iterator[FileRecord]:
    """JSON has no dates, only strings. The first that may be one has the whole file looked through."""
    dates: dict[str, DateReader] | None = None
    for record in read(source):
        for name, value in record.metadata.items():
            if type(value) is str and needs_reading(value) and is_date(value, name):
                if dates is None:
                    records = read(replace(source, tell=None))
                    dates, ambiguous = date_readers((each.line or 0, each.metadata) for each in records)
                    yield from _doubts(source, ambiguous)
                record.metadata[name] = dates[name].read(value) if name in dates else value
        yield record


def _doubts(source: Source, ambiguous: list[DateReader]) -> Iterator[FileRecord]:
    for line, reason in map(DateReader.doubt, ambiguous):
        yield FileRecord(source, line, None, "", {}, AMBIGUOUS_DATES, str(source.fault(line, reason)))


def from_table(table: Table, fields: Fields) -> Iterator[FileRecord]:
    source = table.source
    if table.skipped:
        yield FileRecord(source, 0, None, "", {}, table.skipped, f"{source.label}, {source.sheet!r}")
    if not table.header:
        return
    header, layout = table.header, choose_columns(source, None, partial(choose_layout, fields), table.header)
    _tell_text(source, fields, layout, header)
    if source.tell and table.headless:
        source.tell(Text(t"{source.label}: {assumption(table)}"))
    for line, row in table.title:
        detail = Text(t"{source.label}, line {line}: {' '.join(filter(None, row))[:60]}")
        yield FileRecord(source, line, None, "", {}, TITLE_LINES, detail)
    sheet = {"sheet": source.sheet} if table.among_several and "sheet" not in table.header else {}
    places = [
        place
        for place, name in enumerate(header)
        if name in layout.texts or (not fields.text and (is_variants(name) or _is_question(name)))
    ]
    # A row without text, such as one of units, has no say in what its columns hold.
    texts_of = itemgetter(*places, places[0])
    others = {
        place: name
        for place, name in enumerate(header)
        if name not in (*layout.texts, layout.id) and not is_variants(name)
    }
    filled = (each for each in table.rows() if any(texts_of(each[1])))
    readers, ambiguous = cell_readers(table, others, filled if others else ())
    yield from _doubts(source, ambiguous)

    def record_of(line: int, row: list[str]) -> FileRecord:
        if not any(texts_of(row)):
            return FileRecord(source, line, None, "", {})
        cells: dict[str, Any] = dict(compress(zip(header, row), row))  # noqa: B905 (`strict` slows it down)
        for name, read in readers.items():
            if name in cells:
                cells[name] = value = read(cells[name])
                if value is None:
                    del cells[name]
        return _record(source, line, cells | sheet if sheet else cells, layout)

    if source.format == "workbook":
        yield from _with_wordings(table, layout, record_of)
    else:
        yield from starmap(record_of, table.rows())


def _with_wordings(
    table: Table, layout: Layout, record_of: Callable[[int, list[str]], FileRecord]
) -> Iterator[FileRecord]:
    """Under one merged text or id, a row without an answer of its own is another wording."""
    held: list[FileRecord] = []  # The last entry, and the blank rows below it.
    for line, row in table.rows():
        record = record_of(line, row)
        if held and (merged := table.merged.get(line)):
            own = {name for place, name in enumerate(table.header) if row[place] and place not in merged}
            has_text = not own.isdisjoint(layout.texts)
            if layout.id not in own and (not has_text or (record.id and not any(map(is_answer, own)))):
                if wordings := [record.text] * has_text + [*record.variants]:
                    held[0].variants = [*dict.fromkeys([*held[0].variants, *wordings])]
                    continue
                record = FileRecord(table.source, line, None, "", {})
        if record.text or record.variants:
            yield from held
            held.clear()
        held.append(record)
    yield from held


def choose_layout(fields: Fields, names: Sequence[str]) -> Layout:
    if {"textkin", "fingerprint"} <= set(names):
        raise InputError("this is a collection's export. Read it with `textkin collections import`.")
    id_ = find(Column("the id", ID_NAMES, stated=fields.id, required=False), names)
    problems = PROBLEM_NAMES if any(map(is_answer, names)) else ()
    usual = [name for name in _TEXTS if name not in TITLE_NAMES and name != "query"] + [*problems, *_TEXTS]
    ticket = [] if fields.text or present(usual, names) else present(_TICKET, names)
    stated = fields.text or (ticket if len(ticket) == len(_TICKET) else [""])
    found = [find(Column("the text", usual, _TEXT_OPTION, name), names) for name in stated]
    titles = [] if fields.text else present(TITLE_NAMES, names)[:1]
    texts = [*dict.fromkeys([*titles, *filter(None, found)])]
    is_asked = not fields.text and _is_question(texts[-1])
    wordings = [
        name
        for name in names
        if name not in texts and name != id_ and (is_variants(name) or (is_asked and _is_question(name)))
    ]
    return Layout(id_, texts, wordings)


def _tell_text(source: Source, fields: Fields, layout: Layout, names: Sequence[str]) -> None:
    used = {layout.id, *layout.texts, *layout.wordings}
    others = [name for name in names if name not in used and not is_answer(name) and name not in _LABELS]
    if source.tell and not fields.text and others:
        source.tell(
            Text(
                t"{source.label}: the text is {listing(layout.texts)}, and not {listing(others)}. "
                t"Repeat --text-field to join columns."
            )
        )


def _record(source: Source, line: int, item: dict[str, Any], layout: Layout) -> FileRecord:
    """What is left of the item becomes the record's metadata."""
    text, id_ = "", item.get(layout.id) if layout.id else None
    for name in layout.texts:
        if isinstance(part := item.pop(name, None), str):
            part = part.strip()
            text = f"{text}\n{part}" if text and part else text or part
        elif part is not None:
            source.refuse(
                line, t"{name} is not a string. Quote it, or name another field with {Option('text_field')}."
            )
    if layout.id:
        item.pop(layout.id, None)
        if text and id_ in (None, ""):
            source.refuse(line, t"{layout.id} is empty. Give every row an id, or remove that column.")
    variants: list[str] = []
    for name in layout.wordings:
        if is_variants(name) and (listed := split_variants(item.get(name))) is not None:
            variants += listed
            item.pop(name, None)
        elif isinstance(question := item.get(name), str) and question.strip():
            variants.append(question.strip())
    # A row with only the other language's question is an entry. One with only variants continues the last.
    if variants and not text and (id_ not in (None, "") or any(map(is_answer, item))):
        text, *variants = variants
    if (
        "metadata" in item
        and isinstance(inner := item["metadata"], dict | None)
        and item.keys().isdisjoint(inner or ())
    ):
        item |= item.pop("metadata") or {}
    # pandas turns a column of whole numbers into floats.
    if type(id_) is int or (type(id_) is float and id_.is_integer() and abs(id_) < 2**53):
        id_ = str(int(id_))
    return FileRecord(source, line, id_, text, item, BLANK_ROWS, None, variants)
