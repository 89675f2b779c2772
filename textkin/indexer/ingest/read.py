"""Files as records with ids, and an account of what was skipped."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from textkin.errors import InputError, Message, Option
from textkin.files.entries import is_answer
from textkin.files.records import (
    BLANK_ROWS,
    EMPTY_FILES,
    UNCHANGED,
    Fields,
    FileRecord,
    printable,
    read_records,
)
from textkin.files.roles import Roles
from textkin.files.source import Source
from textkin.indexer.backend import RecordSource
from textkin.indexer.records import Row, check_record, packed_outline
from textkin.messages import Text, joined
from textkin.runtime.batching import in_batches

DOCUMENT = "document"
"""The origin of every local document. Its id is its path, which says all the rest."""
UPLOADED_DOCUMENT = "upload"
UPLOAD = "upload:"
"""Begins an upload's name."""

DIGEST = 32
"""So many characters of a document's stamp are the digest of its bytes."""

_EXAMPLES = 5
_READERS = 2
"""Raised when documents come to be read otherwise, so that unchanged files are read once more."""


@dataclass
class Skipped:
    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Survey:
    records: int = 0
    """Those that were read; unchanged documents are not."""
    unchanged: int = 0
    repeated: int = 0
    """Documents and rows that were named both alone and through their folder or workbook."""
    shared: set[RecordSource] = field(default_factory=set)
    named_sheets: set[str | None] = field(default_factory=set)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    """By kind, such as "empty files"."""
    origins: dict[int, str | None] = field(default_factory=dict)
    """Where each id came from, by its `id_hash`."""
    unread: set[Path] = field(default_factory=set)
    """Files and folders that are there but were not read, so that their records are not taken for gone."""
    unread_sheets: set[str | None] = field(default_factory=set)
    contents: array[int] = field(default_factory=lambda: array("Q"))
    """A hash of each row's text and answer, and of each document's bytes, in the order of reading."""

    def skip(self, kind: str, example: str | None = None) -> None:
        skipped = self.skipped.setdefault(str(kind), Skipped())
        skipped.count += 1
        if example and len(skipped.examples) < _EXAMPLES:
            skipped.examples.append(example if printable(example) == example else printable(example))

    def include(self, others: dict[str, Skipped]) -> None:
        for kind, more in others.items():
            own = self.skipped.get(kind, Skipped())
            self.skipped[kind] = Skipped(own.count + more.count, [*own.examples, *more.examples][:_EXAMPLES])

    def check_any(self, sources: Iterable[Source]) -> None:
        if not self.origins:
            names = ", ".join(source.label for source in sources)
            raise self.refusal(t"There is no text in {names}. Check what it holds.")

    def refusal(self, reason: Message) -> InputError:
        """With an account of what was skipped."""
        return InputError(joined("\n", [Text(reason), *describe(self.skipped)]))


@dataclass(frozen=True)
class RecordReader:
    sources: Sequence[Source]
    fields: Fields
    home: Path
    """Ids name a file under this folder by its path from here, so that moving the folder keeps them."""
    root: Path | None = None
    """The folder from which documents' `folder` counts, if they lie within a larger one than was named."""
    roles: Roles = field(default_factory=Roles)
    _resolved: dict[Path, Path] = field(default_factory=dict)

    def survey(
        self,
        keep: Callable[[Row, RecordSource | None], None] = lambda record, supplier: None,
        is_held: Callable[[RecordSource], bool] | None = None,
        into: Survey | None = None,
        is_shared: Callable[[Row, RecordSource], bool] = lambda record, supplier: False,
    ) -> Survey:
        """Reads everything, so that a bad row is refused before any is written.

        Each record goes to `keep`. A document is not parsed if its source, stamp and all, `is_held`.
        Several readers can add `into` one survey, which then need not gain a record from each.
        Two of their files may give one id only if the record `is_shared` already.
        """
        survey = into or Survey()
        for row, id_, supplier in self._rows(is_held):
            if not row.text and row.skipped != UNCHANGED:
                self._count_skipped(survey, row)
                continue
            if survey.named_sheets and supplier and supplier.origin in survey.named_sheets:
                survey.repeated += 1
                continue
            try:
                record = check_record(_as_record(row, id_), needs_text=bool(row.text))
            except InputError as error:
                raise row.source.fault(row.line, t"{error}") from None
            if (key := id_hash(id_)) in survey.origins:
                if row.line is None and not row.source.is_pipe:
                    survey.repeated += 1
                    continue
                if supplier and supplier.origin != survey.origins[key] and is_shared(record, supplier):
                    survey.shared.add(supplier)
                    survey.contents.append(text_hash(record.text + record.answer()))
                    continue
                raise row.source.fault(
                    row.line,
                    t"the id {id_!r} was used by an earlier row. "
                    t"Change it, or name another column with {Option('id_field')}.",
                )
            survey.origins[key] = supplier and supplier.origin
            stamp = supplier and supplier.stamp
            survey.contents.append(int(stamp[:16], 16) if stamp else text_hash(record.text + record.answer()))
            if row.text:
                survey.records += 1
                keep(
                    record._replace(outline=packed_outline(row.outline)) if row.outline else record, supplier
                )
            else:
                survey.unchanged += 1
        survey.named_sheets.update(self.origin(source) for source in self.sources if source.sheet)
        if not into:
            survey.check_any(self.sources)
        return survey

    def batches(self) -> Iterator[list[dict[str, Any]]]:
        records = (_as_record(row, id_) for row, id_, _ in self._rows(None) if row.text)
        return in_batches(records, lambda record: len(record["text"]))

    def origin(self, source: Source) -> str | None:
        """Names a file of rows, and its sheet if one is set. Nothing tells one pipe from another."""
        sheet = source.sheet if source.format == "workbook" else None
        return None if source.is_pipe else f"{self.name(source)}\n{sheet or ''}"

    def name(self, source: Source) -> str:
        if source.is_copy:
            return printable(source.label if source.is_pipe else f"{UPLOAD}{source.label}")
        path = self.place(source)
        inside = path.parts[: len(self._home)] == self._home
        return printable("/".join(path.parts[len(self._home) :]) if inside else path.as_posix())

    def place(self, source: Source) -> Path:
        """The absolute path. A link to a file keeps its own name."""
        folder = source.path.parent
        if folder not in self._resolved:
            self._resolved[folder] = folder.resolve()
        return self._resolved[folder] / source.path.name

    def _metadata(self, document: Source, given: dict[str, Any]) -> dict[str, Any]:
        if not self.root:
            return given
        return {"folder": printable("/".join(self.place(document).parts[len(self.root.parts) : -1]))}

    @cached_property
    def _home(self) -> tuple[str, ...]:
        return self.home.resolve().parts

    def _rows(
        self, is_held: Callable[[RecordSource], bool] | None
    ) -> Iterator[tuple[FileRecord, Any, RecordSource | None]]:
        stamped: RecordSource | None = None
        documents: set[int] = set()

        def unchanged(document: Source, metadata: dict[str, Any]) -> bool:
            nonlocal stamped
            if is_held is None or document.is_pipe:
                stamped = None
                return False
            origin = UPLOADED_DOCUMENT if document.is_copy else DOCUMENT
            stamped = RecordSource(
                self.name(document), origin, _stamp(document, self._metadata(document, metadata))
            )
            return is_held(stamped)

        for source in self.sources:
            origins: dict[str | None, str | None] = {}
            name, has_sheets = self.name(source), source.format == "workbook"
            repeats: Counter[int] = Counter()
            is_renamed = self.roles.apply_to(source)
            rows = (
                self.roles.read(source, self.fields)
                if is_renamed
                else read_records(source, self.fields, unchanged)
            )
            for row in _merged(rows):
                id_ = row.id
                if row.line is None and not source.is_pipe:
                    if (key := id_hash(id_ := self.name(row.source))) not in documents:
                        documents.update([key] if row.text or row.skipped == UNCHANGED else [])
                        yield replace(row, metadata=self._metadata(row.source, row.metadata)), id_, stamped
                    continue
                origin = origins.get(row.source.sheet) or origins.setdefault(
                    row.source.sheet, self.origin(row.source)
                )
                if id_ is None and row.text:
                    # From the text and not the line, so that adding a row leaves the others' ids alone.
                    sheet = row.source.sheet if has_sheets else ""
                    key = xxhash.xxh3_64_intdigest(f"{name}\0{sheet}\0{row.text}".encode(errors="replace"))
                    repeats[key] += 1
                    id_ = f"{key:016x}" + (f"-{repeats[key]}" if repeats[key] > 1 else "")
                yield row, id_, RecordSource(id_, origin) if origin else None

    def _count_skipped(self, survey: Survey, row: FileRecord) -> None:
        survey.skip(row.skipped, None if row.skipped == BLANK_ROWS else row.detail or row.source.label)
        if row.line is None and row.skipped != EMPTY_FILES:
            survey.unread.add(self.home.resolve() / self.name(row.source))
        elif row.line == 0:
            survey.unread_sheets.add(self.origin(row.source))


def file_and_sheet(origin: str) -> tuple[str, str]:
    """Undoes `RecordReader.origin`. A document's origin names no file."""
    name, _, sheet = origin.rpartition("\n")
    return name, sheet


def id_hash(id_: str) -> int:
    """Stands for an id in less memory."""
    return xxhash.xxh3_128_intdigest(id_.encode())


def text_hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def describe(skipped: dict[str, Skipped]) -> Iterator[str]:
    for kind, each in skipped.items():
        yield Text(t"Skipped {Text(kind)}: {each.count:,}")
        yield from (Text(t"  {example}") for example in each.examples)
        if each.count > len(each.examples) > 0:
            yield "  …"


def _as_record(row: FileRecord, id_: Any) -> dict[str, Any]:
    return {"id": id_, "text": row.text, "metadata": row.metadata, "variants": [*row.variants]}


def _merged(rows: Iterable[FileRecord]) -> Iterator[FileRecord]:
    """Rows that are wordings of one entry become one, which comes where the first stood.

    They share an answer and an id or, without ids, a question. Or they hold only variants,
    as under merged cells.
    """
    entries: dict[object, tuple[FileRecord, list[str]]] = {}
    last: object = None
    for row in rows:
        answers = (
            value for name, value in row.metadata.items() if isinstance(value, str) and is_answer(name)
        )
        name = row.id if isinstance(row.id, str) else row.text if row.id is None and row.variants else None
        key = (name, answer) if name and row.text and (answer := next(answers, "")) else None
        if not row.text and row.variants and last is not None and entries[last][0].source == row.source:
            entries[last][1].extend(row.variants)
        elif key in entries:
            entries[last := key][1].extend([row.text, *row.variants])
        elif key or entries or row.variants:
            entries[last := key or len(entries)] = row, [*row.variants]
        else:
            yield row
    yield from (replace(row, variants=variants) for row, variants in entries.values())


def _stamp(document: Source, metadata: dict[str, Any]) -> str:
    """A digest of the bytes, since an edit need not change a file's size or time, and one of the reading."""
    digest = xxhash.xxh3_128()
    with document.binary() as file:
        while block := file.read(1 << 16):
            digest.update(block)
    reading = ascii((_READERS, document.stated_encoding, document.format, metadata))
    return digest.hexdigest() + xxhash.xxh3_64_hexdigest(reading.encode())
