"""The store's formats. A new store passes through all of them, and an older one through those it lacks."""

import sqlite3

APPLICATION = int.from_bytes(b"tkin")
KEY_BITS = 36
"""A collection's keys start at its number, shifted by this many bits."""


def _format_1(connection: sqlite3.Connection) -> None:
    for statement in (
        f"PRAGMA application_id = {APPLICATION}",
        """CREATE TABLE collections (
            number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, token TEXT NOT NULL,
            spec TEXT, fingerprint TEXT, dim INTEGER NOT NULL, fitted INTEGER NOT NULL DEFAULT 0,
            version INTEGER NOT NULL DEFAULT 0, layout INTEGER NOT NULL DEFAULT 0,
            next_key INTEGER NOT NULL DEFAULT 0, records INTEGER NOT NULL DEFAULT 0)""",
        "CREATE TABLE states (collection INTEGER PRIMARY KEY, state BLOB NOT NULL)",
        """CREATE TABLE segments (name TEXT PRIMARY KEY, collection INTEGER NOT NULL, low INTEGER NOT NULL,
            high INTEGER NOT NULL, records INTEGER NOT NULL, passages INTEGER NOT NULL)""",
    ):
        connection.execute(statement)


def _format_2(connection: sqlite3.Connection) -> None:
    """All collections share their tables, since each new table makes the next one slower."""
    for statement in (
        """CREATE TABLE records (key INTEGER PRIMARY KEY, collection INTEGER NOT NULL, id TEXT NOT NULL,
            metadata TEXT NOT NULL, spans BLOB, text TEXT NOT NULL, variants TEXT NOT NULL,
            outline TEXT NOT NULL, UNIQUE (collection, id))""",
        "CREATE TABLE entries (key INTEGER PRIMARY KEY, data BLOB NOT NULL)",
        "CREATE TABLE vectors (key INTEGER PRIMARY KEY, data BLOB NOT NULL)",
        """CREATE TABLE deletions (collection INTEGER, version INTEGER, key INTEGER,
            PRIMARY KEY (collection, version, key)) WITHOUT ROWID""",
        """CREATE TABLE sources (collection INTEGER, id TEXT, origin TEXT, stamp TEXT NOT NULL,
            PRIMARY KEY (collection, id, origin)) WITHOUT ROWID""",
        "DELETE FROM segments",
        "CREATE INDEX segments_by_collection ON segments (collection, low)",
        f"UPDATE collections SET next_key = next_key + (number << {KEY_BITS})",
        # So that an older process that still has the store open fails, and acknowledges no write.
        "ALTER TABLE collections RENAME TO catalogue",
        "ALTER TABLE catalogue ADD COLUMN passage_tokens INTEGER NOT NULL DEFAULT 256",
    ):
        connection.execute(statement)
    for (n,) in connection.execute("SELECT number FROM catalogue ORDER BY number").fetchall():
        key = f"key + {n << KEY_BITS}"
        connection.execute(
            f"INSERT INTO records SELECT {key}, {n}, id, metadata, spans, text, '[]', '' FROM records_{n}"
        )
        connection.execute(f"INSERT INTO vectors SELECT {key}, data FROM vectors_{n}")
        connection.execute(f"INSERT INTO sources SELECT {n}, * FROM claims_{n}")
        for table in ("records", "vectors", "deletions", "claims"):
            connection.execute(f"DROP TABLE {table}_{n}")


MIGRATIONS = (_format_1, _format_2)
FORMAT = len(MIGRATIONS)


def stored_format(connection: sqlite3.Connection) -> int | None:
    """0 for an empty file, and None for another program's."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application, version, tables = connection.execute(query).fetchone()
    return int(version) if application == APPLICATION else None if tables else 0


def migrate(connection: sqlite3.Connection) -> None:
    """In one transaction, so that a kill leaves either format whole. The caller holds the write lock."""
    if not stored_format(connection):
        connection.executescript(
            "PRAGMA page_size = 32768; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
        )
    connection.execute("BEGIN IMMEDIATE")
    for number in range(stored_format(connection) or 0, FORMAT):
        MIGRATIONS[number](connection)
        connection.execute(f"PRAGMA user_version = {number + 1}")
    connection.commit()
