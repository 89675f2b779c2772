"""The prefix tree of a word list, walked from every character of a text at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from textkin.text.folding import Offsets, to_points
from textkin.text.segmenters.lookup import Lookup, pair_keys
from textkin.text.wordlists import MAX_WORD

END = 0x110000
"""Stands between texts. It is no character, so no word runs across it."""


@dataclass(frozen=True)
class Trie:
    """A first character's node is its code point plus 1, and `edges` numbers the deeper nodes after those."""

    edges: Lookup
    words: NDArray[np.int32]
    """For each node, the word that ends there, counting from 1; or 0."""
    first: int
    """The node of every first character that is past the words' highest one."""

    @staticmethod
    def of(words: Sequence[str]) -> Trie:
        """No word may be empty."""
        points = to_points("".join(words)).astype(np.int64)
        sizes = np.fromiter(map(len, words), np.int64, len(words))
        starts, alive = sizes.cumsum() - sizes, np.arange(len(words))
        nodes = points[starts] + 1
        first = count = int(nodes.max(initial=0)) + 1
        levels = [np.empty(0, np.int64)]
        for depth in range(1, sizes.max(initial=0)):
            alive = alive[sizes[alive] > depth]
            keys, places = np.unique(
                pair_keys(nodes[alive], points[starts[alive] + depth]), return_inverse=True
            )
            nodes[alive] = count + 1 + places
            count += len(keys)
            levels.append(keys)
        numbers = np.zeros(count + 1, np.int32)
        numbers[nodes] = np.arange(1, len(words) + 1)
        return Trie(Lookup.of(np.concatenate(levels)), numbers, first)

    def spans(self, text: str, *, leap: bool = False) -> list[tuple[int, int]]:
        """Where each word of two characters or more starts and ends, in order.

        For a short text, on which NumPy's calls would take longer than the work. With `leap`, only the
        places that forward matching reaches are looked at.
        """
        cells, words, multiplier, shift, mask = self._scalars
        points, first, found, reached = [*map(ord, text), END], self.first, [], 0
        for start, point in enumerate(points):
            if start < reached or point >= first:
                continue
            node, end = point + 1, start + 1
            while True:
                key = node << 21 | points[end]
                slot = key * multiplier >> shift & mask
                while (held := cells[slot]) and held != key:
                    slot = slot + 2 & mask
                if not held:
                    break
                node, end = cells[slot + 1] + first, end + 1
                if words[node]:
                    found.append((start, end))
                    reached = leap * end
        return found

    def has_character(self, character: str) -> bool:
        """Whether it is a word by itself."""
        return bool(self._scalars[1][min(ord(character) + 1, self.first)])

    @cached_property
    def _scalars(self) -> tuple[memoryview, memoryview, int, int, int]:
        """`edges` as plain numbers. Its rows lie end to end here, so slots count in twos."""
        edges = self.edges
        return edges.cells.ravel().data, self.words.data, edges.multiplier, edges.shift - 1, 2 * edges.mask

    def matches(self, points: Offsets) -> Iterator[tuple[int, Offsets, NDArray[np.int32]]]:
        """For each length from 1 up, where words of that length start and which they are.

        The last point must be in no word.
        """
        nodes, starts, size = np.minimum(points + 1, self.first), np.arange(len(points)), 1
        while len(nodes) and size <= MAX_WORD:
            words = self.words.take(nodes)
            ended = np.flatnonzero(words > 0)
            yield size, starts.take(ended), words.take(ended)
            children = self.edges.find(pair_keys(nodes, points.take(starts + size, mode="clip")))
            alive = np.flatnonzero(children > 0)
            nodes, starts, size = children.take(alive) + self.first, starts.take(alive), size + 1
