"""Files into a collection: checked whole first, then written a batch at a time."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from textkin.errors import InputError
from textkin.files.records import Fields, read_records
from textkin.files.source import Source
from textkin.indexer.records import check_record

_BATCH_RECORDS = 4096
_BATCH_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Survey:
    records: int
    blank_rows: int


@dataclass(frozen=True)
class Feed:
    sources: Sequence[Source]
    fields: Fields
    home: Path
    """Generated ids name a file by its path from here, so that moving both keeps them."""

    def survey(self) -> Survey:
        """Reads everything, so that a bad row is refused before any is written."""
        seen: set[int] = set()
        blank_rows = 0
        for source, line, record in self._rows():
            if record is None:
                blank_rows += 1
                continue
            try:
                check_record(record, needs_text=True)
            except InputError as error:
                raise source.fault(line, str(error)) from None
            mark = xxhash.xxh3_128_intdigest(record["id"].encode())
            if mark in seen:
                raise source.fault(
                    line,
                    f"the id {record['id']!r} was used by an earlier row. "
                    "Change it, or name another column with --id-field.",
                )
            seen.add(mark)
        if not seen:
            raise InputError(
                f"There is no text in {', '.join(source.label for source in self.sources)}. Check the file."
            )
        return Survey(len(seen), blank_rows)

    def batches(self) -> Iterator[list[dict[str, Any]]]:
        batch: list[dict[str, Any]] = []
        characters = 0
        for _, _, record in self._rows():
            if record is not None:
                batch.append(record)
                characters += len(record["text"])
            if len(batch) == _BATCH_RECORDS or characters >= _BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        if batch:
            yield batch

    def _rows(self) -> Iterator[tuple[Source, int, dict[str, Any] | None]]:
        for source in self.sources:
            origin = os.fsencode(
                source.label
                if source.is_copy
                else os.path.relpath(source.path.resolve(), self.home.resolve())
            )
            repeats: Counter[int] = Counter()
            for row in read_records(source, self.fields):
                if not row.text:
                    yield source, row.line, None
                    continue
                id_ = row.id
                if id_ is None:
                    # From the text and not the line, so that adding a row leaves the others' ids alone.
                    mark = xxhash.xxh3_64_intdigest(b"%b\0%b" % (origin, row.text.encode()))
                    repeats[mark] += 1
                    id_ = f"{mark:016x}" + (f"-{repeats[mark]}" if repeats[mark] > 1 else "")
                yield source, row.line, {"id": id_, "text": row.text, "metadata": row.metadata}
