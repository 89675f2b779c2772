"""Putting a backup in a store's place."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from textkin.atomic import copy_mode, drafting
from textkin.errors import InputError, NotFoundError, StorageError
from textkin.indexer.embedded.database import COMPACTION_LOCK, FILE, WRITE_LOCK, copy_into, file_lock
from textkin.indexer.embedded.migrations import FORMAT, stored_format


def restore(backup: Path, folder: Path) -> Path | None:
    """Never opens the old database, which may be damaged. It is kept, in the folder that is returned."""
    if not (backup / FILE).is_file():
        raise NotFoundError(t"There is no store in {backup}. Name a folder that `collections backup` made.")
    if backup.resolve() == folder.resolve():
        raise InputError(t"{backup} is the store itself. Name its backup.")
    try:
        folder.mkdir(mode := copy_mode(backup / FILE), parents=True, exist_ok=True)
        with (
            file_lock(folder / COMPACTION_LOCK),
            file_lock(folder / WRITE_LOCK),
            drafting(folder / FILE, mode=mode) as draft,
        ):
            _copy_checked(backup, draft)
            return _set_aside(folder)
    except (OSError, sqlite3.OperationalError) as error:
        raise StorageError(
            t"Cannot restore into {folder}: {error}. Check the free space and the permissions."
        ) from error
    except sqlite3.DatabaseError as error:
        raise StorageError(t"The backup in {backup} is damaged ({error}). Choose another.") from error


def _copy_checked(backup: Path, draft: Path) -> None:
    with closing(
        sqlite3.connect(f"{(backup / FILE).as_uri()}?mode=rw", uri=True, isolation_level=None)
    ) as source:
        if not 0 < (stored_format(source) or 0) <= FORMAT:
            raise StorageError(t"{backup} is no store that this textkin reads. Upgrade, or choose another.")
        copy_into(source, draft)


def _set_aside(folder: Path) -> Path | None:
    """The journal has to go, or SQLite would replay it into the new file. The database is only linked."""
    kept = None
    if (folder / FILE).exists():
        kept = Path(tempfile.mkdtemp(prefix=f"replaced-{datetime.now(UTC):%Y%m%d}-", dir=folder))
        try:
            os.link(folder / FILE, kept / FILE)
        except OSError:
            shutil.copy(folder / FILE, kept / FILE)
    for name in (f"{FILE}-wal", f"{FILE}-shm"):
        with suppress(FileNotFoundError):
            (folder / name).rename(kept / name) if kept else (folder / name).unlink()
    return kept
