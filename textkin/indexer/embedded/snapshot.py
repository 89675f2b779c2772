"""A collection at one version: its segments, less what has been deleted from them since."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.indexer.embedded.segments import Blocks, Segment
from textkin.indexer.embedded.transaction import FolderTransaction
from textkin.indexer.search.columns import Column, fields_of, matching
from textkin.indexer.search.filters import Filter
from textkin.indexer.search.postings import Postings
from textkin.runtime.cache import digest
from textkin.text.analyser import Analyser
from textkin.text.folding import Flags, Offsets


@dataclass(frozen=True)
class Entries:
    """The records of a segment that have an entry vector, ascending, and those vectors."""

    rows: Offsets
    vectors: NDArray[np.float16]


@dataclass(frozen=True, eq=False)
class LiveSegment:
    segment: Segment
    alive: Flags | None = None
    """Which records have not been deleted; None while none has."""

    @cached_property
    def count(self) -> int:
        return len(self.segment.keys) if self.alive is None else int(np.count_nonzero(self.alive))

    @cached_property
    def alive_passages(self) -> Flags | None:
        return self.segment.by_passage(self.alive)

    @cached_property
    def passages(self) -> int:
        alive = self.alive_passages
        return self.segment.passages if alive is None else int(np.count_nonzero(alive))

    def without(self, deleted: Offsets) -> LiveSegment:
        keys = self.segment.keys
        rows = keys.searchsorted(deleted).clip(max=len(keys) - 1)
        rows = rows[keys[rows] == deleted] if len(keys) else rows[:0]
        if not len(rows):
            return self
        alive = np.ones(len(keys), np.bool_) if self.alive is None else self.alive.copy()
        alive[rows] = False
        return LiveSegment(self.segment, alive)

    def postings(self, transaction: FolderTransaction, analyser: Analyser) -> Postings:
        def build(blocks: Blocks) -> list[Postings]:
            numbered = ((self.segment.firsts[records].tolist(), rows) for records, rows in blocks)
            return [Postings.build(analyser, numbered, self.segment.passages)]

        names = [f"terms-{digest(analyser.fingerprint)}"]
        return self.segment.parts(
            Postings, names, self.alive, lambda _: self.segment.scan(transaction, "rows", build)
        )[0]

    def columns(self, transaction: FolderTransaction, fields: Collection[str]) -> dict[str, Column]:
        segment, by_file = self.segment, {f"field-{digest(name)}": name for name in fields}

        def build(files: list[str]) -> tuple[list[Column], Offsets]:
            return segment.scan(
                transaction, "metadata", partial(Column.build, [by_file[each] for each in files])
            )

        segment.fields = tuple({**dict.fromkeys(fields), **dict.fromkeys(segment.fields)})[:8]
        return dict(zip(fields, segment.parts(Column, [*by_file], self.alive, build), strict=True))

    def entries(self, transaction: FolderTransaction) -> Entries:
        def build(blocks: Blocks) -> Entries:
            numbers, data = list[int](), bytearray()
            for rows, blobs in blocks:
                numbers += rows
                data += b"".join(blobs)
            return Entries(
                np.array(numbers, np.int64), np.frombuffer(data, "<f2").reshape(-1, transaction.meta.dim)
            )

        def scan(_: object) -> tuple[list[Entries], Offsets]:
            # A record that is missing here may have no entry vector, so none is noted as deleted.
            return [self.segment.scan(transaction, "entries", build)[0]], np.arange(0)

        return self.segment.parts(Entries, ["entries"], self.alive, scan)[0]

    def allowed(self, transaction: FolderTransaction, where: Filter | None) -> Flags | None:
        """The live records that pass the filter; `alive` itself if they all do."""
        if where is None:
            return self.alive
        mask = matching(where, len(self.segment.keys), self.columns(transaction, fields_of(where)))
        if self.alive is not None:
            mask &= self.alive
        return self.alive if np.count_nonzero(mask) == self.count else mask


@dataclass(frozen=True)
class Snapshot:
    version: int = -1
    layout: int = -1
    segments: tuple[LiveSegment, ...] = ()
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def vectors(self) -> int:
        return sum(len(live.segment.norms) for live in self.segments)

    @cached_property
    def passages(self) -> int:
        """The live ones."""
        return sum(live.passages for live in self.segments)

    def memo[Value](self, name: Hashable, compute: Callable[[], Value]) -> Value:
        """Something that depends on the whole collection, worked out once for this version."""
        if name not in self._memo:
            self._memo[name] = compute()
        value: Value = self._memo[name]
        return value

    def caught_up(self, transaction: FolderTransaction, folder: Path, damaged: Collection[str]) -> Snapshot:
        """As of `transaction`, which is no older than this. It costs what has changed between them."""
        meta, lives, since = transaction.meta, list(self.segments), self.version
        if meta.layout != self.layout:
            opened = {live.segment.folder: live.segment for live in lives}
            lives, since = [], -1
            for name, low, high, _, _ in transaction.saved():
                if name in damaged:
                    lives.append(LiveSegment(Segment.read(transaction, low, high)))
                else:
                    lives.append(
                        LiveSegment(
                            opened.get(folder / name) or Segment.open(folder / name, low, high, meta.dim)
                        )
                    )
        if deleted := transaction.deleted_since(since):
            lives = [live.without(np.array(deleted)) for live in lives]
        low = lives[-1].segment.high if lives else transaction.first_key
        if low < meta.next_key:
            # Small neighbours are read again as one, which keeps the segments few.
            while (
                lives
                and not lives[-1].segment.folder
                and lives[-1].count < max(32, 4 * (meta.next_key - low))
            ):
                low = lives.pop().segment.low
            lives.append(LiveSegment(Segment.read(transaction, low, meta.next_key)))
        return Snapshot(meta.version, meta.layout, tuple(lives))
