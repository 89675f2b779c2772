"""Keeps a collection's view current, and its segments saved and whole."""

import logging
import secrets
import threading
from collections.abc import Callable
from typing import TypeVar

from textkin.indexer.database import Database, Saved, Table
from textkin.indexer.segment import Segment
from textkin.indexer.snapshots import DamagedError
from textkin.indexer.upkeep import UNSAVED_PASSAGES, Background, next_range, sweep
from textkin.indexer.view import Live, View

log = logging.getLogger(__name__)

Result = TypeVar("Result")

FOLDER = "indexes"


class OutdatedError(Exception):
    """Another thread has moved the view past this transaction, which should start again."""


class Index:
    def __init__(
        self, database: Database, name: str, number: int, width: int, prepare: Callable[[Table, Live], None]
    ) -> None:
        """`prepare` builds a new segment's further indexes, before any search needs them."""
        self._database, self._name, self._number, self._width, self._prepare = (
            database,
            name,
            number,
            width,
            prepare,
        )
        self._folder = database.folder / FOLDER
        self._view = View()
        self._catching_up = threading.Lock()
        self._damaged: set[str] = set()
        self.background = Background(self.save)

    def use(self, table: Table, read: Callable[[Table, View], Result]) -> Result:
        """Calls `read` with the view of `table`, and again from SQLite if a file proves damaged."""
        while True:
            try:
                return read(table, self._current(table))
            except DamagedError as error:
                log.info("%s, so it is being rebuilt.", error)
                with self._catching_up:
                    self._damaged.add(error.path.parent.name)
                    self._view = View(self._view.version, -1, self._view.lives)
                self.background.request(urgent=True)

    def save(self) -> None:
        """Saves and merges segments until none is due. Searches and writes go on meanwhile."""
        with self._database.reading() as transaction:
            if not self._due(transaction.table(self._name)):
                return
        with self._database.upkeep_turn:
            try:
                self._save_next()
            finally:
                sweep(self._database, self._folder)

    def _due(self, table: Table) -> tuple[int, int] | None:
        return next_range(table, self._damaged) if table.head.number == self._number else None

    def _save_next(self) -> None:
        folder = self._folder / secrets.token_hex(8)
        with self._database.reading() as transaction:
            table = transaction.table(self._name)
            if not (due := self._due(table)):
                return
            segment = Segment.read(table, *due, self._width, folder)
            self._prepare(table, Live(segment))
        with self._database.writing() as transaction:
            current = transaction.table(self._name)
            if current.head.number == self._number:
                current.register(
                    Saved(folder.name, *due, len(segment.keys), len(segment.norms)), table.head.version
                )

    def _current(self, table: Table) -> View:
        head, view = table.head, self._view
        if (view.version, view.layout) == (head.version, head.layout):
            return view
        with self._catching_up:
            view = self._view
            if view.version > head.version or view.layout > head.layout:
                raise OutdatedError
            if (view.version, view.layout) != (head.version, head.layout):
                view = self._view = view.caught_up(table, self._width, self._folder, self._damaged)
                if (
                    sum(len(live.segment.norms) for live in view.lives if not live.segment.folder)
                    >= UNSAVED_PASSAGES
                ):
                    self.background.request(urgent=True)
            return view
