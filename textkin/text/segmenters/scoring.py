"""How well a segmenter agrees with text that people segmented."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from textkin.chinese import is_chinese
from textkin.errors import InputError
from textkin.text.checks import text_fault
from textkin.text.segmenters.base import Segmenter

_TAGGED = re.compile(r"[^\x00-\x7f][/_][A-Za-z]{1,4}$")
_LONGEST_MEAN = 4
"""Chinese words have under two characters on average."""


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1. A word is right if it starts and ends where a word of the gold text does."""

    precision: float
    recall: float
    f1: float
    unknown_recall: float | None
    """None if no word is unknown."""
    words: int
    unknown_words: int


def score(segmenter: Segmenter, gold: Sequence[Sequence[str]], known: Iterable[str] | None = None) -> Scores:
    """`gold` has each line's words. Those outside `known`, by default the segmenter's own, are unknown."""
    words = _words(gold)
    if not words:
        raise InputError("The gold text has no words. Give lines of words with spaces between them.")
    pieces = _words(segmenter.cut_many(map("".join, gold)))
    if "".join(pieces) != "".join(words):
        raise InputError("Overlapping words cannot be scored. Use the precise mode.", param="mode")
    found = set(_spans(pieces))
    right = [span in found for span in _spans(words)]
    knows = segmenter.knows(words) if known is None else map(frozenset(known).__contains__, words)
    unknown = [hit for hit, is_known in zip(right, knows, strict=True) if not is_known]
    hits = sum(right)
    return Scores(
        hits / len(pieces),
        hits / len(words),
        2 * hits / (len(pieces) + len(words)),
        sum(unknown) / len(unknown) if unknown else None,
        len(words),
        len(unknown),
    )


def segmented_lines(
    texts: Iterable[str], labeller: Segmenter | None = None, limit: int = 100_000_000
) -> list[list[str]]:
    """Each line's words: those between its spaces, or the pieces that `labeller` cuts, spaces too."""
    if isinstance(texts, str | bytes):
        raise InputError(
            "Expected a list of lines, not one string. Give open(path), or a list.", param="texts"
        )
    lines: list[str] = []
    size = 0
    for position, text in enumerate(texts):
        if fault := text_fault(text, blank_ok=True):
            raise InputError(t"Text {position} (counting from 0) {fault}", param="texts")
        if (size := size + len(text)) > limit:
            raise InputError(t"The text has over {limit:,} characters. Give a sample.", param="texts")
        lines += filter(str.strip, text.removeprefix("\ufeff").splitlines())
    if labeller:
        return labeller.cut_many(lines)
    found = [line.split() for line in lines]
    sample = [word for line in found[:: len(found) // 2000 + 1] for word in line]
    if 2 * sum(bool(_TAGGED.search(word)) for word in sample) > len(sample):
        raise InputError("The words carry tags, as in 北京/ns. Remove the tags.", param="texts")
    sizes = [size for word in sample if (size := len([*filter(is_chinese, word)]))]
    if sum(sizes) > _LONGEST_MEAN * len(sizes):
        raise InputError(
            "The text does not look segmented. Put spaces between its words. "
            "(`textkin train segmenter --raw` learns from plain text.)",
            param="texts",
        )
    return found


def _words(lines: Sequence[Sequence[str]]) -> list[str]:
    return [word for line in lines for piece in line for word in piece.split()]


def _spans(words: list[str]) -> Iterable[tuple[int, int]]:
    return pairwise(accumulate(map(len, words), initial=0))
