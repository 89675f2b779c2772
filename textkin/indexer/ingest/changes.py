"""What a load would change: the records that it may overwrite, and those that its files no longer give."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import orjson

from textkin.errors import ConflictError, InputError, Option
from textkin.indexer.backend import RecordSource
from textkin.indexer.collection import Collection
from textkin.indexer.ingest.net import NetCounter
from textkin.indexer.ingest.plan import Step
from textkin.indexer.ingest.read import (
    DIGEST,
    DOCUMENT,
    UPLOAD,
    UPLOADED_DOCUMENT,
    Survey,
    file_and_sheet,
    id_hash,
    text_hash,
)
from textkin.indexer.ingest.rewording import is_reworded
from textkin.indexer.ingest.sources import KnownSource
from textkin.indexer.ingest.spool import Batch
from textkin.indexer.records import Row

_PAGE = 4096
_EXAMPLES = 20
_REWORDED = 2
"""So many rows may be reworded without counting as removed, or a tiny file could never be edited."""


class Owners:
    """Tells which of some sources gave a record."""

    def __init__(self, sources: Sequence[KnownSource]) -> None:
        self._by_name = {each.name: each for each in sources}
        self._by_place = defaultdict[Path, dict[Path, KnownSource]](dict)
        for each in sources:
            self._by_place[Path(each.home)][Path(each.home, each.name)] = each

    def of(self, claim: RecordSource, unread: set[Path]) -> KnownSource | None:
        """A document that lies in or under something `unread` has none."""
        if claim.origin == UPLOADED_DOCUMENT:
            owner = self._by_name.get(claim.id) or self._by_name.get(claim.id.partition("/")[0])
            return None if owner and Path(owner.home, claim.id) in unread else owner
        if claim.origin != DOCUMENT:
            return self._by_name.get(file_and_sheet(claim.origin)[0])
        for home, places in self._by_place.items():
            for place in (path := home / claim.id, *path.parents):
                if place in unread:
                    return None
                if place in places:
                    return places[place]
        return None


class Changes:
    def __init__(
        self, collection: Collection | None, steps: Sequence[Step], survey: Survey, *, keep: bool
    ) -> None:
        """A step that gave nothing, as with a drive that is not mounted, removes nothing."""
        self._collection = collection if collection is not None and len(collection) else None
        self._survey, self._steps = survey, defaultdict[str, list[Step]](list)
        sources = []
        for step in steps:
            for source in (step.own, *step.earlier) if step.given else ():
                self._steps[source.name].append(step)
                sources += [source] * (not step.reader.sources[0].is_pipe or source is not step.own)
        self._owners, self._keep, self._first = Owners(sources), keep, steps[0]
        self.counts, self.examples = Counter[str](), defaultdict[str, list[str]](list)
        self.net = NetCounter()
        self.leaving: list[RecordSource] = []
        """The claims that these files gave earlier and not this time."""
        self.predecessors: dict[str, str] = {}
        """For a new record, the id of the leaving one that it continues."""
        self._held, self._lost = Counter[str](), dict[str, str]()
        self._by_text: dict[int, str] = {}
        self._by_answer: dict[str, Row] = {}
        """The leaving records that have added variants."""
        self._elsewhere: dict[str, RecordSource] = {}
        """Other sources' documents, by the digest of their bytes."""
        self._unread_sheets = {*map(file_and_sheet, filter(None, survey.unread_sheets))}
        if self._collection is not None:
            self._find_leaving(self._collection)

    def compare(self, batch: Batch, *, overwrite: bool) -> None:
        """Counts what a batch would do, and refuses it if it would overwrite another's record."""
        stored, claims = dict[str, Row](), defaultdict[str, list[RecordSource]](list)
        if self._collection is not None:
            with self._collection.reading() as transaction:
                stored = transaction.get([row.id for row, _ in batch])
                differing = [row.id for row, _ in batch if row.id in stored and _differs(row, stored[row.id])]
                for claim in transaction.sources(differing):
                    claims[claim.id].append(claim)
        for row, source in batch:
            if not (old := stored.get(row.id)):
                self._count("added", row)
                found = self._by_text.get(text_hash(row.text)) if self._by_text else None
                if found := found or (self._reworded(row) if self._by_answer else None):
                    self.predecessors[row.id] = found
                    self._lost.pop(found, None)
                elif source and source.origin == DOCUMENT and (moved := self._moved(source)):
                    self.predecessors[row.id] = moved.id
                    self.leaving.append(moved)
                self.net.add(row, self.predecessors.get(row.id))
            elif old[:5] == row.adding(old.added_variants())[:5]:
                self.counts["unchanged"] += 1
            else:
                self._count("replaced", row)
                self.net.show("replaced", row)
                if not overwrite and _differs(row, old):
                    self._check_own(row, source, claims[row.id])

    def settle(self) -> None:
        """After the last batch. With `keep`, only the records that now have another id leave."""
        if self._keep:
            self.leaving = [claim for claim in self.leaving if claim.id not in self._lost]
            self._lost.clear()

    def count_removed(self) -> None:
        given = self._survey.origins
        for row in self._left_without_claims(
            [each.id for each in self.leaving if id_hash(each.id) not in given]
        ):
            self._count("removed", row)
            self.net.remove(row)

    def check_replaced(self, named: Sequence[KnownSource]) -> None:
        for each in named:
            if not (each.last_run or self._held[each.name]):
                raise InputError(
                    t"This collection has nothing from {each.given}. Leave out {Option('replaces')}, "
                    t"or name one of the sources that `textkin collections sources` lists.",
                    param="replaces",
                )

    def check_losses(self) -> None:
        for name, lost in Counter(self._lost.values()).items():
            held, given = self._held[name], sum(step.given for step in self._steps[name])
            if 2 * (lost - min(max(given - (held - lost), 0), _REWORDED)) > held:
                raise ConflictError(
                    t"This would remove {lost:,} of the {held:,} records from {name or '.'}, so nothing was "
                    t"written. Check the file. To remove them, give {Option('sync')}; "
                    t"to add without removing, give {Option('keep')}.",
                    param="sync",
                    removed=lost,
                    held=held,
                )

    def _find_leaving(self, collection: Collection) -> None:
        survey = self._survey
        for claim in claims_of(collection):
            if not (owner := self._owners.of(claim, survey.unread)):
                if claim.origin == DOCUMENT:
                    self._elsewhere[claim.stamp[:DIGEST]] = claim
                continue
            is_read, is_given = self._is_read(claim, owner), (key := id_hash(claim.id)) in survey.origins
            self._held[owner.name] += is_read
            if is_read and survey.origins.get(key) != claim.origin and claim not in survey.shared:
                self.leaving.append(claim)
                if not is_given:
                    self._lost[claim.id] = owner.name
        for row in self._left_without_claims([*self._lost]):
            self._by_text[text_hash(row.text)] = row.id
            self.net.may_continue(row)
            if row.added_variants() and row.answer() and not self._keep:
                self._by_answer[row.answer()] = row

    def _reworded(self, row: Row) -> str | None:
        old = self._by_answer.get(row.answer())
        old = old or next((each for each in self._by_answer.values() if is_reworded(each, row)), None)
        return self._by_answer.pop(old.answer()).id if old else None

    def _is_read(self, claim: RecordSource, owner: KnownSource) -> bool:
        """False for a sheet that was hidden, or that was left out by naming another."""
        sheet = file_and_sheet(claim.origin)[1] if "\n" in claim.origin else ""
        return not sheet or any(
            sheet == named or sheet in step.lost_sheets
            if (named := step.own.options.get("sheet"))
            else (step.own.name, sheet) not in self._unread_sheets
            for step in self._steps[owner.name]
        )

    def _left_without_claims(self, ids: Sequence[str]) -> Iterator[Row]:
        if self._collection is not None:
            yield from left_without_claims(self._collection, ids, self.leaving)

    def _moved(self, new: RecordSource) -> RecordSource | None:
        """A document of another source with the same bytes, whose file is no longer there."""
        old = self._elsewhere.pop(new.stamp[:DIGEST], None)
        return old if old and not (self._first.reader.home / old.id).exists() else None

    def _check_own(self, row: Row, source: RecordSource | None, claims: list[RecordSource]) -> None:
        """Unrelated tables, and a workbook's sheets, often all number their rows from 1."""

        def is_another_s(claim: RecordSource) -> bool:
            owner = self._owners.of(claim, set())
            return "\n" in claim.origin and not (owner and self._is_read(claim, owner))

        if other := next(filter(is_another_s, claims), None):
            (name, sheet), reader = file_and_sheet(other.origin), self._first.reader
            earlier = (
                name if reader.sources[0].is_copy or name.startswith(UPLOAD) else str(reader.home / name)
            )
            origin = t"sheet {sheet!r} of {earlier}" if sheet else earlier
            taken = t"The id {row.id!r} has another record, from {origin}."
            remedy = t"change the ids, use another collection, or give {Option('overwrite')}"
            if name in self._steps:
                raise ConflictError(t"{taken} Nothing was written. To go on, {remedy}.", param="id_field")
            raise ConflictError(
                t"{taken} Nothing was written. If this is that file's newer version, give "
                t"{Option('replaces', earlier)}. If not, {remedy}.",
                param="replaces",
                earlier=earlier,
            )
        if source and not claims:  # A pipe, which has no source, writes as a program does.
            raise ConflictError(
                t"The id {row.id!r} has another record, which no file gave: a program wrote or edited "
                t"it. Nothing was written. To take the file's version, give {Option('overwrite')}. "
                t"If not, change the file or use another collection.",
                param="overwrite",
            )

    def _count(self, kind: str, row: Row) -> None:
        self.counts[kind] += 1
        if len(self.examples[kind]) < _EXAMPLES:
            self.examples[kind].append(f"{row.id}: {' '.join(row.text[:80].split())}")


def claims_of(collection: Collection) -> Iterator[RecordSource]:
    last = RecordSource("", "")
    while True:
        with collection.reading() as transaction:
            if not (claims := transaction.sources_after(last, _PAGE)):
                return
        yield from claims
        last = claims[-1]


def left_without_claims(
    collection: Collection, ids: Sequence[str], leaving: Sequence[RecordSource]
) -> Iterator[Row]:
    gone = set(leaving)
    for block in batched(ids, _PAGE, strict=False):
        with collection.reading() as transaction:
            staying = {claim.id for claim in transaction.sources(block) if claim not in gone}
            rows = transaction.get([id_ for id_ in block if id_ not in staying])
        yield from rows.values()


def withdraw(collection: Collection, claims: Sequence[RecordSource]) -> int:
    """Removes these claims, and the records that are left without any; returns how many."""
    removed = 0
    for block in batched(claims, _PAGE, strict=False):
        with collection.writing() as transaction:
            # A record that was written meanwhile has lost its claims, and stays.
            held = set(transaction.sources([claim.id for claim in block]))
            transaction.change_sources([], left := [claim for claim in block if claim in held])
            ids = {claim.id for claim in left} - {claim.id for claim in held.difference(left)}
            transaction.write(deleting=[*ids])
            removed += len(ids)
    if removed:
        collection.optimize()
    return removed


def _differs(one: Row, other: Row) -> bool:
    """The order of fields is no difference."""
    return one[:3] != other[:3] and (
        one.text != other.text or orjson.loads(one.metadata) != orjson.loads(other.metadata)
    )
