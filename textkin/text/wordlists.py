"""Stop words and user dictionaries."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from textkin.errors import InputError
from textkin.files.source import Source
from textkin.messages import Text
from textkin.text.checks import text_fault
from textkin.text.folding import fold_words

MAX_WORD = 200
"""Characters. The bound keeps matching linear in the text, whatever the dictionary."""

_BRANCHES = 64

# A tag without a count is only taken after Chinese: "machine learning" and "café latte" are one word each.
_TAIL = re.compile(r"\s+(?P<count>\d{1,12})(?:\s+[a-z]+)?$|(?<=[^\x00-\u2e7f])\s+[a-z]+$")


@dataclass(frozen=True)
class Entry:
    word: str
    count: int | None
    """How common the word is; None lets the segmenter choose a count that keeps it whole."""


def built_in(name: str) -> frozenset[str]:
    return frozenset(Path(__file__).with_name(name).read_text(encoding="utf-8").split())


def read_stopwords(setting: str) -> frozenset[str]:
    """`none`, `builtin`, a file of a word a line, or `builtin+FILE`."""
    if setting in ("none", "false"):
        return frozenset()
    if setting in ("builtin", "true"):
        return built_in("stopwords.txt")
    if setting.startswith("builtin+"):
        return read_stopwords("builtin") | read_stopwords(setting.removeprefix("builtin+"))
    return frozenset(fold_words([line for _, line in _lines(setting)]))


def pin_stopwords(setting: str) -> str:
    """The setting with its file's path made absolute."""
    if setting in ("none", "false", "builtin", "true"):
        return setting
    file = setting.removeprefix("builtin+")
    return setting.removesuffix(file) + str(Path(file).expanduser().resolve())


def read_dictionary(path: str, label: str | None = None) -> tuple[Entry, ...]:
    """jieba's format: a word, then optionally its count, then optionally its part of speech."""
    entries = []
    for number, line in _lines(path, label):
        if len(line) > MAX_WORD:
            raise InputError(
                t"{label or path}, line {number}: this is too long for a word. Put one word on each line."
            )
        tail = _TAIL.search(line)
        word = " ".join(line[: tail.start() if tail else None].split())
        entries.append(Entry(word, int(tail["count"]) if tail and tail["count"] else None))
    return tuple(entries)


def fold_entries(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    words = fold_words([entry.word for entry in entries])
    return tuple(Entry(word, entry.count) for word, entry in zip(words, entries, strict=True) if word.strip())


def check_entries(words: Iterable[str | Entry]) -> tuple[Entry, ...]:
    if isinstance(words, bytes) or not isinstance(words, Iterable):
        raise InputError("A dictionary is a file's path or a list of words. Give one.", param="dictionary")
    entries = tuple(word if isinstance(word, Entry) else Entry(word, None) for word in words)
    for position, entry in enumerate(entries):
        fault = text_fault(entry.word)
        if not fault and len(entry.word) > MAX_WORD:
            fault = Text(t"is over {MAX_WORD} characters long. Leave it out.")
        if fault:
            raise InputError(t"Word {position} (counting from 0) {fault}", param="dictionary")
    return entries


def any_of(words: Collection[str], levels: int = 4) -> str:
    """A pattern that prefers the longest word. It is a tree, since `re` tries alternatives one by one."""
    if len(words) <= _BRANCHES or not levels:
        return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    rests: dict[str, list[str]] = {}
    for word in sorted(filter(None, words)):
        rests.setdefault(re.escape(word[0]), []).append(word[1:])
    starts, branches = list(rests), []
    for group in (starts[at : at + _BRANCHES] for at in range(0, len(starts), _BRANCHES)):
        choices = "|".join(f"{start}(?:{any_of(rests[start], levels - 1)})" for start in group)
        branches.append(f"(?=[{group[0]}-{group[-1]}])(?:{choices})")
    return "|".join(branches + [""] * ("" in words))


def _lines(path: str, label: str | None = None) -> list[tuple[int, str]]:
    lines = Source(Path(path).expanduser(), label or path).lines()
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
