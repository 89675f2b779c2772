"""Checked records, waiting on disk to be written."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

import orjson

from textkin.errors import StorageError
from textkin.indexer.backend import RecordSource
from textkin.indexer.records import Row
from textkin.runtime.batching import in_batches

type Batch = list[tuple[Row, RecordSource | None]]


class Spool:
    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):  # Closing would try again to write what the disk had no room for.
            self._file.close()

    def add(self, row: Row, source: RecordSource | None) -> None:
        try:
            self._file.write(orjson.dumps((row[:5], source and source[:]), option=orjson.OPT_APPEND_NEWLINE))
        except OSError as error:
            raise _no_room(error) from error

    def batches(self) -> Iterator[Batch]:
        try:
            self._file.seek(0)
        except OSError as error:
            raise _no_room(error) from error
        kept = (
            (Row(*row), source and RecordSource(*source)) for row, source in map(orjson.loads, self._file)
        )
        return in_batches(kept, lambda pair: len(pair[0].text) + len(pair[0].metadata) // 16)


def _no_room(error: OSError) -> StorageError:
    return StorageError(
        t"Cannot keep the records in {tempfile.gettempdir()} while they are checked ({error}). "
        t"Free some space, or set TMPDIR."
    )
