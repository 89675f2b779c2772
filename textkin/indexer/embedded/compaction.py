"""When to save and merge segments, so that a collection opens at once and its segments stay few."""

import logging
import threading
import time
from collections.abc import Callable, Collection

import numpy as np

from textkin.errors import NotFoundError, TextkinError
from textkin.indexer.embedded.transaction import FolderTransaction
from textkin.messages import Text

log = logging.getLogger(__name__)

UNSAVED_PASSAGES = 2048
"""Up to this many recent passages are simply read from SQLite by each process."""
_GROWTH = 4
"""A segment is merged with those after it unless it is this many times their size."""
_DEAD_SHARE = 0.2
_QUIET_SECONDS = 1.0
_RETRY_SECONDS = 60.0


def next_range(transaction: FolderTransaction, damaged: Collection[str]) -> tuple[int, int] | None:
    """The keys that should be saved as one segment now, if any."""
    saved, end = transaction.saved(), transaction.meta.next_key
    deleted = np.sort(np.array(transaction.deleted_since(-1), np.int64))
    dead = [int(np.diff(deleted.searchsorted([segment.low, segment.high]))[0]) for segment in saved]
    stale = [
        s.name in damaged or count > _DEAD_SHARE * s.records for s, count in zip(saved, dead, strict=True)
    ]
    low = saved[-1].high if saved else transaction.first_key
    if end - low < UNSAVED_PASSAGES and not any(stale):
        return None
    size = end - low
    while saved and (any(stale) or saved[-1].passages < _GROWTH * size):
        segment = saved.pop()
        stale.pop()
        low, size = segment.low, size + segment.passages
    return low, end


class Background:
    """Runs jobs on a thread of its own, once writes have paused or as soon as a search needs them."""

    def __init__(self) -> None:
        self._jobs: set[Callable[[], None]] = set()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._due, self._urgent, self._not_before = 0.0, False, 0.0
        self._started = self._ended = 0

    def request(self, job: Callable[[], None], *, urgent: bool) -> None:
        with self._changed:
            if time.monotonic() < self._not_before:
                return
            self._jobs.add(job)
            self._urgent |= urgent
            self._due = time.monotonic() + _QUIET_SECONDS
            if self._thread is None:
                # Not a daemon: a process that exits in the middle of a FAISS call aborts.
                self._thread = threading.Thread(target=self._run, name="textkin-compaction", daemon=False)
                self._thread.start()
            elif urgent:
                self._changed.notify_all()

    def finish(self) -> None:
        """Does now what has been requested so far, and waits for that alone."""
        with self._changed:
            goal, self._urgent = self._started + bool(self._jobs), bool(self._jobs)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._ended >= goal)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._ended = self._started
                self._changed.notify_all()
                while self._jobs and not self._urgent and (wait := self._due - time.monotonic()) > 0:
                    self._changed.wait(wait)
                if not self._jobs:
                    self._thread = None
                    return
                jobs, self._jobs, self._urgent, self._started = self._jobs, set(), False, self._started + 1
            for job in jobs:
                try:
                    job()
                except NotFoundError:
                    pass  # The collection was dropped meanwhile.
                except Exception as error:
                    unforeseen = not isinstance(error, TextkinError | OSError)
                    log.warning(
                        Text(t"An index was not saved, so searches may be slower: {error}"),
                        exc_info=unforeseen,
                    )
                    self._not_before = time.monotonic() + _RETRY_SECONDS
