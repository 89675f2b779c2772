"""A hash table of whole numbers that answers many keys at once, several times as fast as a binary search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from textkin.text.folding import Offsets


@dataclass(frozen=True)
class Lookup:
    cells: Offsets
    """A key and its value in each row, or two zeros; then a last row that holds the multiplier."""

    @staticmethod
    def of(keys: Offsets) -> Lookup:
        """Numbers distinct, positive keys from 1."""
        size = 1 << (3 * len(keys) + 1).bit_length()
        cells = np.zeros((size + 1, 2), np.int64)
        # Drawn from the keys, so that no list of words can be prepared to collide.
        cells[-1] = xxhash.xxh3_64_intdigest(keys.tobytes()) >> 1 | 1
        lookup, waiting = Lookup(cells), np.arange(len(keys))
        slots = lookup._slots(keys)
        while len(waiting):
            free = cells[slots, 1] == 0
            cells[slots[free], 1] = waiting[free] + 1
            placed = cells[slots, 1] == waiting + 1
            cells[slots[placed], 0] = keys[waiting[placed]]
            waiting, slots = waiting[~placed], (slots[~placed] + 1) & (size - 1)
        return lookup

    def keys(self) -> Offsets:
        """In the order of their numbers: what `of` was given."""
        used = self.cells[:-1][self.cells[:-1, 1] > 0]
        keys = np.empty(len(used), np.int64)
        keys[used[:, 1] - 1] = used[:, 0]
        return keys

    def find(self, keys: Offsets) -> Offsets:
        """Each key's number, or 0."""
        slots = self._slots(keys)
        held, values = self.cells.take(slots, axis=0).T
        found: Offsets = values * (held == keys)
        waiting = np.flatnonzero(found != values)
        while len(waiting):
            slots[waiting] = moved = (slots[waiting] + 1) & self.mask
            held, values = self.cells.take(moved, axis=0).T
            found[waiting] = hits = values * (held == keys[waiting])
            waiting = waiting[hits != values]
        return found

    @cached_property
    def multiplier(self) -> int:
        return int(self.cells[-1, 0])

    @cached_property
    def shift(self) -> int:
        return 65 - len(self.cells).bit_length()

    @cached_property
    def mask(self) -> int:
        return len(self.cells) - 2

    def _slots(self, keys: Offsets) -> Offsets:
        return keys * self.multiplier >> self.shift & self.mask


def pair_keys(firsts: Offsets, seconds: Offsets) -> Offsets:
    """One key for any number and a code point."""
    return firsts << 21 | seconds
