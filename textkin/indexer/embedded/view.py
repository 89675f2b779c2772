"""A collection at one version: its segments, less what has been deleted from them since."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from textkin.indexer.columns import Column, Mask, build_column, matching
from textkin.indexer.embedded.database import Table
from textkin.indexer.embedded.segment import Blocks, Rows, Segment
from textkin.indexer.filters import Filter
from textkin.indexer.snapshots import Arrays
from textkin.runtime.cache import digest


@dataclass(frozen=True, eq=False)
class Live:
    segment: Segment
    alive: Mask | None = None
    """None while every record is."""

    @cached_property
    def count(self) -> int:
        return len(self.segment.keys) if self.alive is None else int(np.count_nonzero(self.alive))

    def without(self, deleted: Rows) -> Live:
        keys = self.segment.keys
        rows = keys.searchsorted(deleted).clip(max=len(keys) - 1)
        rows = rows[keys[rows] == deleted] if len(keys) else rows[:0]
        if not len(rows):
            return self
        alive = np.ones(len(keys), np.bool_) if self.alive is None else self.alive.copy()
        alive[rows] = False
        return Live(self.segment, alive)

    def column(self, table: Table, name: str) -> Column:
        def build(blocks: Blocks) -> Arrays:
            return build_column(name, (pair for block in blocks for pair in zip(*block, strict=True)))

        if name not in self.segment.fields:
            self.segment.fields = (name, *self.segment.fields[:7])
        return self.segment.part(f"field-{digest(name)}", table, self.alive, "metadata", build, Column)

    def allowed(self, table: Table, where: Filter | None) -> Mask | None:
        """The live records that pass the filter; `alive` itself if they all do."""
        if where is None:
            return self.alive
        mask = matching(where, len(self.segment.keys), partial(self.column, table))
        if self.alive is not None:
            mask &= self.alive
        return self.alive if np.count_nonzero(mask) == self.count else mask


@dataclass(frozen=True)
class View:
    version: int = -1
    layout: int = -1
    lives: tuple[Live, ...] = ()
    _memory: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def passages(self) -> int:
        return sum(len(live.segment.norms) for live in self.lives)

    def remember[Value](self, name: Hashable, compute: Callable[[], Value]) -> Value:
        """Something that depends on the whole collection, worked out once for this version."""
        if name not in self._memory:
            self._memory[name] = compute()
        value: Value = self._memory[name]
        return value

    def caught_up(self, table: Table, width: int, folder: Path, damaged: Collection[str]) -> View:
        """The view of `table`, which is no older than this one. Costs what has changed between them."""
        head, lives, since = table.head, list(self.lives), self.version
        if head.layout != self.layout:
            opened = {live.segment.folder: live.segment for live in lives}
            lives, since = [], -1
            for saved in table.saved():
                place = folder / saved.name
                if saved.name in damaged:
                    lives.append(Live(Segment.read(table, saved.low, saved.high, width)))
                else:
                    lives.append(Live(opened.get(place) or Segment.open(place, saved.low, saved.high, width)))
        if deleted := table.deleted_since(since):
            lives = [live.without(np.array(deleted)) for live in lives]
        low = lives[-1].segment.high if lives else 0
        if low < head.next_key:
            # Small neighbours are read again as one, which keeps the segments few.
            while (
                lives
                and not lives[-1].segment.folder
                and lives[-1].count < max(32, 4 * (head.next_key - low))
            ):
                low = lives.pop().segment.low
            lives.append(Live(Segment.read(table, low, head.next_key, width)))
        return View(head.version, head.layout, tuple(lives))
