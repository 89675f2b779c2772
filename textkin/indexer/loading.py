"""Files into a collection: checked whole, written a batch at a time, and then, if asked, synced."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import orjson

from textkin.errors import InputError, NotFoundError, StorageError
from textkin.files.records import printable
from textkin.files.source import Source, open_sources
from textkin.indexer.collection import Collection
from textkin.indexer.database import Claim, Database
from textkin.indexer.ingest import DOCUMENT, Feed, Skipped, Survey, batched, mark
from textkin.indexer.records import Checked, Written

Input = str | os.PathLike[str] | Source
Progress = Callable[[int, int], None]
"""Is told how many records are written, and how many there are to write."""

_PAGE = 4096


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


@contextmanager
def opened(
    inputs: Input | Sequence[Input], encoding: str | None, format: str | None, sheet: str | None
) -> Iterator[list[Source]]:
    listed = [inputs] if isinstance(inputs, str | os.PathLike | Source) else list(inputs)
    if not listed or "" in listed:
        raise InputError("A path is missing. Name a file or folder.", param="paths")
    paths = [Path(each) for each in listed if not isinstance(each, Source)]
    with open_sources(paths, encoding, format, sheet) as sources:
        yield [*sources, *(each for each in listed if isinstance(each, Source))]


def load(
    database: Database,
    name: str,
    target: Callable[[], Collection],
    feed: Feed,
    sync: bool,
    progress: Progress,
) -> Indexed:
    """`target` opens or creates the collection, and is called only if the files are sound."""
    if sync and (pipe := next((source for source in feed.sources if source.is_pipe), None)):
        raise pipe.fault(None, "--sync cannot tell one pipe from another. Save it as a file first.")

    def is_held(claim: Claim) -> bool:
        with database.reading() as transaction:
            try:
                return claim in transaction.table(name).claims([claim.id])
            except NotFoundError:
                return False

    # Records wait on disk: files are parsed once, and what is written is what was checked.
    with _spool() as spool:

        def keep(record: Checked, claim: Claim | None) -> None:
            spool.write(orjson.dumps((*record, claim and claim[1:]), option=orjson.OPT_APPEND_NEWLINE))

        survey = feed.survey(keep, is_held)
        spool.seek(0)
        collection, written, done = target(), Written(unchanged=survey.unchanged), 0
        if collection.info().encoder is None:
            raise InputError(
                f"{name} holds your own vectors, which files do not give. Use another collection."
            )
        progress(0, survey.records)
        for rows in batched(map(orjson.loads, spool), lambda row: len(row[1]) + len(row[2]) // 16):
            claims = [Claim(row[0], *row[3]) for row in rows if row[3]]
            written += collection.write_checked([Checked(*row[:3]) for row in rows], claims=claims)
            progress(done := done + len(rows), survey.records)
    removed = _remove_gone(database, collection, _gone(feed, survey)) if sync else 0
    return Indexed(**vars(written), removed=removed, records=len(collection), skipped=survey.skipped)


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


def _gone(feed: Feed, survey: Survey) -> Callable[[Claim], bool]:
    """Tells the claims that these sources made earlier, and did not make this time."""
    origins = {feed.origin(source) for source in feed.sources}
    folders = {Path(printable(str(each.path.resolve()))) for each in feed.sources if each.path.is_dir()}
    home = feed.home.resolve()

    def is_gone(claim: Claim) -> bool:
        if survey.origins.get(mark(claim.id)) == claim.origin:
            return False
        if claim.origin != DOCUMENT:
            return claim.origin in origins
        for place in (path := home / claim.id, *path.parents):
            if place in survey.unread:
                return False
            if place in folders:
                return True
        return False

    return is_gone


def _remove_gone(database: Database, collection: Collection, is_gone: Callable[[Claim], bool]) -> int:
    last, removed = Claim("", ""), 0
    while True:
        with database.writing() as transaction:
            table = transaction.table(collection.name)
            if not (claims := table.claims_after(last, _PAGE)):
                break
            last, gone = claims[-1], [*filter(is_gone, claims)]
            table.release(gone)
            ids = {claim.id for claim in gone}
            ids -= {claim.id for claim in table.claims([*ids])}
            table.write(deleting=[row.key for row in table.by_ids([*ids]).values()])
            removed += len(ids)
    if removed:
        collection.optimize()
    return removed
