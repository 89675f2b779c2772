"""The store's SQLite file, which holds the truth: its connections, locks and backups."""

import logging
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from textkin.atomic import copy_mode, drafting
from textkin.errors import ConflictError, StorageError
from textkin.indexer.embedded.migrations import FORMAT, migrate, stored_format

log = logging.getLogger(__name__)

FILE = "textkin.sqlite"


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._idle: list[sqlite3.Connection] = []
        self._closed, self._thread_lock = False, threading.Lock()
        weakref.finalize(self, _close_all, self._idle).atexit = False  # For a store that is never closed.
        with self._connection(create=True) as connection:
            if (found := stored_format(connection)) is not None and found < FORMAT:
                if found:
                    log.info("Upgrading the store in %s to format %d, once.", folder, FORMAT)
                with self._process_lock:
                    migrate(connection)
        if found is None or found > FORMAT:
            self.close()
            raise StorageError(
                f"{folder} has store format {found}, and this textkin reads up to {FORMAT}. Upgrade textkin."
                if found
                else f"{folder / FILE} is not a textkin store. Choose another folder."
            )

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent state of the store, whatever is written meanwhile."""
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk by the time the block ends."""
        # The lock also covers the checkpoint after a commit, which SQLite before 3.51.3 needs.
        with self._thread_lock, self._connection() as connection, self._process_lock:
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def back_up(self, folder: Path) -> None:
        """A consistent, compact copy in a new folder. Reads and writes go on meanwhile."""
        if (folder / FILE).exists():
            raise ConflictError(f"{folder} holds a store already. Back up into a new folder.")
        with self._connection() as connection:
            try:
                folder.mkdir(mode := copy_mode(self.folder / FILE), parents=True, exist_ok=True)
                with drafting(folder / FILE, mode=mode) as draft:
                    connection.execute("VACUUM INTO ?", (str(draft),))
                    with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
                        copy.executescript("DELETE FROM segments; PRAGMA journal_mode = WAL;")
            except (OSError, sqlite3.OperationalError) as error:
                raise StorageError(
                    f"Cannot back up to {folder}: {error}. Choose a writable folder with room."
                ) from error

    def close(self) -> None:
        self._closed = True
        _close_all(self._idle)

    @cached_property
    def compaction_lock(self) -> Any:
        """Held while the derived files change, by one thread of one process."""
        return self.file_lock("upkeep.lock")

    @cached_property
    def _process_lock(self) -> Any:
        return self.file_lock("write.lock")

    def file_lock(self, name: str) -> Any:
        from filelock import FileLock

        return FileLock(self.folder / name, poll_interval=0.005)

    @contextmanager
    def _connection(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        if self._closed:
            raise StorageError(f"The store in {self.folder} is closed. Open it again.")
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect(create)
            try:
                yield connection
            finally:
                connection.rollback()
                if self._closed:
                    connection.close()
                else:
                    self._idle.append(connection)
        except (sqlite3.DatabaseError, OSError) as error:
            damaged = type(error) is sqlite3.DatabaseError
            remedy = (
                "Restore it from a backup"
                if damaged
                else "Check the disk's free space and the folder's permissions"
            )
            raise StorageError(f"Cannot use the store in {self.folder}: {error}. {remedy}.") from error

    def _connect(self, create: bool) -> sqlite3.Connection:
        if create:
            self.folder.mkdir(parents=True, exist_ok=True)
        address = f"{(self.folder / FILE).as_uri()}?mode={'rwc' if create else 'rw'}"
        connection = sqlite3.connect(
            address, uri=True, timeout=60, isolation_level=None, check_same_thread=False
        )
        try:
            connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;"
                "PRAGMA cache_size = -32000; PRAGMA journal_size_limit = 33554432;"
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()
