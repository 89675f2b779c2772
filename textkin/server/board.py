"""Counts that a service's workers share through memory.

Each writes only to its own row. So none needs a lock, and a killed worker's counts go with its row.
"""

import mmap
import secrets
from collections.abc import Hashable
from typing import Literal, get_args

Count = Literal["pid", "warm", "ready", "stopping", "light", "heavy", "spooled"]

_SLOTS = 2048
"""For each kind of count. Two keys share a slot this seldom."""
_STARTS = {name: number * _SLOTS for number, name in enumerate(get_args(Count))}
_ROW = len(_STARTS) * _SLOTS


class Board:
    """Make it before forking. The last row is the supervisor's, or that of a service of one process."""

    def __init__(self, workers: int = 1) -> None:
        self.workers, self.token = workers, secrets.token_hex(8)
        self.row = workers if workers > 1 else 0
        self._cells = memoryview(mmap.mmap(-1, 8 * _ROW * (self.row + 1))).cast("q")

    def add(self, name: Count, amount: int, key: Hashable = None) -> None:
        """Threads that add to one count must take turns."""
        self._cells[self.row * _ROW + _slot(name, key)] += amount

    def each(self, name: Count, key: Hashable = None) -> list[int]:
        return self._cells[_slot(name, key) :: _ROW].tolist()

    def total(self, name: Count, key: Hashable = None) -> int:
        return sum(self.each(name, key))

    def clear(self, row: int) -> None:
        self._cells[row * _ROW : (row + 1) * _ROW] = memoryview(bytes(8 * _ROW)).cast("q")

    def others_are_idle(self) -> bool:
        running = self.each("light")
        return sum(running) == running[self.row]


def _slot(name: Count, key: Hashable) -> int:
    # Forked processes hash alike.
    return _STARTS[name] + (0 if key is None else 1 + hash(key) % (_SLOTS - 1))
