"""The store's SQLite file, which holds the truth: its connections, locks and backups."""

import logging
import os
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
from textkin.messages import Text

log = logging.getLogger(__name__)

FILE = "textkin.sqlite"
WRITE_LOCK, COMPACTION_LOCK = "write.lock", "upkeep.lock"


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, str(folder / FILE)
        self._inode: tuple[int, int] | None = None
        self._idle: list[sqlite3.Connection] = []
        self._closed, self._thread_lock = False, threading.Lock()
        weakref.finalize(self, _close_all, self._idle).atexit = False  # For a store that is never closed.
        with self._connection(create=True) as connection:
            if (found := stored_format(connection)) is not None and found < FORMAT:
                if found:
                    log.info(Text(t"Upgrading the store in {folder} to format {FORMAT}, once."))
                with self._process_lock:
                    migrate(connection)
            self._check_in_place()
        if found is None or found > FORMAT:
            self.close()
            raise StorageError(
                t"{folder} has store format {found}, and this textkin reads up to {FORMAT}. Upgrade textkin."
                if found
                else t"{folder / FILE} is not a textkin store. Choose another folder."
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
            self._check_in_place()
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection
            self._check_in_place()

    def back_up(self, folder: Path) -> None:
        """A consistent, compact copy in a new folder. Reads and writes go on meanwhile."""
        if (folder / FILE).exists():
            raise ConflictError(t"{folder} holds a store already. Back up into a new folder.")
        with self._connection() as connection:
            try:
                folder.mkdir(mode := copy_mode(self.folder / FILE), parents=True, exist_ok=True)
                with drafting(folder / FILE, mode=mode) as draft:
                    copy_into(connection, draft)
            except (OSError, sqlite3.OperationalError) as error:
                raise StorageError(
                    t"Cannot back up to {folder}: {error}. Choose a writable folder with room."
                ) from error

    def close(self) -> None:
        self._closed = True
        _close_all(self._idle)

    @cached_property
    def compaction_lock(self) -> Any:
        """Held while the derived files change, by one thread of one process."""
        return file_lock(self.folder / COMPACTION_LOCK)

    @cached_property
    def _process_lock(self) -> Any:
        return file_lock(self.folder / WRITE_LOCK)

    def _check_in_place(self) -> None:
        """Open connections would go on using a file that was replaced, and no one would see their writes."""
        try:
            now = os.stat(self._file)  # noqa: PTH116 (Every search pays for this, and Path.stat is slower.)
        except FileNotFoundError:
            now = None
        self._inode = self._inode or (now and (now.st_dev, now.st_ino))
        if not now or self._inode != (now.st_dev, now.st_ino):
            raise StorageError(
                t"The store in {self.folder} was replaced, moved or deleted while it was open. "
                t"Open it again, or restart the service."
            )

    @contextmanager
    def _connection(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        if self._closed:
            raise StorageError(t"The store in {self.folder} is closed. Open it again.")
        try:
            if not create:
                self._check_in_place()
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
                t"Put a backup in its place with `textkin collections restore`"
                if damaged
                else t"Check the disk's free space and the folder's permissions"
            )
            raise StorageError(t"Cannot use the store in {self.folder}: {error}. {remedy}.") from error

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


def file_lock(path: Path) -> Any:
    from filelock import FileLock

    return FileLock(path, poll_interval=0.005)


def copy_into(connection: sqlite3.Connection, path: Path) -> None:
    """A compact copy, which lists none of the derived files."""
    connection.execute("VACUUM INTO ?", (str(path),))
    with closing(sqlite3.connect(path, isolation_level=None)) as copy:
        copy.executescript("DELETE FROM segments; PRAGMA journal_mode = WAL;")


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()
