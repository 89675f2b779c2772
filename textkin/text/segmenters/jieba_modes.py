"""`jieba`: the likeliest path through a dictionary's words, and an HMM for the words that it lacks."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from textkin.text.segmenters.base import Segmenter, in_chunks, joined, pieces_of
from textkin.text.segmenters.matching import SHORT, holds, phrase_spans, short_spans, word_tries
from textkin.text.segmenters.trie import END, Trie
from textkin.text.wordlists import Entry

_IN_ONE_BLOCK = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0002a6dfa-zA-Z0-9+#&._%-]+")
"""jieba first cuts at every other character, whatever its dictionary holds."""
_BETWEEN_WORDS = re.compile("[a-zA-Z0-9]+|.", re.DOTALL)
_LATIN = np.array([chr(point).isalnum() for point in range(128)])


class Jieba(Segmenter):
    """The precise mode, or the search mode, which puts the words inside a long word before it."""

    def __init__(self, entries: Sequence[Entry], *, search: bool, hmm: bool) -> None:
        import rjieba  # Importing it loads its dictionary.

        self._entries = entries
        engine: Any = rjieba
        if added := [entry for entry in entries if _IN_ONE_BLOCK.fullmatch(entry.word)]:
            # An instance of its own, complete before it is shared: adding a word during a cut raises.
            engine = rjieba.Jieba()
            for entry in added:
                engine.add_word(entry.word, entry.count, None)
        self._cut = partial(engine.cut_for_search if search else engine.cut, hmm=hmm)
        phrases = [
            each.word for each in entries if each.count != 0 and not _IN_ONE_BLOCK.fullmatch(each.word)
        ]
        self._phrases = Trie.of(phrases) if phrases else None

    def cut_checked(self, texts: list[str]) -> list[list[str]]:
        if not self._phrases:
            return list(map(self._cut, texts))
        return in_chunks(self._around_phrases, texts)

    def cut_runs(self, text: str) -> list[str]:
        return self.cut_checked([text])[0]

    def knows(self, words: list[str]) -> list[bool]:
        return holds(word_tries(self._entries, builtin=True), words)

    def _around_phrases(self, texts: list[str]) -> list[list[str]]:
        assert self._phrases
        points, edges = joined(texts)
        starts, ends = phrase_spans(self._phrases, points)
        spans, whole = list(zip(starts.tolist(), ends.tolist(), strict=True)), "\n".join(["", *texts, ""])
        found = []
        for (place, last), (low, high) in zip(
            pairwise(edges.tolist()), pairwise(starts.searchsorted(edges).tolist()), strict=True
        ):
            pieces, place = [], place + 1
            for start, end in spans[low:high]:
                pieces += [*self._cut(whole[place:start]), whole[start:end]]
                place = end
            found.append(pieces + self._cut(whole[place:last]))
        return found


class JiebaFull(Segmenter):
    """Every dictionary word of two characters or more, and what lies between them.

    Not rjieba's `cut_all`, which also gives each character inside those words, as jieba does not.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._tries = word_tries(entries, builtin=True)

    def cut_checked(self, texts: list[str]) -> list[list[str]]:
        if sum(map(len, texts)) <= SHORT:
            return list(map(self._cut_short, texts))
        return in_chunks(self._cut_chunk, texts)

    def knows(self, words: list[str]) -> list[bool]:
        return holds(self._tries, words)

    def _cut_short(self, text: str) -> list[str]:
        pieces, reach = list[str](), 0
        for start, end in short_spans(self._tries, text):
            if start > reach:
                pieces += text[reach] if start == reach + 1 else _BETWEEN_WORDS.findall(text, reach, start)
            pieces.append(text[start:end])
            if end > reach:
                reach = end
        return pieces + _BETWEEN_WORDS.findall(text, reach)

    def _cut_chunk(self, texts: list[str]) -> list[list[str]]:
        points, edges = joined(texts)
        found = [
            starts << 8 | size for trie in self._tries for size, starts, _ in trie.matches(points) if size > 1
        ]
        keys = np.sort(np.concatenate([edges[:0], *found]), kind="stable")
        keys = keys[np.diff(keys, prepend=0) > 0]
        starts, sizes, places = keys >> 8, keys & 255, np.arange(len(points))
        reach = np.zeros(len(points), np.int64)
        np.maximum.at(reach, starts, starts + sizes)
        alone = (np.maximum.accumulate(reach) <= places) & (points != END)
        latin = alone & _LATIN.take(points, mode="clip")
        within = np.append(False, latin[1:] & latin[:-1])
        firsts, lasts = (np.flatnonzero(alone & ~each) for each in (within, np.append(within[1:], False)))
        starts, ends = np.append(starts, firsts), np.append(starts + sizes, lasts + 1)
        order = starts.argsort(kind="stable")
        pieces = pieces_of(points, starts[order], ends[order])
        return [pieces[low:high] for low, high in pairwise(starts[order].searchsorted(edges).tolist())]
