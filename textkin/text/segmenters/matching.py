"""`fmm`, `bmm` and `bimm`: take the longest word at each step, from the left, from the right, or both."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from textkin.errors import StorageError
from textkin.runtime.cache import cached, content_digest
from textkin.text.folding import Flags, Offsets
from textkin.text.segmenters.base import BatchSegmenter, joined
from textkin.text.segmenters.features import symbols, within_latin
from textkin.text.segmenters.lexicon import jieba_entries, jieba_file
from textkin.text.segmenters.lookup import Lookup
from textkin.text.segmenters.trie import END, Trie
from textkin.text.wordlists import MAX_WORD, Entry

Sizes = NDArray[np.uint8]

_FORMAT = 1
SHORT = 400
"""Characters. Up to here, a plain loop is quicker than NumPy."""
_BLOCK = 1 << 15
"""Characters looked up at once, which keeps the work in a core's cache."""


class MaximumMatcher(BatchSegmenter):
    def __init__(self, method: str, entries: Sequence[Entry], *, builtin: bool, keep_latin: bool) -> None:
        self._method, self._keep_latin = method, keep_latin
        self._tries = word_tries(entries, builtin=builtin)

    def knows(self, words: list[str]) -> list[bool]:
        return holds(self._tries, words)

    def cut_checked(self, texts: list[str]) -> list[list[str]]:
        if self._keep_latin or sum(map(len, texts)) > SHORT:
            return super().cut_checked(texts)
        return list(map(self._cut_short, texts))

    def _cut_short(self, text: str) -> list[str]:
        starting, ending = [1] * len(text), [1] * len(text)
        for start, end in short_spans(self._tries, text, leap=self._method == "fmm"):
            starting[start] = end - start
            if ending[end - 1] == 1:
                ending[end - 1] = end - start
        readings = []
        if self._method != "fmm":
            end, pieces = len(text), []
            while end:
                pieces.append(text[(start := end - ending[end - 1]) : end])
                end = start
            readings.append(pieces[::-1])
        if self._method != "bmm":
            start, pieces = 0, []
            while start < len(text):
                pieces.append(text[start : (start := start + starting[start])])
            readings.append(pieces)
        if readings[0] == readings[-1]:
            return readings[0]
        return min(readings, key=len if len(readings[0]) != len(readings[1]) else self._singles)

    def _singles(self, pieces: list[str]) -> tuple[int, int]:
        """How many pieces are unknown characters, and how many are single ones."""
        singles = [piece for piece in pieces if len(piece) == 1]
        known = {each for trie in self._tries for each in singles if trie.has_character(each)}
        return len(singles) - sum(map(known.__contains__, singles)), len(singles)

    def cuts(self, points: Offsets) -> Flags:
        inside = within_latin(symbols(points)) if self._keep_latin else None
        starting, ending = longest_words(self._tries, points, inside)
        if self._method == "fmm":
            cuts = walk(starting)
        else:
            cuts = np.append(True, walk(ending[::-1])[:0:-1])
            if self._method == "bimm":
                cuts = _better(walk(starting), cuts, starting, ending, points == END)
        return cuts if inside is None else cuts & ~inside


def word_tries(entries: Sequence[Entry], *, builtin: bool) -> list[Trie]:
    """The user's words, and jieba's if `builtin`. A count of 0 removes a word."""
    counts = {entry.word: entry.count for entry in entries}
    words, removed = (
        [word for word, count in counts.items() if (count == 0) == gone] for gone in (False, True)
    )
    tries = [Trie.of(words)] if words else []
    if builtin:
        tries.append(_without(_jieba_trie(), removed) if removed else _jieba_trie())
    return tries


def short_spans(tries: Sequence[Trie], text: str, *, leap: bool = False) -> list[tuple[int, int]]:
    """`Trie.spans` of several tries. Only a lone one may leap, since it cannot know where the others do."""
    if len(tries) == 1:
        return tries[0].spans(text, leap=leap)
    return sorted({span for trie in tries for span in trie.spans(text)})


def holds(tries: Sequence[Trie], words: list[str]) -> list[bool]:
    points, ends = joined(words)
    known: list[bool] = (longest_words(tries, points)[0][ends[:-1] + 1] == np.diff(ends) - 1).tolist()
    return known


def phrase_spans(trie: Trie, points: Offsets) -> tuple[Offsets, Offsets]:
    """The trie's words, the longest first from the left, except inside a Latin word or a number."""
    sizes, _ = longest_words([trie], points, within_latin(symbols(points)))
    starts = np.flatnonzero(walk(sizes) & (sizes > 0))
    return starts, starts + sizes[starts]


def longest_words(tries: Sequence[Trie], points: Offsets, inside: Flags | None = None) -> tuple[Sizes, Sizes]:
    """The size of the longest word that starts at each point, and of the longest that ends with it; or 0.

    No word may start or stop just before a point that is `inside`.
    """
    starting, ending = np.zeros((2, len(points)), np.uint8)
    for low in range(0, len(points), _BLOCK):
        block = np.append(points[low : low + _BLOCK + MAX_WORD], END)
        for trie in tries:
            for size, places, _ in trie.matches(block):
                starts = places + low
                if inside is not None:
                    starts = starts[~(inside[starts] | inside[starts + size])]
                for sizes, where in ((starting, starts), (ending, starts + (size - 1))):
                    sizes[where] = np.maximum(sizes.take(where), size)
    return starting, ending


def walk(sizes: Sizes) -> Flags:
    """The points that are reached from the first by steps of these sizes, or of 1 where there is no word."""
    steps, reached = np.maximum(sizes, 1).tobytes(), bytearray(len(sizes))
    place, end = 0, len(sizes)
    while place < end:
        reached[place] = 1
        place += steps[place]
    return np.frombuffer(reached, np.bool_)


def _better(forward: Flags, backward: Flags, starting: Sizes, ending: Sizes, is_end: Flags) -> Flags:
    """For each text: fewer words, then fewer unknown ones, then fewer single characters, then backward."""
    firsts = np.flatnonzero(is_end)
    lead = np.zeros(len(firsts), np.int64)
    singles = [cuts & np.append(cuts[1:], True) for cuts in (forward, backward)]
    for ours, theirs in (
        (forward, backward),
        (singles[0] & (starting == 0), singles[1] & (ending == 0)),
        singles,
    ):
        lead = np.where(lead == 0, np.add.reduceat(theirs.astype(np.int64) - ours, firsts), lead)
    return np.where((lead > 0).repeat(np.diff(firsts, append=len(forward))), forward, backward)


def _without(trie: Trie, removed: list[str]) -> Trie:
    points, _ = joined(removed)
    gone = [
        numbers[(points[starts - 1] == END) & (points[starts + size] == END)]
        for size, starts, numbers in trie.matches(points)
    ]
    return Trie(trie.edges, trie.words * ~np.isin(trie.words, np.concatenate(gone)), trie.first)


@cache
def _jieba_trie() -> Trie:
    def build(folder: Path) -> None:
        trie = Trie.of([word for word, _, _ in jieba_entries()])
        arrays: list[np.ndarray] = [trie.edges.cells, trie.words, np.array([trie.first])]
        for name, array in zip(names, arrays, strict=True):
            np.save(folder / name, array)

    names = "edges.npy", "words.npy", "first.npy"
    folder = cached("tries", [_FORMAT, content_digest([jieba_file()])], build)
    try:
        edges, words, first = (np.asarray(np.load(folder / name, mmap_mode="r")) for name in names)
    except (OSError, ValueError, EOFError) as error:
        raise StorageError(
            t"A compiled dictionary is damaged. Delete {folder} to compile it again."
        ) from error
    return Trie(Lookup(edges), words, int(first[0]))
