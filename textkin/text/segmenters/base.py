"""What every segmenter does, and the work shared by those that cut a whole batch's code points."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from textkin.runtime.batching import map_chunks
from textkin.text.checks import check_text, check_texts
from textkin.text.folding import Flags, Offsets, to_points, to_text
from textkin.text.segmenters.trie import END


class Segmenter(ABC):
    """Cuts texts into words. It never changes, and threads may share it. Blank text is cut like any other."""

    def cut(self, text: str) -> list[str]:
        """The words of a text."""
        check_text(text, blank_ok=True)
        return self.cut_checked([text])[0]

    def cut_many(self, texts: Iterable[str]) -> list[list[str]]:
        """The same as `cut` on each text, and faster."""
        return self.cut_checked(check_texts(texts, blank_ok=True))

    def cut_runs(self, text: str) -> list[str]:
        """For runs of characters that each end in a space: every run is cut as a text of its own."""
        return [piece for run in self.cut_checked(text.split(" ")[:-1]) for piece in (*run, " ")]

    @abstractmethod
    def cut_checked(self, texts: list[str]) -> list[list[str]]:
        """For texts that are known to be valid strings."""

    @abstractmethod
    def knows(self, words: list[str]) -> list[bool]:
        """Whether each word is in the dictionary, or was in the training text."""


class BatchSegmenter(Segmenter):
    @abstractmethod
    def cuts(self, points: Offsets) -> Flags:
        """Whether a piece starts at each point. END comes before and after every text."""

    def cut_checked(self, texts: list[str]) -> list[list[str]]:
        return in_chunks(self._cut_chunk, texts)

    def _cut_chunk(self, texts: list[str]) -> list[list[str]]:
        points, ends = joined(texts)
        cuts = self.cuts(points)
        cuts[ends] = cuts[ends[:-1] + 1] = True
        starts = np.flatnonzero(cuts)
        pieces = pieces_of(points, starts, np.append(starts[1:], len(points)))
        return [pieces[start + 1 : end] for start, end in pairwise(starts.searchsorted(ends).tolist())]


def in_chunks(cut: Callable[[list[str]], list[list[str]]], texts: list[str]) -> list[list[str]]:
    return [pieces for _, chunk in map_chunks(cut, texts, 1) for pieces in chunk]


def joined(texts: list[str]) -> tuple[Offsets, Offsets]:
    """The texts' code points with END around each, and the places of those."""
    points = to_points("\n".join(["", *texts, ""])).astype(np.int64)
    ends = np.cumsum([0, *(len(text) + 1 for text in texts)])
    points[ends] = END
    return points, ends


def pieces_of(points: Offsets, starts: Offsets, ends: Offsets) -> list[str]:
    characters = np.append(np.where(points == END, 10, points), 0).astype(np.uint32)
    sizes = ends - starts + 1
    if not points.all() or sizes.sum() > 4 * len(points):  # Or pieces that overlap far.
        text = to_text(characters)
        return list(map(text.__getitem__, map(slice, starts.tolist(), ends.tolist(), strict=False)))
    # One split at a character that the text lacks makes strings much faster than a slice for each.
    stops = sizes.cumsum()
    spaced = characters.take((ends + 1 - stops).repeat(sizes) + np.arange(sizes.sum()))
    spaced[stops - 1] = 0
    return to_text(spaced).split("\0")[:-1]
