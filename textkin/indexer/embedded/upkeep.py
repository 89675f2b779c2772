"""Saving and merging segments, so that a collection opens at once and its segments stay few."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from textkin.errors import NotFoundError, TextkinError
from textkin.indexer.embedded.database import Database, Table

log = logging.getLogger(__name__)

UNSAVED_PASSAGES = 2048
"""Up to this many recent passages are simply read from SQLite by each process."""
_GROWTH = 4
"""A segment is merged with those after it unless it is this many times their size."""
_DEAD_SHARE = 0.2
_QUIET_SECONDS = 1.0
_RETRY_SECONDS = 60.0


def next_range(table: Table, damaged: Collection[str]) -> tuple[int, int] | None:
    """The keys that should be saved as one segment now, if any."""
    saved, end = table.saved(), table.head.next_key
    deleted = np.sort(np.array(table.deleted_since(-1), np.int64))
    dead = [int(np.diff(deleted.searchsorted([segment.low, segment.high]))[0]) for segment in saved]
    worn = [
        s.name in damaged or count > _DEAD_SHARE * s.records for s, count in zip(saved, dead, strict=True)
    ]
    low = saved[-1].high if saved else 0
    if end - low < UNSAVED_PASSAGES and not any(worn):
        return None
    size = end - low
    while saved and (any(worn) or saved[-1].passages < _GROWTH * size):
        segment = saved.pop()
        worn.pop()
        low, size = segment.low, size + segment.passages
    return low, end


def sweep(database: Database, folder: Path) -> None:
    """Removes the segments that no collection lists: merged ones, and those of a killed process."""
    with database.reading() as transaction:
        listed = transaction.segment_names()
    for path in folder.glob("*/"):
        if path.name not in listed:
            shutil.rmtree(path, ignore_errors=True)


class Background:
    """Runs a job on a thread of its own, once writes have paused or as soon as a search needs it."""

    def __init__(self, job: Callable[[], None]) -> None:
        self._job = job
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._due: float | None = None
        self._urgent = False
        self._not_before = 0.0
        self._started = self._ended = 0

    @property
    def busy(self) -> bool:
        return self._thread is not None

    def request(self, *, urgent: bool) -> None:
        with self._changed:
            if time.monotonic() < self._not_before:
                return
            self._urgent |= urgent
            self._due = time.monotonic() + (0 if self._urgent else _QUIET_SECONDS)
            if self._thread is None:
                # Not a daemon: a process that exits in the middle of a FAISS call aborts.
                self._thread = threading.Thread(target=self._run, name="textkin-upkeep", daemon=False)
                self._thread.start()
            elif urgent:
                self._changed.notify_all()

    def finish(self) -> None:
        """Does now what has been requested so far, and waits for that alone."""
        with self._changed:
            goal = self._started + (self._due is not None)
            if self._due is not None:
                self._due, self._urgent = 0.0, True
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._ended >= goal)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._ended = self._started
                self._changed.notify_all()
                while self._due is not None and (wait := self._due - time.monotonic()) > 0:
                    self._changed.wait(wait)
                if self._due is None:
                    self._thread = None
                    return
                self._due, self._urgent, self._started = None, False, self._started + 1
            try:
                self._job()
            except NotFoundError:
                pass  # The collection was dropped meanwhile.
            except Exception as error:
                expected = isinstance(error, TextkinError | OSError)
                log.warning(
                    "An index was not saved, so searches may be slower: %s", error, exc_info=not expected
                )
                self._not_before = time.monotonic() + _RETRY_SECONDS
