"""The store's SQLite file, which holds the truth. All of textkin's SQL is here.

A record's `key` is never used again, so the records past a key and the log of deleted keys
together say what changed since any version. Keys advance by one for each passage.
"""

import secrets
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, batched, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import orjson

from textkin.atomic import copy_mode, drafting
from textkin.errors import ConflictError, NotFoundError, StorageError
from textkin.indexer import backend
from textkin.indexer.backend import Claim, NewRow, Row, missing, taken

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1
FILE = "textkin.sqlite"
_APPLICATION = int.from_bytes(b"tkin")

_STORE_SCHEMA = f"""
PRAGMA page_size = 32768;
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE collections (
    number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, token TEXT NOT NULL,
    spec TEXT, fingerprint TEXT, dim INTEGER NOT NULL, fitted INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 0, layout INTEGER NOT NULL DEFAULT 0,
    next_key INTEGER NOT NULL DEFAULT 0, records INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE states (collection INTEGER PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE segments (
    name TEXT PRIMARY KEY, collection INTEGER NOT NULL, low INTEGER NOT NULL, high INTEGER NOT NULL,
    records INTEGER NOT NULL, passages INTEGER NOT NULL
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_COLLECTION_SCHEMA = {
    "records": (
        "(key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, metadata TEXT NOT NULL, spans BLOB, "
        "text TEXT NOT NULL)"
    ),
    "vectors": "(key INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    "deletions": "(version INTEGER, key INTEGER, PRIMARY KEY (version, key)) WITHOUT ROWID",
    "claims": "(id TEXT, origin TEXT, stamp TEXT NOT NULL, PRIMARY KEY (id, origin)) WITHOUT ROWID",
}
_INSERTED_AT_ONCE = 100
_LISTED = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Head(backend.Head):
    """A collection's row in the catalogue."""

    version: int
    """Counts writes."""
    layout: int
    """Counts changes to the saved segments."""
    next_key: int
    records: int


class Saved(NamedTuple):
    """A segment on disk, of the records whose keys run from `low` up to `high`."""

    name: str
    low: int
    high: int
    records: int
    passages: int


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        weakref.finalize(self, _close_all, self._idle).atexit = False  # For a store that is never closed.
        self._thread_turn = threading.Lock()
        with self._connection(create=True) as connection:
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                with self._process_turn:
                    if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                        connection.executescript(_STORE_SCHEMA)
            application, version = connection.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if (application, version) != (_APPLICATION, FORMAT):
            self.close()
            raise StorageError(
                f"{folder} has store format {version}, and this textkin reads format {FORMAT}. "
                "Upgrade textkin."
                if application == _APPLICATION
                else f"{folder / FILE} is not a textkin store. Choose another folder."
            )

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """One consistent state of the store, whatever is written meanwhile."""
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield Transaction(connection)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """All or nothing, and on disk by the time the block ends."""
        # The lock also covers the checkpoint after a commit, which SQLite before 3.51.3 needs.
        with self._thread_turn, self._connection() as connection, self._process_turn:
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield Transaction(connection)
                connection.commit()
            finally:
                connection.rollback()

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
    def upkeep_turn(self) -> BaseFileLock:
        """Held while the derived files change, by one thread of one process."""
        return self.file_lock("upkeep.lock")

    @cached_property
    def _process_turn(self) -> BaseFileLock:
        return self.file_lock("write.lock")

    def file_lock(self, name: str) -> BaseFileLock:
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


class Transaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def names(self) -> list[str]:
        rows = self._connection.execute("SELECT name FROM collections WHERE name NOT LIKE '.%' ORDER BY name")
        return [name for (name,) in rows]

    def table(self, name: str) -> Table:
        row = self._connection.execute("SELECT * FROM collections WHERE name = ?", (name,)).fetchone()
        if row is None:
            raise missing(name, self.names())
        return Table(self._connection, Head(*row))

    def create(self, name: str, spec: str | None, fingerprint: str | None, dim: int) -> Table:
        try:
            number = self._connection.execute(
                "INSERT INTO collections (name, token, spec, fingerprint, dim) VALUES (?, ?, ?, ?, ?)",
                (name, secrets.token_hex(8), spec, fingerprint, dim),
            ).lastrowid
        except sqlite3.IntegrityError:
            raise taken(name) from None
        for table, columns in _COLLECTION_SCHEMA.items():
            self._connection.execute(f"CREATE TABLE {table}_{number} {columns}")
        return self.table(name)

    def discard(self, name: str) -> None:
        with suppress(NotFoundError):
            self.table(name).drop()

    def segment_names(self) -> set[str]:
        return {name for (name,) in self._connection.execute("SELECT name FROM segments")}


class Table:
    """One collection, within one transaction."""

    def __init__(self, connection: sqlite3.Connection, head: Head) -> None:
        self.head, self._connection = head, connection

    def count(self) -> int:
        return self.head.records

    def by_ids(self, ids: Sequence[str]) -> dict[str, Row]:
        return {
            row[1]: Row(*row) for row in self._run(f"SELECT * FROM records_# WHERE id {_LISTED}", _json(ids))
        }

    def by_keys(self, keys: Sequence[int]) -> dict[int, Row]:
        return {
            row[0]: Row(*row)
            for row in self._run(f"SELECT * FROM records_# WHERE key {_LISTED}", _json(keys))
        }

    def page(self, after: str, limit: int) -> list[Row]:
        return [
            Row(*row)
            for row in self._run("SELECT * FROM records_# WHERE id > ? ORDER BY id LIMIT ?", after, limit)
        ]

    def rows(self, start: int, size: int) -> Iterator[list[Row]]:
        """Blocks of the records from key `start` on."""
        query = "SELECT * FROM records_# WHERE key >= ? ORDER BY key LIMIT ?"
        while block := [Row(*row) for row in self._run(query, start, size)]:
            yield block
            start = block[-1].key + 1

    def blocks(self) -> Iterator[list[Row]]:
        return self.rows(0, 512)

    def keys_missing_from(self, other: Table) -> list[int]:
        query = f"SELECT key FROM records_# WHERE id NOT IN (SELECT id FROM records_{other.head.number})"
        return [key for (key,) in self._run(query)]

    def integrity_faults(self) -> list[str]:
        reports = [
            report
            for table in _COLLECTION_SCHEMA
            for (report,) in self._run(f"PRAGMA integrity_check({table}_#)")
        ]
        return [f"SQLite reports: {report}. Restore a backup." for report in reports if report != "ok"]

    def first_by_id(self, keys: Sequence[int], count: int) -> list[int]:
        """The `count` of these keys whose ids sort first."""
        if len(keys) ** 2 <= count * self.head.records:
            query = f"SELECT key FROM records_# WHERE key {_LISTED} ORDER BY id LIMIT ?"
            return [key for (key,) in self._run(query, _json(keys), count)]
        # So many that walking the ids in order soon meets enough of them.
        wanted = set(keys)
        with closing(self._run("SELECT key FROM records_# ORDER BY id")) as ordered:
            return [
                key
                for _, key in zip(range(count), (key for (key,) in ordered if key in wanted), strict=False)
            ]

    def vectors(self, keys: Sequence[int]) -> dict[int, bytes]:
        return dict(self._run(f"SELECT key, data FROM vectors_# WHERE key {_LISTED}", _json(keys)))

    def scan(
        self, column: Literal["text", "metadata", "data"], low: int, high: int
    ) -> Iterator[list[tuple[int, Any]]]:
        """Blocks of (key, value) in key order; `data` is the vectors."""
        table = "vectors_#" if column == "data" else "records_#"
        with closing(
            self._run(f"SELECT key, {column} FROM {table} WHERE key >= ? AND key < ? ORDER BY key", low, high)
        ) as rows:
            while block := rows.fetchmany(2048):
                yield block

    def deleted_since(self, version: int) -> list[int]:
        return [key for (key,) in self._run("SELECT key FROM deletions_# WHERE version > ?", version)]

    def state(self) -> bytes | None:
        row = self._run("SELECT state FROM states WHERE collection = #").fetchone()
        return bytes(row[0]) if row else None

    def saved(self) -> list[Saved]:
        query = "SELECT name, low, high, records, passages FROM segments WHERE collection = # ORDER BY low"
        return [Saved(*row) for row in self._run(query)]

    def claims(self, ids: Sequence[str]) -> list[Claim]:
        return [Claim(*row) for row in self._run(f"SELECT * FROM claims_# WHERE id {_LISTED}", _json(ids))]

    def claims_after(self, last: Claim, limit: int) -> list[Claim]:
        query = "SELECT * FROM claims_# WHERE (id, origin) > (?, ?) ORDER BY id, origin LIMIT ?"
        return [Claim(*row) for row in self._run(query, last.id, last.origin, limit)]

    def claim(self, claims: Iterable[Claim]) -> None:
        self._each("INSERT OR REPLACE INTO claims_# VALUES (?, ?, ?)", claims)

    def release(self, claims: Iterable[Claim]) -> None:
        self._each("DELETE FROM claims_# WHERE id = ? AND origin = ? AND stamp = ?", claims)

    def copy_claims(self, other: Table) -> None:
        self._run(f"INSERT INTO claims_# SELECT * FROM claims_{other.head.number}")

    def write(self, rows: Sequence[NewRow] = (), deleting: Sequence[int] = ()) -> None:
        if not rows and not deleting:
            return
        head, listed = self.head, _json(deleting)
        self._run(f"DELETE FROM claims_# WHERE id IN (SELECT id FROM records_# WHERE key {_LISTED})", listed)
        self._run(f"DELETE FROM records_# WHERE key {_LISTED}", listed)
        self._run(f"DELETE FROM vectors_# WHERE key {_LISTED}", listed)
        self._run("INSERT INTO deletions_# SELECT ?, value FROM json_each(?)", head.version + 1, listed)
        sizes = (len(row.spans) // 8 if row.spans else 1 for row in rows)
        keys = list(accumulate(sizes, initial=head.next_key))
        self._insert(
            "records_#",
            ((key, r.id, r.metadata, r.spans, r.text) for key, r in zip(keys, rows, strict=False)),
        )
        self._insert("vectors_#", zip(keys, (row.vectors for row in rows), strict=False))
        self._update(
            version=head.version + 1, next_key=keys[-1], records=head.records + len(rows) - len(deleting)
        )

    def freeze(self, state: bytes | None) -> bool:
        if state:
            self._run("INSERT INTO states VALUES (#, ?)", state)
            self._update(token=secrets.token_hex(8))
        self._update(fitted=1)
        return True

    def register(self, segment: Saved, version: int) -> None:
        """Puts a segment read at `version` in place of those that it covers."""
        self._run(
            "DELETE FROM segments WHERE collection = # AND low >= ? AND low < ?", segment.low, segment.high
        )
        self._run("INSERT INTO segments VALUES (?, #, ?, ?, ?, ?)", *segment)
        self._run(
            "DELETE FROM deletions_# WHERE version <= ? AND key >= ? AND key < ?",
            version,
            segment.low,
            segment.high,
        )
        self._update(layout=self.head.layout + 1)

    def rename(self, name: str) -> None:
        try:
            self._update(name=name)
        except sqlite3.IntegrityError:
            raise taken(name) from None

    def drop(self) -> None:
        for table in _COLLECTION_SCHEMA:
            self._run(f"DROP TABLE {table}_#")
        self._run("DELETE FROM states WHERE collection = #")
        self._run("DELETE FROM segments WHERE collection = #")
        self._run("DELETE FROM collections WHERE number = #")

    def _update(self, **columns: Any) -> None:
        self._run(
            f"UPDATE collections SET {', '.join(f'{name} = ?' for name in columns)} WHERE number = #",
            *columns.values(),
        )
        self.head = replace(self.head, **columns)

    def _run(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        """`#` stands for this collection's number."""
        return self._connection.execute(statement.replace("#", str(self.head.number)), parameters)

    def _insert(self, table: str, rows: Iterator[tuple[object, ...]]) -> None:
        """Many rows a statement, as each costs a turn of Python's lock. OR FAIL spares it an undo log."""
        for block in batched(rows, _INSERTED_AT_ONCE, strict=False):
            values = ",".join([f"({','.join('?' * len(block[0]))})"] * len(block))
            self._run(f"INSERT OR FAIL INTO {table} VALUES {values}", *chain.from_iterable(block))

    def _each(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        self._connection.executemany(statement.replace("#", str(self.head.number)), rows)


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()


def _json(values: Sequence[object]) -> str:
    return orjson.dumps(values).decode()
