"""Files into a collection: checked whole, written a batch at a time, and then, if asked, synced."""

import logging
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import orjson
from filelock import FileLock

from textkin.errors import InputError, ModelError, NotFoundError, StorageError
from textkin.files.source import Source, open_sources
from textkin.indexer.backend import Backend, Claim, NewRow, Shelf
from textkin.indexer.collection import Collection
from textkin.indexer.ingest import DOCUMENT, Feed, Skipped, batched
from textkin.indexer.ownership import check_ids_are_free, gone, remove_gone
from textkin.indexer.records import Checked, Written
from textkin.indexer.writing import Encode, reusable
from textkin.runtime.cache import digest

log = logging.getLogger(__name__)

Input = str | os.PathLike[str] | Source
Progress = Callable[[int, int], None]
"""Is told how many records are written, and how many there are to write."""


@dataclass(frozen=True)
class Indexed:
    added: int
    replaced: int
    unchanged: int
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
    feed: Feed,
    sync: bool,
    progress: Progress,
    encode: Encode,
) -> Indexed:
    """`target` opens or creates the collection, and is called only if the files are sound."""
    if sync and (pipe := next((source for source in feed.sources if source.is_pipe), None)):
        raise pipe.fault(None, "--sync cannot tell one pipe from another. Save it as a file first.")

    shelf = backend.shelf(name) if name in backend.names() else None

    def is_held(claim: Claim) -> bool:
        return bool(shelf and _holds(shelf, claim))

    # Records wait on disk: files are parsed once, and what is written is what was checked.
    # Loads take turns, or each one's sync would remove what the other had just written.
    with _spool() as spool, FileLock(backend.scratch / f"load-{digest(name)}.lock"):

        def keep(record: Checked, claim: Claim | None) -> None:
            spool.write(orjson.dumps((*record, claim and claim[1:]), option=orjson.OPT_APPEND_NEWLINE))

        def batches() -> Iterator[list[Any]]:
            spool.seek(0)
            return batched(map(orjson.loads, spool), lambda row: len(row[1]) + len(row[2]) // 16)

        survey = feed.survey(keep, is_held)
        collection = target()
        for rows in batches() if len(collection) else ():
            check_ids_are_free(collection.shelf, feed, {row[0]: row[1] for row in rows})
        written = Written(unchanged=survey.unchanged)
        written += _write(collection, batches(), encode, lambda done: progress(done, survey.records))
        removed = remove_gone(collection.shelf, gone(feed, survey, sync=sync)) if sync or feed.replaces else 0
    # Otherwise the first search would index these records for itself, while the background did so too.
    collection.finish()
    return Indexed(**vars(written), removed=removed, records=len(collection), skipped=survey.skipped)


def _holds(shelf: Shelf, claim: Claim) -> bool:
    with suppress(NotFoundError), shelf.reading() as table:
        return claim in table.claims([claim.id])
    return False


def _write(
    collection: Collection, spooled: Iterator[list[Any]], encode: Encode, advance: Callable[[int], None]
) -> Written:
    head, encoder = collection.bound()
    if encoder is None:
        raise InputError(
            f"{collection.name} holds your own vectors, which files do not give. Use another collection."
        )
    waiting: dict[str, Claim | None] = {}
    total, counting = Written(), threading.Lock()

    def batches() -> Iterator[list[Checked]]:
        for rows in spooled:
            waiting.update({row[0]: row[3] and Claim(row[0], *row[3]) for row in rows})
            # A document that is named alone keeps the folder that it was first indexed under.
            alone = [row[0] for row in rows if row[3] and row[3][0] == DOCUMENT and row[2] == "{}"]
            with collection.shelf.reading() as table:
                stored = table.by_ids(alone)
            yield [
                Checked(row[0], row[1], stored[row[0]].metadata if row[0] in stored else row[2])
                for row in rows
            ]

    def claims(records: Sequence[Checked | NewRow]) -> list[Claim]:
        return [claim for record in records if (claim := waiting.pop(record.id))]

    def count(written: Written) -> None:
        nonlocal total
        with counting:
            total += written
            advance(total.added + total.replaced + total.unchanged)

    def store(encoded: Sequence[NewRow]) -> None:
        if rows := list({row.id: row for row in encoded if row.id in waiting}.values()):
            count(collection.write_encoded(rows, head.token, claims(rows)))

    def to_encode() -> Iterator[list[Checked]]:
        for records in rest:
            with collection.shelf.reading() as table:
                reuse = reusable(table, records) if table.head.token == head.token else {}
            store([NewRow(*record, *reuse[record.text]) for record in records if record.text in reuse])
            if fresh := [record for record in records if record.text not in reuse]:
                yield fresh

    advance(0)
    rest = batches()
    # The first batch fits the encoder, and tfidf has nothing to encode.
    for records in rest if encoder.sparse else islice(rest, not head.fitted):
        count(collection.write_checked(records, claims=claims(records)))
    head, fitted = collection.bound()
    needed = to_encode()
    if first := next(needed, None):  # Workers are not started for nothing.
        for rows in encode(fitted or encoder, chain([first], needed)):
            store(rows)
    if next(rest, None) is not None or waiting:
        raise ModelError("Some records never came back from encoding. Index the files again to finish.")
    return total


@contextmanager
def _spool() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise StorageError(
            f"Cannot keep the records in {tempfile.gettempdir()} while they are checked ({error}). "
            "Free some space, or set TMPDIR."
        ) from error
