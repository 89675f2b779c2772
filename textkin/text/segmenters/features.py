"""What the neural tagger is told about each character, the same in training and in use."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textkin.text.folding import DIGIT, HAN, LETTER, Offsets, fold, to_points
from textkin.text.segmenters.lookup import Lookup, pair_keys
from textkin.text.segmenters.trie import END, Trie

Ids = NDArray[np.int32]

BEGIN, MIDDLE, LAST, SINGLE = range(4)
"""The tags B, M, E and S."""
FOLLOWS = np.array([[0, 1, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1]], np.bool_)
"""Whether the column's tag may come after the row's."""

GAP, ANY_DIGIT, ANY_LETTER = map(ord, " 0a")
ROLES = 13
"""A character's place in a word of 1, 2, 3 or 4 characters, or its start, middle or end in a longer one."""
CLASSES = 160
"""The kinds of word that one word list may tell apart; 0 is a word that the list lacks."""
LISTS = 2
"""jieba's dictionary and the training text's words."""
WORD_FEATURES = LISTS * ROLES * CLASSES

_PAUSES = ",。!?;"
_PAUSE = ord(",")
_symbols = np.zeros(END + 1, np.int32)
_symbols[END] = GAP


def symbols(points: Offsets) -> Offsets:
    """A folded code point for each character, with one for all digits and one for all letters.

    Spaces and the marks that end a clause become GAP, and each run between those is tagged by itself.
    """
    found = _symbols.take(points)
    if not found.all():
        for point in np.unique(points[found == 0]).tolist():
            _symbols[point] = _symbol(chr(point))
        found = _symbols.take(points)
    pauses = np.flatnonzero(found == _PAUSE)
    before, after = (found.take(pauses + step, mode="clip") == ANY_DIGIT for step in (-1, 1))
    found[pauses[~(before & after & (points[pauses] == _PAUSE))]] = GAP  # Not the comma in 1,000.
    return found.astype(np.int64)


def text_symbols(text: str) -> Offsets:
    return symbols(to_points(text).astype(np.int64))


def _symbol(character: str) -> int:
    if "\u0300" <= character <= "\u036f":  # An accent belongs to its letter.
        return ANY_LETTER
    folded = fold(character)
    if character.isspace() or character == "\0":
        return GAP
    if len(folded.points) != 1:
        return ord(character)
    point, kind = int(folded.points[0]), folded.kinds[0]
    if character in "○〇":
        return ord("〇")
    if chr(point) in _PAUSES:
        return _PAUSE
    if kind == DIGIT and character.isdecimal():
        return ANY_DIGIT
    if kind == LETTER and point < 0x2E80:
        return ANY_LETTER
    return point if kind in (HAN, LETTER) or not chr(point).isalnum() else ord("①")


def within_latin(found: Offsets) -> NDArray[np.bool_]:
    """Whether each symbol continues a run of letters and digits."""
    spelt = (found == ANY_DIGIT) | (found == ANY_LETTER)
    return np.append(False, spelt[1:] & spelt[:-1])


def runs(found: Offsets) -> tuple[Offsets, Offsets]:
    """Where each run starts and ends, in symbols that start and end with GAP."""
    edges = np.flatnonzero(np.diff(found == GAP)) + 1
    return edges[::2], edges[1::2]


def bigram_keys(found: Offsets) -> Offsets:
    """Each symbol with the next."""
    return pair_keys(found, np.append(found[1:], GAP))


def mark_words(ids: Ids, size: int, starts: Offsets, classes: NDArray[np.uint8]) -> None:
    """Tells each character of these words its role in one, and that word's class in each list."""
    for source in range(LISTS):
        listed = np.flatnonzero(classes[:, source] > 0)
        places, kinds = starts.take(listed), classes[listed, source].astype(np.int32)
        for step in range(size):
            role = size * (size - 1) // 2 + step if size < 5 else 10 + (step > 0) + (step == size - 1)
            column = source * ROLES + role
            ids[places + step, column] = kinds + column * CLASSES


def bags(ids: Ids) -> tuple[Ids, Offsets]:
    """The features that are present, and where each row's start among them, as in a CSR matrix."""
    present = np.flatnonzero(ids.ravel() > 0)
    firsts = np.flatnonzero(present % ids.shape[1] == ids.shape[1] - 1) + 1  # Each row ends in its character.
    return ids.take(present), np.append(0, firsts)


@dataclass(frozen=True)
class Features:
    characters: Lookup
    bigrams: Lookup
    trie: Trie
    classes: NDArray[np.uint8]
    """For each of the trie's words, its class in each list."""

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> Features:
        characters, bigrams, edges = (Lookup.of(arrays[name]) for name in ("characters", "bigrams", "edges"))
        return Features(
            characters, bigrams, Trie(edges, arrays["words"], int(arrays["first"][0])), arrays["classes"]
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "characters": self.characters.keys(),
            "bigrams": self.bigrams.keys(),
            "edges": self.trie.edges.keys(),
            "words": self.trie.words,
            "first": np.array([self.trie.first]),
            "classes": self.classes,
        }

    def plain(self, found: Offsets) -> tuple[Ids, Offsets]:
        """A row of features for each symbol, with no word marked yet; and the bigram that it starts."""
        ids = np.zeros((len(found), LISTS * ROLES + 1), np.int32)
        ids[:, -1] = WORD_FEATURES + self.characters.find(found)
        return ids, self.bigrams.find(bigram_keys(found))

    def of(self, found: Offsets) -> tuple[Ids, Offsets]:
        ids, bigrams = self.plain(found)
        for size, starts, words in self.trie.matches(found):
            mark_words(ids, size, starts, self.classes.take(words, axis=0))
        return ids, bigrams
