"""Putting a document's text together block by block, along with its outline."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from textkin.chinese import CHINESE, INVISIBLE, RADICALS
from textkin.files.grid import Grid
from textkin.files.outline import MAX_HEADING_CHARACTERS, Document, Heading, Outline, Rows
from textkin.files.wrapping import chapter_level

_STRIKE = "~~"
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
        """Levels of headings that a table of contents or their type shows. Used if none is marked."""
        self.marker = ""
        """A list's number, which goes before the next text."""
        self.header = ""
        """The header row that this block lies under."""
        self.grid = Grid()
        self._outer_grids: list[Grid] = []
        self._tables: list[Rows] = []
        self._parts: list[str] = []
        self._marked: list[Heading] = []
        self._guessed: list[Heading] = []
        self._blocks: list[int] = []
        self._pages: list[int] = []
        self._lines: list[int] = []
        self._is_open = self._is_struck = False
        self._size = self._first_part = self._level = self._page = self._script = 0
        self._space = ""

    @property
    def last(self) -> str:
        """The block's last character so far, which may be a space."""
        return self._space[-1:] or self._parts[-1][-1] if self._is_open else ""

    def block(self, level: int = 0) -> None:
        """Ends the block. With a level, the next one is a heading. A table row stays one block."""
        self._end_strike()
        if self._is_open and self.grid.in_row and not (level or self._level) and self._length < _LONG_ROW:
            self._space = " "
            return
        if level and self.grid.is_header_guessed:  # The table is laying out a page.
            self.header = self.grid.header = ""
        if self._is_open and self.header:
            rows = Rows(self._blocks[-1], self._size, self.header)
            if self._tables and self._tables[-1][1:] == (rows.start - 1, rows.header):
                rows = rows._replace(start=self._tables.pop().start)
            self._tables.append(rows)
        if self._is_open and self._length <= MAX_HEADING_CHARACTERS:
            start, text = self._blocks[-1], " ".join("".join(self._parts[self._first_part :]).split())
            if self._level:
                self._marked.append(Heading(start, self._level, text))
            elif guess := self.contents.get(text) or chapter_level(text):
                self._guessed.append(Heading(start, guess, text))
        self._is_open, self._level = False, level

    def table(self) -> None:
        self._outer_grids.append(self.grid)
        self.grid = Grid(self.grid.spare)
        self.end_row()

    def end_table(self) -> None:
        self.end_row()
        inner, self.grid = self.grid, self._outer_grids.pop()
        self.grid.spare, self.header = inner.spare, self.grid.header * self.grid.in_row

    def row(self) -> None:
        self.end_row()
        self.grid.start_row()
        self.header = self.grid.header

    def end_row(self) -> None:
        self._end_strike()
        self._append(self.grid.end_row() * self._is_open)
        self.block()
        self.header = ""

    def cell(self, width: int = 1, height: int = 1, *, is_header: bool = False) -> None:
        """Places that an earlier cell covers get no call."""
        self._end_strike()
        self.grid.start_cell(width, height, is_header)

    def page(self) -> None:
        """The next text is on a new page, which need not start a block."""
        self._page += 1

    def add(self, text: str, line: int = 0, script: int = 0, *, is_struck: bool = False) -> None:
        """`line` is the file's line that holds the text. `script` is 1 for superscript, -1 for subscript."""
        if not (words := text.strip()):
            self._space = (self._space + text)[-_LONG_SPACE:]
            return
        lead = text[: text.index(words[0])]
        # An old price is struck through right beside the new one.
        cells, gap, apart = self.grid.take_lead(), "", " " * (is_struck != self._is_struck)
        opening = self.marker + _STRIKE * (is_struck and not self._is_struck)
        if not is_struck:
            self._end_strike()
        if not self._is_open:
            cells = "" if self._level else cells.lstrip()
            self._append("\n" if self._size else "")
            self._is_open, self._first_part = True, len(self._parts)
            self._blocks.append(self._size)
        elif not cells:
            gap = (
                self._space + lead
                or apart
                or (self._script_sign(words, script) if script != self._script else "")
            )
        self._append(gap)
        self._pages += [self._size] * (self._page - len(self._pages))
        self._lines += [self._size] * (line - len(self._lines))
        self._append(cells + opening + words)
        self.grid.write(gap + opening + words)
        self._space, self.marker, self._script = text[len(lead) + len(words) :], "", script
        self._is_struck = is_struck

    def finish(self) -> Document:
        self.end_row()
        title = " ".join(self.title.split())[:MAX_HEADING_CHARACTERS] or None
        headings = (*(self._marked or self._guessed),)
        outline = Outline(
            title, headings, (*self._blocks,), (*self._pages,), (*self._lines,), (*self._tables,)
        )
        return Document("".join(self._parts), outline)

    @property
    def _length(self) -> int:
        return self._size - self._blocks[-1]

    def _end_strike(self) -> None:
        if self._is_struck:
            self._append(_STRIKE)
            self.grid.write(_STRIKE)
            self._is_struck = False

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
    tables = tuple(each._replace(header=_UNSEEN.sub("", clean(each.header))) for each in outline.tables)
    return Document(text if text.strip() else "", replace(outline, headings=headings, tables=tables))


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
            tuple(Rows(moved(start), moved(end), header) for start, end, header in outline.tables),
        ),
    )
