"""The SQL that reads and writes collections.

A record's `key` is never used again, so the records past a key and the log of deleted keys
together say what changed since any version. Keys advance by one for each passage.
"""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from itertools import accumulate, batched, chain, islice
from typing import Any, NamedTuple

import numpy as np
import orjson

from textkin.indexer.backend import Identity, Meta, RecordSource, missing, taken
from textkin.indexer.embedded.migrations import KEY_BITS
from textkin.indexer.records import Row

_INSERTED_AT_ONCE = 100
_KEYED = ("records", "vectors", "entries")
_LISTED = "IN (SELECT value FROM json_each(?))"
_ROWS = "SELECT key, id, text, metadata, variants, outline, spans FROM records"
_ROWS_WITH_VECTORS = """SELECT key, id, text, metadata, variants, outline, spans,
    ifnull(vectors.data, x''), ifnull(entries.data, x'')
    FROM records LEFT JOIN vectors USING (key) LEFT JOIN entries USING (key)"""
_SCANS = {
    "rows": "SELECT key, '', text, metadata, variants, outline, spans FROM records",
    "metadata": "SELECT key, metadata FROM records",
    "vectors": "SELECT key, data FROM vectors",
    "entries": "SELECT key, data FROM entries",
}


@dataclass(frozen=True)
class FolderMeta(Meta):
    version: int
    """Counts writes."""
    layout: int
    """Counts changes to the saved segments."""
    next_key: int
    records: int


_META = ", ".join(field.name for field in fields(FolderMeta))


class SavedSegment(NamedTuple):
    """A segment on disk, of the records whose keys run from `low` up to `high`."""

    name: str
    low: int
    high: int
    records: int
    passages: int


def collection_names(connection: sqlite3.Connection) -> list[str]:
    rows = connection.execute("SELECT name FROM catalogue WHERE name NOT LIKE '.%' ORDER BY name")
    return [name for (name,) in rows]


def segment_names(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM segments")}


class FolderTransaction:
    def __init__(self, connection: sqlite3.Connection, name_or_number: str | int) -> None:
        column = "name" if isinstance(name_or_number, str) else "number"
        row = connection.execute(
            f"SELECT {_META} FROM catalogue WHERE {column} = ?", (name_or_number,)
        ).fetchone()
        if row is None:
            raise missing(name_or_number, collection_names(connection))
        self.meta, self._connection = FolderMeta(*row), connection
        self.first_key = self.meta.number << KEY_BITS
        self.written: list[tuple[int, int, list[bytes]]] = []
        """The range of keys and the vectors of each write."""

    @staticmethod
    def create(connection: sqlite3.Connection, name: str, identity: Identity) -> FolderTransaction:
        insert = (
            "INSERT OR IGNORE INTO catalogue (name, token, spec, fingerprint, dim, passage_tokens) "
            "VALUES (?, ?, ?, ?, ?, ?)"
        )
        if not connection.execute(insert, (name, secrets.token_hex(8), *identity)).rowcount:
            raise taken(name)
        created = FolderTransaction(connection, name)
        created._update(next_key=created.first_key)
        return created

    def count(self) -> int:
        return self.meta.records

    def get(self, ids: Sequence[str], *, vectors: bool = False) -> dict[str, Row]:
        query = f"{_ROWS_WITH_VECTORS if vectors else _ROWS} WHERE collection = # AND id {_LISTED}"
        return {row[1]: Row(*row[1:]) for row in self._run(query, _json(ids))}

    def keys(self, ids: Sequence[str]) -> list[int]:
        return self._column(f"SELECT key FROM records WHERE collection = # AND id {_LISTED}", _json(ids))

    def rows(self, keys: list[int]) -> list[Row]:
        found = {row[0]: Row(*row[1:]) for row in self._run(f"{_ROWS} WHERE key {_LISTED}", _json(keys))}
        return [found[key] for key in keys]

    def page(self, after: str, limit: int) -> list[Row]:
        query = f"{_ROWS} WHERE collection = # AND id > ? ORDER BY id LIMIT ?"
        return [Row(*row[1:]) for row in self._run(query, after, limit)]

    def since(self, start: int, limit: int) -> tuple[list[Row], int]:
        """The first rows from key `start` on, and the key to go on from."""
        query = f"{_ROWS_WITH_VECTORS} WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        found = self._run(query, max(start, self.first_key), self.meta.next_key, limit).fetchall()
        return [Row(*row[1:]) for row in found], found[-1][0] + 1 if found else start

    def blocks(self, *, oldest_first: bool = True) -> Iterator[list[Row]]:
        rows, start = self.since(0, 512)
        while rows:
            yield rows
            rows, start = self.since(start, 512)

    def sample(self, n: int) -> Iterator[Row]:
        keys = np.array(self._column("SELECT key FROM records WHERE collection = #"), np.uint64)
        chosen = np.sort(keys[np.argsort(keys * np.uint64(0x9E3779B97F4A7C15))[:n]])
        return (self.since(key, 1)[0][0] for key in chosen.tolist())  # One at a time: each may be a book.

    def first_by_id(self, keys: list[int], count: int) -> list[int]:
        if len(keys) ** 2 <= count * self.meta.records:
            return self._column(
                f"SELECT key FROM records WHERE key {_LISTED} ORDER BY id LIMIT ?", _json(keys), count
            )
        # So many that walking the ids in order soon meets enough of them.
        with closing(self._run("SELECT key FROM records WHERE collection = # ORDER BY id")) as ordered:
            return list(islice(filter(set(keys).__contains__, chain.from_iterable(ordered)), count))

    def scan(self, what: str, low: int, high: int) -> Iterator[list[Any]]:
        """Blocks of keys with one of `_SCANS`, in key order."""
        with closing(self._run(f"{_SCANS[what]} WHERE key >= ? AND key < ? ORDER BY key", low, high)) as rows:
            while block := rows.fetchmany(2048):
                yield [(each[0], Row(*each[1:])) for each in block] if what == "rows" else block

    def spans(self, low: int, high: int) -> Iterable[tuple[int, bytes]]:
        """Of the records that are more than one whole text, by key."""
        query = "SELECT key, spans FROM records WHERE key >= ? AND key < ? AND spans IS NOT NULL"
        return self._run(query, low, high)

    def deleted_since(self, version: int) -> list[int]:
        return self._column("SELECT key FROM deletions WHERE collection = # AND version > ?", version)

    def state(self) -> bytes | None:
        return next(iter(self._column("SELECT state FROM states WHERE collection = #")), None)

    def saved(self) -> list[SavedSegment]:
        query = "SELECT name, low, high, records, passages FROM segments WHERE collection = # ORDER BY low"
        return [SavedSegment(*row) for row in self._run(query)]

    def sources(self, ids: Sequence[str]) -> list[RecordSource]:
        return self._sources(f"id {_LISTED}", _json(ids))

    def sources_after(self, last: RecordSource, limit: int) -> list[RecordSource]:
        return self._sources("(id, origin) > (?, ?) ORDER BY id, origin LIMIT ?", last.id, last.origin, limit)

    def change_sources(self, adding: Sequence[RecordSource], removing: Sequence[RecordSource]) -> None:
        delete = f"DELETE FROM sources WHERE (collection, id, origin, stamp) = ({self.meta.number}, ?, ?, ?)"
        self._connection.executemany(delete, removing)
        self._insert("OR REPLACE INTO sources", ((self.meta.number, *each) for each in adding))

    def write(self, rows: Sequence[Row] = (), deleting: Sequence[str] = ()) -> None:
        self.delete(self.keys(deleting))
        if rows:
            meta, sizes = self.meta, (len(row.spans) // 8 if row.spans else 1 for row in rows)
            *keys, end = accumulate(sizes, initial=meta.next_key)
            keyed = list(zip(keys, rows, strict=True))
            # OR FAIL spares a statement its undo log.
            self._insert(
                "OR FAIL INTO records",
                (
                    (k, meta.number, r.id, r.metadata, r.spans, r.text, r.variants, r.outline)
                    for k, r in keyed
                ),
            )
            self._insert("OR FAIL INTO vectors", ((key, row.vectors) for key, row in keyed))
            self._insert("OR FAIL INTO entries", ((key, row.entry) for key, row in keyed if row.entry))
            self._update(version=meta.version + 1, next_key=end, records=meta.records + len(rows))
            self.written.append((meta.next_key, end, [row.vectors for row in rows]))

    def delete(self, keys: Sequence[int]) -> None:
        if keys:
            listed, ids = _json(keys), f"(SELECT id FROM records WHERE key {_LISTED})"
            self._update(version=self.meta.version + 1, records=self.meta.records - len(keys))
            self._run(f"DELETE FROM sources WHERE collection = # AND id IN {ids}", listed)
            for table in _KEYED:
                self._run(f"DELETE FROM {table} WHERE key {_LISTED}", listed)
            self._run("INSERT INTO deletions SELECT #, ?, value FROM json_each(?)", self.meta.version, listed)

    def freeze(self, state: bytes | None) -> bool:
        if state:
            self._run("INSERT OR REPLACE INTO states VALUES (#, ?)", state)
            self._update(token=secrets.token_hex(8))
        self._update(fitted=1)
        return True

    def register(self, segment: SavedSegment, version: int) -> None:
        """Puts a segment read at `version` in place of those that it covers."""
        self._run("DELETE FROM segments WHERE collection = # AND low >= ? AND low < ?", *segment[1:3])
        self._run("INSERT INTO segments VALUES (?, #, ?, ?, ?, ?)", *segment)
        covered = "collection = # AND version <= ? AND key >= ? AND key < ?"
        self._run(f"DELETE FROM deletions WHERE {covered}", version, *segment[1:3])
        self._update(layout=self.meta.layout + 1)

    def succeed(self, old: FolderTransaction) -> None:
        """Takes over the name and sources of a collection that this one copies, and its deletions."""
        held = f"(SELECT id FROM records WHERE collection = {old.meta.number})"
        self.delete(self._column(f"SELECT key FROM records WHERE collection = # AND id NOT IN {held}"))
        self._run("UPDATE sources SET collection = # WHERE collection = ?", old.meta.number)
        old.drop()
        self.rename(old.meta.name)

    def rename(self, name: str) -> None:
        try:
            self._update(name=name)
        except sqlite3.IntegrityError:
            raise taken(name) from None

    def drop(self) -> None:
        for table in _KEYED:
            self._run(f"DELETE FROM {table} WHERE key >= ? AND key < ?", self.first_key, self.meta.next_key)
        for table in ("deletions", "sources", "states", "segments"):
            self._run(f"DELETE FROM {table} WHERE collection = #")
        self._run("DELETE FROM catalogue WHERE number = #")

    def _update(self, **columns: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._run(f"UPDATE catalogue SET {assignments} WHERE number = #", *columns.values())
        self.meta = replace(self.meta, **columns)

    def _run(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        """`#` stands for this collection's number."""
        return self._connection.execute(statement.replace("#", str(self.meta.number)), parameters)

    def _column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._run(query, *parameters)]

    def _sources(self, condition: str, *parameters: object) -> list[RecordSource]:
        query = f"SELECT id, origin, stamp FROM sources WHERE collection = # AND {condition}"
        return [RecordSource(*row) for row in self._run(query, *parameters)]

    def _insert(self, target: str, rows: Iterable[tuple[object, ...]]) -> None:
        """Many rows a statement, since each statement releases Python's lock and waits to get it back."""
        for block in batched(rows, _INSERTED_AT_ONCE, strict=False):
            values = ",".join([f"({','.join('?' * len(block[0]))})"] * len(block))
            self._run(f"INSERT {target} VALUES {values}", *chain.from_iterable(block))


def _json(values: Sequence[object]) -> str:
    return orjson.dumps(values).decode()
