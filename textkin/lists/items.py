"""A list in memory, from a file, a collection or Python, with every row and column that it had."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError, NotFoundError
from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.objects import ID_NAMES, OBJECT_FORMATS, read_objects
from textkin.files.records import BLANK_ROWS, Fields, FileRecord, read_records
from textkin.files.rows import Headings, numbered, present, read_tables
from textkin.files.source import Source, open_sources
from textkin.indexer.collection import Collection
from textkin.indexer.duplicates import stored_vectors
from textkin.indexer.ingest.read import Skipped, describe
from textkin.indexer.ingest.whole_texts import read_whole_texts
from textkin.indexer.locations import Location
from textkin.indexer.records import Record
from textkin.indexer.store import Store
from textkin.messages import Text
from textkin.runtime.network import Floats
from textkin.text.checks import text_fault

log = logging.getLogger(__name__)

MAX_ROWS = 1_000_000

type Listed = Iterable[str | Record | Mapping[str, Any] | Sequence[str]]
type Input = str | os.PathLike[str] | Source | Collection | Items | Listed
"""A list for `match` and the like. A string is a file, else a collection's name, else a folder."""


class Reading(TypedDict, total=False):
    """How files are read, as for `Store.index_files`, and the store in which names are looked up."""

    text_fields: Sequence[str] | None
    id_field: str | None
    encoding: str | None
    format: str | None
    sheet: str | None
    store: Store | Location


@dataclass(frozen=True)
class Items:
    name: str
    records: list[Record]
    """A row without text keeps its place. The metadata is the row's other columns."""
    originals: list[Any]
    """Each row as it was given: a text, or its cells by column."""
    encoder: Encoder | None = None
    vectors: Floats | None = None
    """A collection's encoder and its unit vectors, where it has them."""

    def __len__(self) -> int:
        return len(self.records)

    @property
    def texts(self) -> list[str]:
        return [record.text for record in self.records]


def read_items(given: Input, reading: Reading, most: int = MAX_ROWS) -> Items:
    if unknown := reading.keys() - Reading.__optional_keys__:
        raise InputError(t"There is no option {unknown.pop()}. Check its spelling.")
    stated = reading.get("text_fields") or ()
    fields = Fields([stated] if isinstance(stated, str) else stated, reading.get("id_field"))
    with ExitStack() as opened:
        if isinstance(given, str | os.PathLike):
            given = _opened(given, reading, opened)
        if isinstance(given, Items):
            return given
        if isinstance(given, Collection):
            return _from_collection(given, most)
        if isinstance(given, Source):
            return _gathered(given.label, _from_file(given, fields, most), most)
        if isinstance(given, bytes | Mapping) or not isinstance(given, Iterable):
            raise InputError(
                t"Expected a list of texts or records, a path or a collection, not {type(given).__name__}."
            )
        if hasattr(given, "columns"):  # Iterating over a data frame would give its headings.
            raise InputError('Give a data frame as its rows. In pandas, that is frame.to_dict("records").')
        return _gathered(Text("the list"), _from_python(given, fields), most)


def read_second(given: Input, reading: Reading, prefix: str, own: Reading, most: int = MAX_ROWS) -> Items:
    """A job's other list. Where no columns of its `own` are named, it has the first's or the usual ones."""
    stated: Any = {**reading}
    if isinstance(given, str | os.PathLike) and (named := Source(Path(given), "").format):
        stated |= {"format": None} | ({} if named == "workbook" else {"sheet": None})
    stated |= {name: value for name, value in own.items() if value}
    while True:
        try:
            return read_items(given, stated, most)
        except InputError as error:
            absent = [
                name
                for name in ("id_field", "text_fields")
                if stated.get(name) and not own.get(name) and "columns" in error.details
                if not _has_columns(error.details["columns"], stated[name])
            ]
            if not absent:
                error.change_options(
                    lambda option: (
                        option._replace(name=f"{prefix}_{option.name}")
                        if option.name in ("text_field", "id_field", "sheet")
                        else option
                    )
                )
                raise
            stated |= dict.fromkeys(absent)


def _has_columns(columns: list[str], names: str | Sequence[str]) -> bool:
    return all(name in Headings(columns) for name in ([names] if isinstance(names, str) else names))


def _opened(given: str | os.PathLike[str], reading: Reading, opened: ExitStack) -> Source | Collection:
    """A collection is often called after the folder that it was made from; `./NAME` is the folder."""
    path = Path(given).expanduser()
    is_there = given == "-" or os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a long name.)
    if isinstance(given, str) and given != "-" and (not is_there or path.is_dir()):
        with suppress(NotFoundError):
            store = reading.get("store")
            store = store if isinstance(store, Store) else opened.enter_context(Store(store, create=False))
            if given in store:
                return store[given]
    if not is_there:
        raise NotFoundError(t"There is no file or collection {os.fspath(given)[:200]!r}. Check the name.")
    how = reading.get("encoding"), reading.get("format"), reading.get("sheet")
    return replace(opened.enter_context(open_sources([path], *how))[0], tell=partial(log.info, "%s"))


def _gathered(name: str, rows: Iterable[tuple[Record, Any]], most: int) -> Items:
    items = Items(name, [], [])
    for record, original in rows:
        items.records.append(record)
        items.originals.append(original)
        _check_size(name, len(items), most)
    if not any(items.texts):
        raise InputError(t"There is no text in {name}. Check what it holds.")
    return items


def _check_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(t"There are over {most:,} rows in {name}, which is the limit. Split it.")


def _from_collection(collection: Collection, most: int) -> Items:
    _check_size(collection.name, len(collection), most)
    while True:
        meta, encoder = collection.bind()
        with collection.reading() as transaction:
            if transaction.meta.same_encoder(meta):
                rows, vectors = stored_vectors(transaction)
                break
    if not rows:
        raise InputError(t"The collection {collection.name!r} is empty. Index something first.")
    records = [row.record() for row in rows]
    return Items(collection.name, records, list(map(_as_object, records)), encoder, vectors)


def _as_object(record: Record) -> dict[str, Any]:
    own = {"id": record.id, "text": record.text} | ({"variants": record.variants} if record.variants else {})
    return own | record.metadata | own


def is_missing(value: object) -> bool:
    """NaN and NA are what pandas has for an empty cell."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"


def as_name(value: object) -> str:
    """An id or a label, or "" for none. pandas makes floats of whole numbers if their column has a gap."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return "" if is_missing(value) else str(value)


def _from_python(listed: Listed, fields: Fields) -> Iterator[tuple[Record, Any]]:
    """Without an id, a row has its position. A pair is a text and its label."""
    names, id_name = fields.text or ["text"], fields.id or "id"
    original: Any
    for place, item in enumerate(listed):
        if isinstance(item, str) or is_missing(item):
            record, original = Record(str(place), item if isinstance(item, str) else ""), item
        elif isinstance(item, Record):
            record, original = item, _as_object(item)
        else:
            is_pair = isinstance(item, tuple | list) and len(item) == 2
            original = dict(zip(("text", "label"), item, strict=True)) if is_pair else item
            if not isinstance(original, Mapping) or not all(name in original for name in names):
                raise InputError(
                    t"Row {place} (counting from 0) is no text and has no {names[0]!r}. "
                    t'Give a string, or {{"id": ..., "{names[0]}": ...}}.',
                    columns=list(map(str, original)) if isinstance(original, Mapping) else [],
                )
            others = _other_columns(original, [id_name, *names])
            variants = others.pop("variants") if isinstance(others.get("variants"), list) else []
            parts: list[Any] = [original[name] for name in names if not is_missing(original[name])]
            text = next((part for part in parts if not isinstance(part, str)), None)
            text = "\n".join(parts) if text is None else text
            record = Record(as_name(original.get(id_name)) or str(place), text, others, variants)
        if fault := text_fault(record.text, blank_ok=True):
            raise InputError(t"The text of row {place} (counting from 0) {fault}")
        for fault in filter(None, map(text_fault, record.variants)):
            raise InputError(t"A variant of row {place} (counting from 0) {fault}")
        yield replace(record, text="") if record.text.isspace() else record, original


def _from_file(source: Source, fields: Fields, most: int) -> Iterator[tuple[Record, Any]]:
    """Without an id, a row has its number, from 1. Ids may repeat, as they do in a list with repeats."""
    if source.path.is_dir() or source.format in DOCUMENT_FORMATS:
        yield from ((each, _as_object(each)) for each in read_whole_texts([source], fields, _log_skipped))
        return
    rows = list(_with_originals(source, fields, most))
    # By each set of columns: those that hold the text in every row that has one, and the one with the id.
    holders: dict[tuple[str, ...], list[str]] = {}
    for read, cells in rows:
        if isinstance(cells, dict) and read and read.text:
            names = holders.get(tuple(cells), list(cells))
            holders[tuple(cells)] = [name for name in names if str(cells[name]).strip() == read.text]
    id_names = {names: present([fields.id] if fields.id else ID_NAMES, names)[:1] for names in holders}
    for number, (read, original) in enumerate(rows, 1):
        text, id_, others = read.text if read else "", read and read.id, {}
        if isinstance(original, dict):
            id_name, holder = id_names.get(tuple(original), []), holders.get(tuple(original), [])[:1]
            id_ = original[id_name[0]] if id_ is None and id_name else id_
            others = _other_columns(original, id_name + holder)
        if fault := text_fault(text, blank_ok=True):
            raise source.fault(read.line if read else None, t"the text {fault}")
        variants = [*read.variants] if read and text else []
        yield Record(str(number if id_ in (None, "") else id_), text, others, variants), original


def _other_columns(cells: Mapping[str, Any], used: list[str]) -> dict[str, Any]:
    others = {name: value for name, value in cells.items() if name not in used}
    return others.pop("metadata") | others if isinstance(others.get("metadata"), dict) else others


def _with_originals(source: Source, fields: Fields, most: int) -> Iterator[tuple[FileRecord | None, Any]]:
    """Each row as `index` reads it, and as it was written, before cells became numbers and dates."""
    stated = [*fields.text, *filter(None, [fields.id])]
    headings = fields.headings()
    records, quiet = [*islice(read_records(source, fields), most + 1)], replace(source, tell=None)
    _check_size(source.label, len(records), most)
    if source.format in OBJECT_FORMATS:
        objects = (item for _, item in read_objects(quiet, headings))
        yield from ((read, item) for read, item in zip(records, objects, strict=True) if item)
        return
    by_line = {}
    for read in records:
        if read.text:
            by_line[read.source.sheet, read.line] = read
        elif read.skipped != BLANK_ROWS:
            log.info(Text(t"Skipped ({read.skipped}): {read.detail or source.label}"))
    has_columns = stated or any(each.id or each.metadata or each.variants for each in by_line.values())
    if source.format == "lines" or not (source.format or has_columns):
        yield from ((read, read.text) for read in by_line.values())
        return
    for table in read_tables(quiet, headings, partial(numbered, stated) if fields.text else None):
        sheet = {"sheet": table.source.sheet} if table.among_several and "sheet" not in table.header else {}
        for line, row in table.rows() if table.header else ():
            if any(row):
                cells = dict.fromkeys(table.header, "") | dict(zip(table.header, row, strict=False))
                yield by_line.get((table.source.sheet, line)), cells | sheet


def _log_skipped(skipped: dict[str, Skipped]) -> None:
    for line in describe(skipped):
        log.info("%s", line)
