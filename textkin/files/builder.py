"""Putting a document's text together block by block, along with its outline."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from textkin.chinese import CHINESE, INVISIBLE, RADICALS
from textkin.files.outline import Document, Heading, Outline
from textkin.files.wrapping import chapter_level

MAX_HEADING_CHARACTERS = 200
_LONG_SPACE = 200
_LONG_ROW = 600
"""Past this many characters, a table is laying out a page, and the paragraphs in its cells are blocks."""
_UNSEEN = re.compile(
    rf"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\ufffc{INVISIBLE}]+"
    r"|data:[\w/+.;=-]{0,80};base64,[A-Za-z0-9+/=]{64,}(?:\n[A-Za-z0-9+/=]{60,})*"
    # Two or three characters are spread out to fill a width, as in 通　知 or 姓  名.
    rf"|(?<=(?<![{CHINESE}])[{CHINESE}])[ \u3000]+(?=[{CHINESE}](?![{CHINESE}]))"
)
_RADICAL = re.compile("[\u2e80-\u2fd5]")
_EXPONENT = re.compile(r"(?!(?:st|nd|rd|th|TM)\b)[-−+0-9A-Za-z]")


class Builder:
    """Blocks come out a line each, without the space around them. Empty ones leave nothing."""

    def __init__(self) -> None:
        self.title = ""
        self.contents: dict[str, int] = {}
        """The levels of the headings that a table of contents lists. Used if none is marked as a heading."""
        self.marker = ""
        """A list's number, which goes before the next text."""
        self._parts: list[str] = []
        self._marked: list[Heading] = []
        self._guessed: list[Heading] = []
        self._blocks: list[int] = []
        self._pages: list[int] = []
        self._lines: list[int] = []
        self._is_open = self._in_row = False
        self._size = self._first_part = self._level = self._page = self._cells = self._script = 0
        self._space = ""

    @property
    def last(self) -> str:
        """The block's last character so far, which may be a space."""
        return self._space[-1:] or self._parts[-1][-1] if self._is_open else ""

    def block(self, level: int = 0) -> None:
        """Ends the block. With a level, the next one is a heading. A table row stays one block."""
        if self._is_open and self._in_row and not (level or self._level) and self._length < _LONG_ROW:
            self._space = " "
            return
        if self._is_open and self._length <= MAX_HEADING_CHARACTERS:
            start, text = self._blocks[-1], " ".join("".join(self._parts[self._first_part :]).split())
            if self._level:
                self._marked.append(Heading(start, self._level, text))
            elif guess := self.contents.get(text) or chapter_level(text):
                self._guessed.append(Heading(start, guess, text))
        self._is_open, self._level = False, level

    def cell(self) -> None:
        self._in_row = True
        self._cells += self._is_open

    def row(self) -> None:
        """At the start or the end of a table row."""
        self._in_row = False
        self.block()

    def page(self) -> None:
        """The next text is on a new page, which need not start a block."""
        self._page += 1

    def add(self, text: str, line: int = 0, script: int = 0) -> None:
        """`line` is the file's line that holds the text. `script` is 1 for superscript, -1 for subscript."""
        if not (words := text.strip()):
            self._space = (self._space + text)[-_LONG_SPACE:]
            return
        lead = text[: text.index(words[0])]
        if self._is_open:
            gap = " | " * self._cells or self._space + lead
            self._append(gap or (self._script_sign(words, script) if script != self._script else ""))
        else:
            self._append("\n" if self._size else "")
            self._is_open, self._first_part = True, len(self._parts)
            self._blocks.append(self._size)
        self._pages += [self._size] * (self._page - len(self._pages))
        self._lines += [self._size] * (line - len(self._lines))
        self._append(self.marker + words)
        self._space, self.marker, self._cells, self._script = text[len(lead) + len(words) :], "", 0, script

    def finish(self) -> Document:
        self.row()
        title = " ".join(self.title.split())[:MAX_HEADING_CHARACTERS] or None
        headings = (*(self._marked or self._guessed),)
        outline = Outline(title, headings, (*self._blocks,), (*self._pages,), (*self._lines,))
        return Document("".join(self._parts), outline)

    @property
    def _length(self) -> int:
        return self._size - self._blocks[-1]

    def _script_sign(self, words: str, script: int) -> str:
        """Run together, 10 and a raised 3 would be 103."""
        if script > 0:
            return "^" if _EXPONENT.match(words) else ""
        return ("_" if script else " ") if self.last.isdecimal() and words[0].isdecimal() else ""

    def _append(self, text: str) -> None:
        if text:
            self._parts.append(text)
            self._size += len(text)


def cleaned(document: Document) -> Document:
    """Without invisible characters and embedded data, and with characters for the radicals that ape them."""

    def clean(text: str) -> str:
        return _RADICAL.sub(lambda radical: RADICALS.get(radical[0], radical[0]), text).replace("\xa0", " ")

    text = clean(document.text)
    text, outline = without(Document(text, document.outline), [gap.span() for gap in _UNSEEN.finditer(text)])
    headings = tuple(each._replace(text=_UNSEEN.sub("", clean(each.text))) for each in outline.headings)
    return Document(text if text.strip() else "", replace(outline, headings=headings))


def without(document: Document, spans: Sequence[tuple[int, int]]) -> Document:
    """The document less these spans of its text, which are in order and do not overlap."""
    if not spans:
        return document
    text, outline = document
    kept, removed, last = [], [0], 0
    for start, end in spans:
        kept.append(text[last:start])
        removed.append(removed[-1] + end - start)
        last = end
    starts = [start for start, _ in spans]

    def moved(offset: int) -> int:
        before = bisect_left(starts, offset)
        return max(offset, spans[before - 1][1] if before else 0) - removed[before]

    return Document(
        "".join(kept) + text[last:],
        Outline(
            outline.title,
            tuple(heading._replace(start=moved(heading.start)) for heading in outline.headings),
            tuple(dict.fromkeys(map(moved, outline.blocks))),
            tuple(map(moved, outline.pages)),
            tuple(map(moved, outline.lines)),
        ),
    )
