"""Keeps a collection's view current, and its segments saved and whole."""

import logging
import secrets
import threading
from collections.abc import Callable

from textkin.atomic import copy_mode
from textkin.errors import StorageError
from textkin.indexer.embedded.candidates import index_file, is_worth_quantising
from textkin.indexer.embedded.database import FILE, Database, Saved, Table
from textkin.indexer.embedded.segment import Segment
from textkin.indexer.embedded.upkeep import UNSAVED_PASSAGES, Background, next_range, sweep
from textkin.indexer.embedded.view import Live, View
from textkin.indexer.ranking import Metric
from textkin.indexer.snapshots import DamagedError

log = logging.getLogger(__name__)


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
        self._metrics: frozenset[Metric] = frozenset(["cosine"] if width else [])
        self.background = Background(self.save)

    def ask_for(self, metric: Metric) -> None:
        """A Euclidean index is built only once a search wants it; until then that search is exact."""
        self._metrics |= {metric}
        self.background.request(urgent=True)

    def use[Result](self, table: Table, read: Callable[[Table, View], Result]) -> Result:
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
        """Saves, merges and quantises what is due. Searches and writes go on meanwhile."""
        with self._database.reading() as transaction:
            table = transaction.table(self._name)
            if not self._due(table) and not self._unquantised(table):
                return
        with self._database.upkeep_turn:
            try:
                self._save_next()
                with self._database.reading() as transaction:
                    missing = self._unquantised(transaction.table(self._name))
                for saved, metric in missing:
                    self._quantise(
                        Segment.open(self._folder / saved.name, saved.low, saved.high, self._width), metric
                    )
            except OSError as error:
                raise StorageError(
                    f"Cannot save an index in {self._folder}: {error}. Free some space; no record is lost."
                ) from error
            except DamagedError as error:
                self._damaged.add(error.path.parent.name)
                self.background.request(urgent=True)
            finally:
                sweep(self._database, self._folder)

    def _due(self, table: Table) -> tuple[int, int] | None:
        return next_range(table, self._damaged) if table.head.number == self._number else None

    def _unquantised(self, table: Table) -> list[tuple[Saved, Metric]]:
        saved = table.saved() if table.head.number == self._number else []
        total = sum(segment.passages for segment in saved)
        return [
            (segment, metric)
            for segment in saved
            for metric in self._metrics
            if is_worth_quantising(segment.passages, total + UNSAVED_PASSAGES)
            and not index_file(self._folder / segment.name, metric).exists()
        ]

    def _quantise(self, segment: Segment, metric: Metric) -> None:
        from textkin.indexer.embedded.quantised import build

        if segment.folder:
            build(segment, metric, index_file(segment.folder, metric))

    def _save_next(self) -> None:
        folder = self._folder / secrets.token_hex(8)
        with self._database.reading() as transaction:
            table = transaction.table(self._name)
            if not (due := self._due(table)):
                return
            # The indexes hold the records' words and vectors, so they are as private as the database.
            folder.mkdir(copy_mode(self._database.folder / FILE), parents=True)
            segment = Segment.read(table, *due, self._width, folder)
            earlier = sum(saved.passages for saved in table.saved() if saved.high <= due[0])
            self._prepare(table, Live(segment))
            for name in {name for live in self._view.lives for name in live.segment.fields}:
                Live(segment).column(table, name)
        # The old segments serve until the new one can answer as quickly.
        for metric in (
            self._metrics if is_worth_quantising(len(segment.norms), earlier + len(segment.norms)) else ()
        ):
            self._quantise(segment, metric)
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
