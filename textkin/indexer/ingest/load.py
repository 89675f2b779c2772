"""Files into a collection: checked whole, written a batch at a time, and then mirrored."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from textkin.errors import ConflictError, InputError, NotFoundError, Option, StorageError
from textkin.files.records import Fields
from textkin.files.source import Source, open_sources
from textkin.indexer.backend import Backend, RecordSource
from textkin.indexer.collection import Collection
from textkin.indexer.ingest.changes import Changes, Owners, claims_of, left_without_claims, withdraw
from textkin.indexer.ingest.edits import Edits, Keep
from textkin.indexer.ingest.net import Net
from textkin.indexer.ingest.plan import ABSENT, Planner, Step, surveyed
from textkin.indexer.ingest.read import Skipped, Survey
from textkin.indexer.ingest.sources import KnownSource, Sources
from textkin.indexer.ingest.spool import Spool
from textkin.indexer.ingest.write import write_batches
from textkin.indexer.records import Row, Written
from textkin.indexer.writing import Encode, warn_of_unknown
from textkin.messages import Text
from textkin.progress import Progress
from textkin.runtime.cache import digest

log = logging.getLogger(__name__)

Input = str | os.PathLike[str] | Source
"""A file or a folder to index."""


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
    changes: dict[str, list[str]] = field(default_factory=dict)
    """The ids and beginnings of the first records `added`, `replaced` and `removed`, in a dry run."""
    net: Net | None = field(default=None, compare=False)
    """The counts where a record that only gets another id, as in a renamed file, is one and not two."""


@dataclass(frozen=True)
class Policy:
    """What a load may do to the records that are there. `Store.index_files` says what each means."""

    replaces: Sequence[str] = ()
    sync: bool = False
    keep: bool = False
    overwrite: bool = False
    dry_run: bool = False


def earlier_paths(paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> list[str]:
    found = [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if "" in found:
        raise InputError("A path is missing. Name the earlier file or folder.", param="replaces")
    return found


@dataclass(frozen=True)
class Load:
    backend: Backend
    name: str
    target: Callable[[], Collection]
    """Opens the collection. If it has to create it, it is called only once the files prove sound."""
    policy: Policy
    progress: Progress
    encode: Encode | None

    def run(
        self,
        inputs: Input | Sequence[Input] | None,
        fields: Fields,
        home: Path,
        reading: Sequence[str | None],
    ) -> Indexed:
        """Without `inputs`, reads the known sources. `reading` is the encoding, the format and the sheet."""
        if self.policy.sync and self.policy.keep:
            raise InputError(t"{Option('sync')} removes records and {Option('keep')} none. Give one of them.")
        # Loads take turns, or each would remove what the other had just written.
        with turn(self.backend, self.name), ExitStack() as stack:
            collection = self.target() if self.name in self.backend.names() else None
            sources, survey = Sources(self.backend, self.name), Survey()
            planner = Planner(sources.read() if collection is not None else [], home, fields)
            if inputs is None and not (inputs := planner.remembered(survey)):
                raise survey.refusal(t"{self.name} has no file to read again. Name a file or folder.")
            listed = [inputs] if isinstance(inputs, str | os.PathLike | Source) else list(inputs)
            for each in (absent := [*filter(planner.is_absent, listed)]):
                survey.skip(ABSENT, str(each))
            present = [each for each in listed if each not in absent]
            given = stack.enter_context(_opened(present or listed, *reading))
            if self.policy.sync and (pipe := next((each for each in given if each.is_pipe), None)):
                raise pipe.fault(
                    None, t"{Option('sync')} cannot tell one pipe from another. Save it as a file."
                )
            steps = planner.steps(given, self.policy.replaces, keep=self.policy.keep)
            # Records wait on disk: files are parsed once, and what is written is what was checked.
            spool = stack.enter_context(Spool())
            edits = Edits(collection, steps, overwrite=self.policy.overwrite)
            read = self._read(steps, survey, edits.applied(spool.add), collection)
            if not self.policy.keep:
                planner.check_distinct(read)
            changes = self._checked(collection, steps, survey, spool)
            edits.check_lost(changes.leaving)
            if self.policy.dry_run:
                return _foreseen(changes, survey, collection)
            if collection is None:
                sources.drop()  # A process may have been killed while it dropped one of this name.
                collection = self.target()
            absorbed = [each for step in steps if step.given for each in planner.absorbed(step)]
            with self.progress(Text(t"Indexing {self.name}"), survey.records) as advance:
                # First, so that a run that is cut short is resumed with the same options and predecessors.
                sources.change([*planner.moved, *read], absorbed)
                written = write_batches(
                    collection, spool.batches(), changes.predecessors, self.encode, advance
                )
            removed = withdraw(collection, changes.leaving)
            continued = set(changes.predecessors.values())
            moved = [
                each for each in planner.known.values() if each.kind == "document" and each.name in continued
            ]
            # With `keep`, an earlier source may still have records.
            done = [replace(each, replacing=[]) for each in read if each.replacing]
            sources.change(done, moved if self.policy.keep else moved + _replaced(steps))
        warn_of_unknown(self.name, written.unknown, survey.records)
        # Otherwise the first search would index these records for itself, while the background did so too.
        self.backend.finish()
        written += Written(unchanged=survey.unchanged)
        net = changes.net.of(written.added, written.replaced, written.unchanged, removed, dry_run=False)
        return Indexed(
            **vars(written), removed=removed, records=len(collection), skipped=survey.skipped, net=net
        )

    def _read(
        self, steps: Sequence[Step], survey: Survey, keep: Keep, collection: Collection | None
    ) -> list[KnownSource]:
        """Returns what to remember of the steps' sources."""

        def is_held(source: RecordSource) -> bool:
            if collection is None:
                return False
            with collection.reading() as transaction:
                return source in transaction.sources([source.id])

        def is_shared(row: Row, source: RecordSource) -> bool:
            stored = collection.get([row.id]) if collection is not None and is_held(source) else []
            return any((each.text, each.metadata) == (row.text, row.record().metadata) for each in stored)

        now, read = datetime.now(UTC).isoformat(timespec="seconds"), []
        for step in steps:
            start, repeated = len(survey.contents), survey.repeated
            step.reader.survey(keep, is_held, survey, is_shared)
            step.given = len(survey.contents) - start
            if step.given and step.is_kept:
                read.append(surveyed(step, survey.contents[start:], now))
            elif step.is_kept and len(steps) > 1 and survey.repeated == repeated:
                survey.skip(
                    Text("sources without text, whose records are kept"), step.reader.sources[0].label
                )
        survey.check_any(step.reader.sources[0] for step in steps)
        return read

    def _checked(
        self, collection: Collection | None, steps: Sequence[Step], survey: Survey, spool: Spool
    ) -> Changes:
        changes = Changes(collection, steps, survey, keep=self.policy.keep)
        changes.check_replaced(_replaced(steps))
        if self.policy.dry_run or (collection is not None and len(collection)):
            for batch in spool.batches():
                changes.compare(batch, overwrite=self.policy.overwrite)
        changes.settle()
        try:
            if not self.policy.sync:
                changes.check_losses()
        except ConflictError:
            if not self.policy.dry_run:
                raise
            log.warning(
                Text(
                    "Over half of a source's records would go, so a real run will stop unless it is to sync."
                )
            )
        return changes


def remove_source(collection: Collection, given: str) -> int:
    with turn(collection.backend, collection.name):
        named, claims = _claims_of_source(collection, given)
        removed = withdraw(collection, claims)
        Sources(collection.backend, collection.name).change([], named)
    return removed


def only_from(collection: Collection, given: str) -> int:
    """How many records `remove_source` would delete."""
    claims = _claims_of_source(collection, given)[1]
    return sum(1 for _ in left_without_claims(collection, [*{each.id for each in claims}], claims))


def _claims_of_source(collection: Collection, given: str) -> tuple[list[KnownSource], list[RecordSource]]:
    known = Sources(collection.backend, collection.name).read()
    if not (
        named := [
            each
            for each in known
            if not {given, Path(given).as_posix()}.isdisjoint((each.info().name, each.path))
        ]
    ):
        names = ", ".join(dict.fromkeys(each.info().name for each in known[:20]))
        remedy = t"Choose from {names}" if known else t"It knows of none"
        raise NotFoundError(t"{collection.name} has no source {given!r}. {remedy}.", param="source")
    # What lies within it, and is a source of its own, stays.
    owners = Owners([*known, *named])
    return named, [each for each in claims_of(collection) if owners.of(each, set()) in named]


def _replaced(steps: Sequence[Step]) -> list[KnownSource]:
    """A step that gave nothing takes over from no one."""
    return [each for step in steps if step.given for each in step.earlier]


def _foreseen(changes: Changes, survey: Survey, collection: Collection | None) -> Indexed:
    changes.count_removed()
    added, replaced, unchanged, removed = map(
        changes.counts.__getitem__, ("added", "replaced", "unchanged", "removed")
    )
    records = (0 if collection is None else len(collection)) + added - removed
    examples = dict(changes.examples)
    unchanged += survey.unchanged
    net = changes.net.of(added, replaced, unchanged, removed, dry_run=True)
    return Indexed(added, replaced, unchanged, 0, removed, records, survey.skipped, examples, net)


@contextmanager
def _opened(listed: Sequence[Input], *reading: str | None) -> Iterator[list[Source]]:
    if not listed or "" in listed:
        raise InputError("A path is missing. Name a file or folder.", param="paths")
    paths = [Path(each) for each in listed if not isinstance(each, Source)]
    with open_sources(paths, *reading) as sources:
        told = [replace(source, tell=log.info) for source in sources]
        yield [*told, *(each for each in listed if isinstance(each, Source))]


def turn(backend: Backend, name: str) -> AbstractContextManager[object]:
    try:
        return FileLock(backend.scratch / f"load-{digest(name)}.lock").acquire()
    except OSError as error:
        raise StorageError(t"Cannot write in {backend.scratch} ({error}). Check its permissions.") from error
