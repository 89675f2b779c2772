"""Putting a document's text together block by block, along with its outline."""

from bisect import bisect_left

from textkin.files.outline import Document, Heading, Outline
from textkin.files.wrapping import chinese_wraps

MAX_HEADING_CHARACTERS = 200
CELL_SEPARATOR = " | "


class Builder:
    """Blocks come out a line each, without the space around them. Empty ones leave nothing."""

    def __init__(self) -> None:
        self.title = ""
        self.size = 0
        self._parts: list[str] = []
        self._headings: list[Heading] = []
        self._blocks: list[int] = []
        self._pages: list[int] = []
        self._lines: list[int] = []
        self._block_start: int | None = None
        self._first_part = self._level = self._page = self._row_depth = self._cells = 0
        self._space = self._marker = ""

    def block(self, level: int = 0) -> None:
        """Ends the block. With a level, the next one is a heading. A table row stays one block."""
        if self._row_depth:
            self._space = self._space or " "
            return
        if self._level and self._block_start is not None:
            text = " ".join("".join(self._parts[self._first_part :]).split())
            if len(text) <= MAX_HEADING_CHARACTERS:
                self._headings.append(Heading(self._block_start, self._level, text))
        self._block_start, self._level = None, level

    def marker(self, marker: str) -> None:
        """A bullet or number, which goes before the next text."""
        self._marker = marker

    def row(self) -> None:
        self.block()
        self._row_depth += 1

    def cell(self) -> None:
        self._cells += self._block_start is not None

    def end_row(self) -> None:
        self._row_depth -= 1
        self.block()

    def page(self) -> None:
        """The next text is on a new page, which need not start a block."""
        self._page += 1

    def add(self, text: str, line: int = 0) -> None:
        """`line` is the line of the file on which this text starts."""
        words = text.strip()
        if not words:
            self._space += text
            return
        lead = text[: text.index(words[0])]
        if self._block_start is None:
            self._append("\n" if self.size else "")
            self._block_start, self._first_part = self.size, len(self._parts)
            self._blocks.append(self.size)
        else:
            self._append(CELL_SEPARATOR * self._cells or self._space + lead)
        self._pages += [self.size] * (self._page - len(self._pages))
        self._lines += [self.size] * (line + lead.count("\n") - len(self._lines) if line else 0)
        self._append(self._marker + words)
        self._space, self._marker, self._cells = text[len(lead) + len(words) :], "", 0

    def add_lines(self, text: str, line: int) -> None:
        for number, piece in enumerate(text.split("\n"), line):
            self.add(piece if number == line else f"\n{piece}", number - (number > line))

    def finish(self) -> Document:
        self._row_depth = 0
        self.block()
        title = " ".join(self.title.split())[:MAX_HEADING_CHARACTERS] or None
        outline = Outline(title, (*self._headings,), (*self._blocks,), (*self._pages,), (*self._lines,))
        return Document("".join(self._parts), outline)

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self.size += len(text)


def unwrapped(document: Document) -> Document:
    """Joins the Chinese lines that were wrapped inside a block, as they may break inside a word."""
    text, outline = document
    ends = (*outline.blocks[1:], len(text))
    gaps = [
        (start + gap_start, start + gap_end)
        for start, end in zip(outline.blocks, ends, strict=False)
        for gap_start, gap_end in chinese_wraps(text[start:end].rstrip())
    ]
    return without(document, gaps)


def without(document: Document, spans: list[tuple[int, int]]) -> Document:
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
