"""Files into a collection: checked whole, written a batch at a time, and then, if asked, synced."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO

import orjson
from filelock import FileLock

from textkin.errors import InputError, ModelError, NotFoundError, Option, StorageError
from textkin.files.source import Source, open_sources
from textkin.indexer.backend import Backend, RecordSource
from textkin.indexer.collection import Collection
from textkin.indexer.ingest.read import DOCUMENT, RecordReader, Skipped, in_batches
from textkin.indexer.ingest.sources import check_ids_are_free, gone, remove_gone
from textkin.indexer.passages import cut
from textkin.indexer.records import Row, Written
from textkin.indexer.writing import Encode, reusable, warn_of_unknown
from textkin.progress import Advance, Progress
from textkin.runtime.cache import digest

log = logging.getLogger(__name__)

Input = str | os.PathLike[str] | Source
type Batch = list[tuple[Row, RecordSource | None]]


@dataclass(frozen=True)
class Indexed:
    added: int
    replaced: int
    unchanged: int
    unknown: int
    """Of those read, the records in which the encoder knew nothing."""
    removed: int
    records: int
    """How many the collection now holds."""
    skipped: dict[str, Skipped]
    """What was not read, by kind, such as "empty files"."""


def earlier_paths(paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> list[str]:
    found = [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if "" in found:
        raise InputError("A path is missing. Name the earlier file or folder.", param="replaces")
    return found


@contextmanager
def opened(
    inputs: Input | Sequence[Input], encoding: str | None, format: str | None, sheet: str | None
) -> Iterator[list[Source]]:
    listed = [inputs] if isinstance(inputs, str | os.PathLike | Source) else list(inputs)
    if not listed or "" in listed:
        raise InputError("A path is missing. Name a file or folder.", param="paths")
    paths = [Path(each) for each in listed if not isinstance(each, Source)]
    with open_sources(paths, encoding, format, sheet) as sources:
        told = [replace(source, tell=log.info) for source in sources]
        yield [*told, *(each for each in listed if isinstance(each, Source))]


def load(
    backend: Backend,
    name: str,
    target: Callable[[], Collection],
    reader: RecordReader,
    sync: bool,
    progress: Progress,
    encode: Encode | None,
) -> Indexed:
    """`target` opens or creates the collection, and is called only if the files are sound."""
    if sync and (pipe := next((source for source in reader.sources if source.is_pipe), None)):
        raise pipe.fault(
            None, t"{Option('sync')} cannot tell one pipe from another. Save it as a file first."
        )
    exists = name in backend.names()

    def is_held(source: RecordSource) -> bool:
        with suppress(NotFoundError), backend.reading(name) as transaction:
            return source in transaction.sources([source.id])
        return False

    def keep(row: Row, source: RecordSource | None) -> None:
        try:
            spool.write(orjson.dumps((row[:5], source and source[:]), option=orjson.OPT_APPEND_NEWLINE))
        except OSError as error:
            raise _no_room(error) from error

    def batches() -> Iterator[Batch]:
        try:
            spool.seek(0)
        except OSError as error:
            raise _no_room(error) from error
        kept = ((Row(*row), source and RecordSource(*source)) for row, source in map(orjson.loads, spool))
        return in_batches(kept, lambda pair: len(pair[0].text) + len(pair[0].metadata) // 16)

    # Records wait on disk: files are parsed once, and what is written is what was checked.
    # Loads take turns, or each one's sync would remove what the other had just written.
    with _spool() as spool, _turn(backend.scratch / f"load-{digest(name)}.lock"):
        survey = reader.survey(keep, lambda source: exists and is_held(source))
        collection = target()
        for batch in batches() if len(collection) else ():
            check_ids_are_free(collection, reader, {row.id: row.text for row, _ in batch})
        with progress(f"Indexing {name}", survey.records) as advance:
            written = Written(unchanged=survey.unchanged) + _write(collection, batches(), encode, advance)
        removed = remove_gone(collection, gone(reader, survey, sync=sync)) if sync or reader.replaces else 0
    warn_of_unknown(name, written.unknown, survey.records)
    # Otherwise the first search would index these records for itself, while the background did so too.
    backend.finish()
    return Indexed(**vars(written), removed=removed, records=len(collection), skipped=survey.skipped)


def _write(
    collection: Collection, batches: Iterator[Batch], encode: Encode | None, advance: Advance
) -> Written:
    meta, encoder = collection.bind()
    if encoder is None:
        raise InputError(
            f"{collection.name} holds your own vectors, which files do not give. Use another collection."
        )
    waiting: dict[str, RecordSource | None] = {}
    totals: list[Written] = []

    def take(batch: Batch) -> list[Row]:
        waiting.update({row.id: source for row, source in batch})
        with collection.reading() as transaction:
            stored = transaction.get([row.id for row, _ in batch])
        rows = [_updated(stored[row.id], row, source) if row.id in stored else row for row, source in batch]
        return _with_added_variants(rows, stored)

    def write(given: Sequence[Row], *, is_encoded: bool = False) -> None:
        rows = list({row.id: row for row in given if row.id in waiting}.values())
        sources = [source for row in rows if (source := waiting.pop(row.id))]
        totals.append(collection.write(rows, None, sources, meta if is_encoded else None))
        advance(len(rows))

    def to_encode() -> Iterator[list[Row]]:
        for rows in map(take, batches):
            with collection.reading() as transaction:
                known = reusable(transaction, rows)
            # What is stored in whole or in part is encoded here, where its vectors are.
            long = {old.id for old in known.values() if len(old.passages()) > 1}
            write([row for row in rows if row.content() in known or row.id in long])
            if fresh := [row for row in rows if row.content() not in known and row.id not in long]:
                yield cut(fresh, fitted or encoder, meta.passage_tokens)

    # The first batch fits the encoder here, and tfidf has nothing to encode.
    for batch in islice(batches, not meta.fitted) if encode and meta.dim else batches:
        write(take(batch))
    (meta, fitted), needed = collection.bind(), to_encode()
    if encode and (first := next(needed, None)):  # Workers are not started for nothing.
        for rows in encode(fitted or encoder, chain([first], needed)):
            write(rows, is_encoded=True)
    if next(batches, None) is not None or waiting:
        raise ModelError("Some records never came back from encoding. Index the files again to finish.")
    return sum(totals, Written())


def _updated(old: Row, new: Row, source: RecordSource | None) -> Row:
    # A document that is named alone keeps the folder that it was first indexed under.
    if source and source.origin == DOCUMENT and new.metadata == "{}":
        new = new._replace(metadata=old.metadata)
    return new


def _with_added_variants(rows: list[Row], stored: dict[str, Row]) -> list[Row]:
    """Added variants follow their question, since a sheet's ids may be renumbered. If the question was
    reworded, they stay with its id, unless the answer changed too."""
    if all(row.variants == "[]" for row in stored.values()):
        return rows
    by_text, texts = {row.text: row for row in stored.values()}, {row.text for row in rows}

    def earlier(new: Row) -> Row | None:
        old = stored.get(new.id)
        if old and old.text == new.text:
            return old
        is_reworded = old and old.text not in texts and old.answer() == new.answer()
        return by_text.get(new.text) or (old if is_reworded else None)

    return [row.adding(old.added_variants()) if (old := earlier(row)) else row for row in rows]


@contextmanager
def _spool() -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        try:
            yield file
        finally:
            with suppress(OSError):  # Closing would try again to write what the disk had no room for.
                file.close()


def _turn(lock: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(lock).acquire()
    except OSError as error:
        raise StorageError(f"Cannot write in {lock.parent} ({error}). Check its permissions.") from error


def _no_room(error: OSError) -> StorageError:
    return StorageError(
        f"Cannot keep the records in {tempfile.gettempdir()} while they are checked ({error}). "
        "Free some space, or set TMPDIR."
    )
