"""Records from text lines, JSON Lines, CSV and TSV."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from textkin.files.source import Source
from textkin.files.tables import NumberReader, Table, read_delimited, settle_marks

_TEXT_NAMES = (
    "text",
    "content",
    "question",
    "body",
    "sentence",
    "title",
    "文本",
    "正文",
    "内容",
    "问题",
    "标题",
)
_TITLE_NAMES = ("title", "标题")
_ID_NAMES = ("id", "_id", "编号")
_UNREAD = (".xlsx", ".xls", ".parquet", ".pdf", ".docx", ".doc", ".zip", ".html", ".htm", ".xml")


@dataclass(frozen=True)
class Fields:
    """The columns that the user named; the others are found by their usual names."""

    text: Sequence[str] = ()
    id: str | None = None


@dataclass(frozen=True)
class FileRecord:
    line: int
    id: Any
    text: Any
    """Empty for a blank row, which the caller counts and skips."""
    metadata: dict[str, Any]


def read_records(source: Source, fields: Fields) -> Iterator[FileRecord]:
    suffix = source.plain_name.suffix.lower()
    if suffix in (".csv", ".tsv"):
        headings = {name.lower() for name in (*(fields.text or _TEXT_NAMES), fields.id or "id")}
        return _from_table(source, read_delimited(source, headings), fields)
    if suffix in (".jsonl", ".ndjson"):
        return _from_objects(source, _json_lines(source), fields)
    if suffix == ".json":
        return _from_objects(source, _json_list(source), fields)
    if suffix in _UNREAD or source.path.is_dir():
        raise source.fault(
            None, "textkin reads files of text lines, JSON, JSON Lines, CSV and TSV. Save it as one of those."
        )
    if fields.text or fields.id:
        raise source.fault(
            None, "it is read as a text a line, so it has no columns. End its name in .csv, .tsv or .jsonl."
        )
    return (FileRecord(number, None, line.strip(), {}) for number, line in enumerate(source.lines(), 1))


def _json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(source.lines(), 1):
        try:
            yield number, orjson.loads(line) if line.strip() else ""
        except orjson.JSONDecodeError as error:
            raise source.fault(
                number,
                f"this is not JSON ({error.msg}). Put one whole object on each line, or name a list .json.",
            ) from None


def _json_list(source: Source) -> Iterator[tuple[int, Any]]:
    try:
        items = orjson.loads("".join(source.lines()))
    except orjson.JSONDecodeError as error:
        raise source.fault(
            error.lineno,
            f"this is not JSON ({error.msg}). Correct it or, with an object a line, name the file .jsonl.",
        ) from None
    if not isinstance(items, list):
        raise source.fault(None, "it holds no list. Give a JSON list of objects or strings.")
    return enumerate(items, 1)


def _from_objects(source: Source, objects: Iterable[tuple[int, Any]], fields: Fields) -> Iterator[FileRecord]:
    chosen: dict[tuple[str, ...], tuple[list[str], str | None]] = {}
    for line, item in objects:
        if isinstance(item, str):
            yield FileRecord(line, None, item.strip(), {})
            continue
        if not isinstance(item, dict):
            raise source.fault(line, 'this is not an object. Write {"id": ..., "text": ...}.')
        if (names := tuple(item)) not in chosen:
            chosen[names] = _choose(source, line, names, fields)
        yield _record(source, line, item, *chosen[names])


def _from_table(source: Source, table: Table, fields: Fields) -> Iterator[FileRecord]:
    if not table.header:
        return
    texts, id_ = _choose(source, None, table.header, fields)
    numbers = {name: NumberReader() for name in table.header if name not in (*texts, id_)}
    places = [table.header.index(name) for name in texts]

    def filled() -> Iterator[tuple[int, list[tuple[str, str]]]]:
        """A row without text, such as one of units, has no say in what its columns hold."""
        for line, row in table.rows():
            pairs = zip(table.header, row, strict=True) if any(row[place] for place in places) else ()
            yield line, [(name, cell) for name, cell in pairs if cell]

    for line, pairs in filled() if numbers else ():
        for name, cell in pairs:
            if name in numbers:
                numbers[name].see(line, cell)
    settle_marks(source, numbers.values(), table.decimal_mark)
    for line, pairs in filled():
        cells = {
            name: value
            for name, cell in pairs
            if (value := numbers[name].read(cell) if name in numbers else cell) is not None
        }
        yield _record(source, line, cells, texts, id_)


def _choose(
    source: Source, line: int | None, names: Sequence[str], fields: Fields
) -> tuple[list[str], str | None]:
    """The columns that make the text, and the one that holds the id."""
    spelt = {name.strip().lower(): name for name in reversed(names)}
    listing = ", ".join(map(repr, names[:30]))
    for asked in filter(None, (*fields.text, fields.id)):
        if asked not in names and asked.lower() not in spelt:
            raise source.fault(line, f"there is no column {asked!r}. Choose from {listing}.")

    def present(wanted: Iterable[str]) -> list[str]:
        return [
            name if name in names else spelt[name.lower()]
            for name in wanted
            if name in names or name.lower() in spelt
        ]

    id_ = next(iter(present([fields.id] if fields.id else _ID_NAMES)), None)
    if fields.text:
        return present(fields.text), id_
    usual = present(_TEXT_NAMES)[:1]
    if not usual:
        raise source.fault(
            line, f"it is not clear which column holds the text. Name one of {listing} with --text-field."
        )
    return list(dict.fromkeys([*present(_TITLE_NAMES)[:1], *usual])), id_


def _record(
    source: Source, line: int, item: dict[str, Any], texts: list[str], id_name: str | None
) -> FileRecord:
    parts = [item[name] for name in texts if item.get(name) is not None]
    if not all(isinstance(part, str) for part in parts):
        raise source.fault(
            line, f"{' or '.join(texts)} is not a string. Quote it, or name another field with --text-field."
        )
    text, id_ = "\n".join(filter(None, map(str.strip, parts))), item.get(id_name or "")
    if text and id_name and id_ in (None, ""):
        raise source.fault(line, f"{id_name} is empty. Give every row an id, or remove that column.")
    metadata = {name: value for name, value in item.items() if name not in texts and name != id_name}
    if isinstance(metadata.get("metadata"), dict | None) and not metadata.keys() & (
        metadata.get("metadata") or {}
    ):
        metadata |= metadata.pop("metadata", None) or {}
    return FileRecord(line, str(id_) if type(id_) is int else id_, text, metadata)
