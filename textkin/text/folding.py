"""One spelling for all variants: width, case, accents, and traditional or simplified Chinese."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.chinese import INVISIBLE, RADICALS, is_chinese

Points = NDArray[np.uint32]
Offsets = NDArray[np.int64]
Flags = NDArray[np.bool_]

OTHER, HAN, LETTER, DIGIT, SYMBOL = 1, 2, 3, 4, 5

_STRAIGHT = str.maketrans("’‘‐‑", "''--")
_UNSEEN = re.compile(f"[{INVISIBLE}\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_UNEVEN = np.uint32(0xFFFFFFFF)

# By code point, and filled as characters are first met: all of Unicode would take seconds.
_folds = np.zeros(0x110000, np.uint32)
_kinds = np.zeros(0x110000, np.uint8)


@dataclass(frozen=True)
class Folded:
    points: Points
    origins: Offsets | None
    """Each point's offset in the original text; None if no character changed in length."""

    @property
    def kinds(self) -> NDArray[np.uint8]:
        return _kinds[self.points]


def to_points(text: str) -> Points:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def to_text(points: Points) -> str:
    return points.astype("<u4", copy=False).tobytes().decode("utf-32-le")


def fold_words(words: list[str]) -> list[str]:
    """Words that hold no line break, each folded."""
    return to_text(fold("\n".join(words)).points).split("\n") if words else []


def fold(text: str) -> Folded:
    original, origins = to_points(text), None
    _learn(original)
    points = _folds[original]
    uneven = np.flatnonzero(points == _UNEVEN)
    if len(uneven):
        pieces = [_fold_at(text, place) for place in uneven.tolist()]
        sizes = np.ones(len(points), np.int64)
        sizes[uneven] = list(map(len, pieces))
        origins = np.arange(len(points)).repeat(sizes)
        points = points[origins]
        points[points == _UNEVEN] = to_points("".join(pieces))
    if len(points) and points.max() >= 0x3400:
        # By phrase, so that 乾燥 becomes 干燥 and 乾隆 stays. This conversion keeps lengths.
        points = to_points(_simplifier().convert(to_text(points)))
    _learn(points)
    return Folded(points, origins)


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def _learn(points: Points) -> None:
    kinds = _kinds[points]
    if not kinds.all():
        for point in set(points[kinds == 0].tolist()):
            folded = _fold_character(point)
            _folds[point] = ord(folded) if len(folded) == 1 and not _is_numeral(chr(point)) else _UNEVEN
            _kinds[point] = _kind(chr(point))


def _fold_at(text: str, place: int) -> str:
    """Numerals such as ³, ½ and ① stay apart from the digits beside them: 10³ is not 103."""
    folded = _fold_character(ord(text[place]))
    if not _is_numeral(text[place]):
        return folded
    return " " * text[place - 1 : place].isdecimal() + folded + " " * text[place + 1 : place + 2].isdecimal()


def _is_numeral(character: str) -> bool:
    return unicodedata.category(character) == "No"


@cache
def _fold_character(point: int) -> str:
    character = RADICALS.get(chr(point), chr(point))
    if _UNSEEN.match(character):
        return ""
    if character != "\n" and (character.isspace() or character in "\0™℠®©"):
        return " "
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", character).casefold())
    bare = "".join(part for part in plain if not "\u0300" <= part <= "\u036f")
    folded = unicodedata.normalize("NFC", bare).translate(_STRAIGHT)
    return character if character == "…" else folded


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if is_chinese(character):
        return HAN
    if category[0] in "LM":
        return LETTER
    if category[0] == "N":
        return DIGIT
    return SYMBOL if category == "So" and character != "\ufffd" else OTHER
