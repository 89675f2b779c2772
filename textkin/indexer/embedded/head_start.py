"""Builds most of a collection's first approximate index on a spare core, while its load goes on."""

import threading
from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from textkin.indexer.embedded.segments import ANN_COLLECTION, Segment
from textkin.runtime.devices import cores

if TYPE_CHECKING:  # A small collection never waits for FAISS to be imported.
    from textkin.indexer.embedded.ann import Builder

_EXPECTED = 160_000
"""The load's size is not known. An index for this many serves from a fifth of that to four times."""
_MOST_WAITING_BYTES = 256 << 20
_STEP = 2048


class HeadStart:
    """It only ever saves time: whatever it misses is indexed from the saved segment."""

    def __init__(self, first_key: int, dim: int) -> None:
        self._first_key, self._next_key, self._dim = first_key, first_key, dim
        self._waiting, self._lock = deque[list[bytes]](), threading.Lock()
        self._waiting_bytes, self._is_open = 0, True
        self._thread: threading.Thread | None = None
        self._builder: Builder | None = None

    def offer(self, low: int, high: int, vectors: list[bytes]) -> None:
        """The vectors of a committed write, whose keys run from `low` up to `high`."""
        with self._lock:
            waiting_bytes = self._waiting_bytes + 4 * self._dim * (high - low)
            if not self._is_open or low != self._next_key or waiting_bytes > _MOST_WAITING_BYTES:
                return
            self._next_key = high
            if high - self._first_key > 4 * _EXPECTED:
                self._waiting.clear()
                self._is_open = False
                return
            self._waiting.append(vectors)
            self._waiting_bytes = waiting_bytes
            if not self._thread and high - self._first_key >= ANN_COLLECTION:
                # Not a daemon: a process that exits in the middle of a FAISS call aborts.
                self._thread = threading.Thread(
                    target=self._run, args=[len(self._waiting)], name="textkin-head-start", daemon=False
                )
                self._thread.start()

    def take(self, segment: Segment) -> Builder | None:
        """An index of the segment's first vectors, if that is what it has, and if it suits the rest."""
        with self._lock:
            self._is_open, thread = False, self._thread
        if thread:
            thread.join()
        builder, size = self._builder, len(segment.norms)
        # Each vector has a key of its own, so a deletion leaves fewer vectors than keys.
        is_whole = segment.low == self._first_key and size == segment.high - segment.low
        if builder is not None and is_whole and len(builder) <= size <= 4 * _EXPECTED:
            return builder if builder.suits(segment.vectors()) else None
        return None

    def _run(self, writes: int) -> None:
        from textkin.indexer.embedded.ann import Builder

        while True:
            with self._lock:
                if not (self._waiting and (self._is_open or self._builder is None)):
                    self._thread = None
                    return
                blobs = [blob for _ in range(writes) for blob in self._waiting.popleft()]
                self._waiting_bytes, writes = self._waiting_bytes - sum(map(len, blobs)), 1
            vectors = np.frombuffer(b"".join(blobs), "<f4").reshape(-1, self._dim)
            if self._builder is None:
                self._builder = Builder(vectors, "cosine", _EXPECTED, max(cores() - 1, 1))
            for start in range(0, len(vectors), _STEP):
                if self._is_open:  # Once the load is over, every core adds the rest.
                    self._builder.add(vectors[start : start + _STEP])
