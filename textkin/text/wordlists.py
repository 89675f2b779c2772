"""Stop words and user dictionaries."""

import re
from dataclasses import dataclass
from pathlib import Path

from textkin.errors import InputError
from textkin.files.source import Source
from textkin.text.folding import fold_words

# A tag without a count is only taken after a character that is not ASCII: "machine learning" is one word.
_TAIL = re.compile(r"\s+(?P<count>\d{1,12})(?:\s+[a-z]+)?$|(?<=[^\x00-\x7f])\s+[a-z]+$")


@dataclass(frozen=True)
class Entry:
    word: str
    count: int | None
    """How common the word is; None lets the segmenter choose a count that keeps it whole."""


def read_stopwords(setting: str) -> frozenset[str]:
    """`none`, `builtin`, a file of a word a line, or `builtin+FILE`."""
    if setting in ("none", "false"):
        return frozenset()
    if setting in ("builtin", "true"):
        return frozenset(Path(__file__).with_name("stopwords.txt").read_text(encoding="utf-8").split())
    if setting.startswith("builtin+"):
        return read_stopwords("builtin") | read_stopwords(setting.removeprefix("builtin+"))
    return frozenset(fold_words([line for _, line in _lines(setting)]))


def pin_stopwords(setting: str) -> str:
    """The setting with its file's path made absolute."""
    if setting in ("none", "false", "builtin", "true"):
        return setting
    file = setting.removeprefix("builtin+")
    return setting.removesuffix(file) + str(Path(file).expanduser().resolve())


def read_dictionary(path: str) -> tuple[Entry, ...]:
    """jieba's format: a word, then optionally its count, then optionally its part of speech."""
    words, counts = [], []
    for number, line in _lines(path):
        if len(line) > 200:
            raise InputError(
                f"{path}, line {number}: this is too long for a word. Put one word on each line."
            )
        tail = _TAIL.search(line)
        words.append(" ".join(line[: tail.start() if tail else None].split()))
        counts.append(int(tail["count"]) if tail and tail["count"] else None)
    return tuple(
        Entry(word, count) for word, count in zip(fold_words(words), counts, strict=True) if word.strip()
    )


def _lines(path: str) -> list[tuple[int, str]]:
    lines = Source(Path(path).expanduser(), path).lines()
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
