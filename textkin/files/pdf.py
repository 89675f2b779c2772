"""PDF, which has only lines on pages: finding its paragraphs and headings, without running headers."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise, starmap

from textkin.chinese import CHINESE
from textkin.errors import require
from textkin.files.builder import Builder, without
from textkin.files.grid import could_be_header
from textkin.files.outline import Document
from textkin.files.pdf_lines import Line, page_lines
from textkin.files.source import Source
from textkin.files.wrapping import ITEM, PAUSE, is_callout, is_unspaced

_PDFIUM = threading.Lock()
"""PDFium is not thread-safe, even across documents."""
_HYPHEN = "\x02"
"""Stands for a hyphen at the end of a line, as in PDFium."""
_JOINERS = f"{_HYPHEN}–—·"
_LAST_HYPHEN = re.compile(r"(?<=\w)[-\xad\u2010]$")
_BROKEN_WORD = re.compile(rf"(?<!\w)(\w++){_HYPHEN}(?=(\w+))")
_PAGE_NUMBER = re.compile(
    r"\d{1,4}|[ivx]{1,5}|[-–—] ?\d+ ?[-–—]|[Pp]age \d+(?: ?(?:/|of) ?\d+)?"
    r"|第 ?\d+ ?[页頁](?:[ /,，]*共 ?\d+ ?[页頁])?"
)
_FIRST_WORD = re.compile(rf"[^\s{CHINESE}]{{0,30}}")
_CHINESE = re.compile(f"[{CHINESE}]")
_LONE_CHARACTER = re.compile(f"[{CHINESE}\u3041-\u30ff][，、。！？；：]?")
_ENDED = re.compile(r"[。！？.!?:：][\"”’」)）]?$")
_LARGER = 1.12
_NEAR = 6
_MOST_FOOTNOTES = 30
_TALLEST_ROW = 10
"""In ems, from the last line of a cell up to the first of the next."""
_RARE_WORD, _COMMON_WORD = 2.5, 4
"""On the Zipf scale."""


def read_pdf(source: Source) -> Document:
    pages, title = _pages(source)
    body = _level_sizes([line for page in pages for line in page])
    builder, page = Builder(), 0
    # The stated title is often a file's name, or left over from a template.
    if any(title in line.text for each in pages[:2] for line in each):
        builder.title = title
    furniture = _furniture(pages, body)
    blocks = _rows(_blocks([line for each in pages for line in each if id(line) not in furniture], body))
    ranks = [_prominence(block, body) for block in blocks]
    levels = {rank: min(level, 6) for level, rank in enumerate(sorted({*ranks} - {0}, reverse=True), 1)}
    for block, rank, header in zip(blocks, ranks, _headers(blocks, ranks), strict=True):
        builder.block(levels.get(rank, 0))
        builder.header = header
        for line in block:
            for _ in range(line.page - page):
                builder.page()
            page = line.page
            if line.has_cells or not any(
                end in _JOINERS or is_unspaced(end) for end in (builder.last, line.text[:1])
            ):
                builder.add(" ")
            *pieces, (last, script) = line.pieces
            if line is not block[-1]:
                last = _LAST_HYPHEN.sub(_HYPHEN, last)
            for text, each_script in (*pieces, (last, script)):
                builder.add(text, script=each_script)
    return _mended(builder.finish())


def _pages(source: Source) -> tuple[list[list[Line]], str]:
    pdfium = require("pypdfium2", extra="documents", purpose="Reading PDF")
    pages, size = [], 0
    with source.binary() as file, _PDFIUM:
        try:
            with pdfium.PdfDocument(file) as document:
                for number, page in enumerate(document, 1):
                    with closing(page), closing(page.get_textpage()) as text:
                        source.check_text(size := size + text.count_chars())
                        pages.append(page_lines(pdfium.raw, text.raw, number))
                return pages, document.get_metadata_value("Title")
        except pdfium.PdfiumError as error:
            raise source.fault(
                None, t"this is not a whole PDF, or it has a password ({error}). Save an open copy."
            ) from None


def _level_sizes(lines: list[Line]) -> float:
    """The size of the body's type. Lines are given it where only their Latin letters are in another."""
    sizes = Counter[float]()
    for line in lines:
        sizes[round(line.size, 1)] += len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    beside = Counter(size for line in lines if body in line.sizes for size in line.sizes)
    alike = {size for size, count in beside.items() if count > 2 and abs(size - body) < 0.2 * body}
    for line in lines:
        if round(line.size, 1) in alike and (body in line.sizes or not _CHINESE.search(line.text)):
            line.size = body
    return body


def _furniture(pages: list[list[Line]], body: float) -> set[int]:
    """The ids of running headers and footers: lines in a margin that recur, or that count the pages."""
    places, found = defaultdict[object, list[Line]](list), set()
    for page in pages:
        for line in (*_margin(page, 1), *_margin(page, -1)):
            text, height = line.text, round(line.y / 4)
            if line.size > _LARGER * body and not _PAGE_NUMBER.fullmatch(text):
                continue
            places[height, text].append(line)
            if _PAGE_NUMBER.fullmatch(text) and (not text.isdecimal() or text == str(line.page)):
                found.add(id(line))
            for number in re.finditer(r"(?<![\d.A-Za-z])\d{1,4}(?![\d.])", text[:200]):
                before, after, offset = (
                    text[: number.start()],
                    text[number.end() :],
                    int(number[0]) - line.page,
                )
                places[height, offset, before, after].append(line)
                # A book's header names the chapter, so only the number at one of its ends recurs.
                if len(pages) > 4 and not (before and after):
                    places[height, offset].append(line)
    for lines in places.values():
        if len({line.page for line in lines}) >= min(3, max(2, len(pages) - 1)):
            found.update(map(id, lines))
    return found


def _margin(page: list[Line], side: int) -> list[Line]:
    """The outermost lines at the top (1) or bottom (-1), if a gap sets them apart from the rest."""
    lines = sorted(page, key=lambda line: -side * line.y)[:5]
    for place, (outer, inner) in enumerate(pairwise(lines), 1):
        if abs(outer.y - inner.y) > 2 * outer.size:
            return lines[:place]
    return []


def _blocks(lines: list[Line], body: float) -> list[list[Line]]:
    """A paragraph runs on across columns and pages. Footnotes that interrupt it are put before it."""
    steps = defaultdict[int, list[float]](list)
    for line, below in pairwise(lines):
        if (
            _is_alike(line, below)
            and 0.8 < (line.y - below.y) / line.size < 3
            and not _ENDED.search(line.text)
        ):
            steps[round(line.size)].append(line.y - below.y)
    leading = {size: sorted(each)[len(each) // 4] for size, each in steps.items()}
    blocks: list[list[Line]] = []
    ends: list[int] = []
    for place, line in enumerate(lines):
        back = len(blocks) - 1
        if place and (line.page > (last := lines[place - 1]).page or line.y > last.y + line.size):
            for _ in range(min(back, _MOST_FOOTNOTES)):
                back -= blocks[back][0].page == last.page and blocks[back][0].size < 0.92 * line.size
        if blocks and _runs_on(
            blocks[back], line, lines[max(0, ends[back] - _NEAR) : ends[back] + _NEAR], leading, body
        ):
            blocks.append(blocks.pop(back))
            ends.pop(back)
            blocks[-1].append(line)
        else:
            blocks.append([line])
        ends.append(place)
    return blocks


def _rows(blocks: list[list[Line]]) -> list[list[Line]]:
    """Joins a table's cells that are beside each other. The first line of each is marked as having cells."""
    lines: list[Line] = []
    starts: list[int] = []
    for block in blocks:
        first = block[0]
        if (
            lines
            and any(_is_next_cell(lines[at], first) for at in (-1, starts[-1]))
            and block[-1].y < lines[starts[-1]].y + 2 * first.size
        ):
            first.has_cells = True
            while len(starts) > 1 and _is_next_cell(lines[starts[-2]], first):
                starts.pop()
        elif not (lines and _ends_cell(first, lines[-1], lines[starts[-1]])):
            starts.append(len(lines))
        lines += block
    return [lines[start:end] for start, end in pairwise([*starts, len(lines)])]


def _is_next_cell(line: Line, other: Line) -> bool:
    """Whether the other line starts on its right, and level with it or a little higher."""
    is_level = line.page == other.page and -0.7 < (other.y - line.y) / line.size < _TALLEST_ROW
    return is_level and other.left > line.right and _is_alike(line, other)


def _ends_cell(line: Line, above: Line, first: Line) -> bool:
    """Whether the line has the last words of a cell in the row that `first` opens, and more cells."""
    is_next = line.page == above.page and 0 < above.y - line.y < 1.5 * line.size
    return is_next and line.has_cells and line.text[:1].islower() and line.left > first.left + line.size


def _is_row(block: list[Line]) -> bool:
    return any(line.has_cells for line in block) or any(starmap(_is_next_cell, pairwise(block)))


def _headers(blocks: list[list[Line]], ranks: list[float]) -> Iterator[str]:
    """For each block, the row in bold that it lies under, if any."""
    header, above, is_first = "", None, False
    for block, rank in zip(blocks, ranks, strict=True):
        text = " ".join(line.text for line in block).replace(_HYPHEN, "-")
        # A row whose cells are full has no wide gaps, but it starts where the one above does.
        is_row = _is_row(block) or bool(
            above and abs(block[0].left - above.left) < 0.5 and not _ENDED.search(text)
        )
        is_bold = _is_row(block) and all(line.is_bold for line in block)
        # A page may open with the rest of a cell, under a repeat of the header or without one.
        if rank or is_bold or not (is_row or is_first or (above and block[0].page > above.page)):
            header = ""
        yield header if is_row else ""
        header, above, is_first = text if is_bold and could_be_header(text) else header, block[0], is_bold


def _runs_on(
    block: list[Line], below: Line, near: list[Line], leading: dict[int, float], body: float
) -> bool:
    line, text, size = block[-1], block[-1].text, block[-1].size
    if not _is_alike(line, below) or below.has_cells:
        return False
    has_ended, step = bool(_ENDED.search(text)), line.y - below.y
    is_next = line.page == below.page and step > 0
    if is_next and (step > 1.2 * leading.get(round(size), 1.5 * size) or below.left > line.right):
        return False
    if not has_ended and (_is_vertical(line, below) or (is_next and _wraps_in_cell(line, below, near))):
        return True
    if line.has_cells:
        return False
    if text[-1:] in _JOINERS or _LAST_HYPHEN.search(text[-2:]):
        return True
    if text[-1:] in "，、" or (below.text[:1].islower() and not has_ended and len(text) > 20):
        return not ITEM.match(below.text)
    is_indented = is_next and below.left > line.left + size / 2 and (len(block) > 1 or not ITEM.match(text))
    if ITEM.match(below.text) or (has_ended and (is_indented or not is_next)):
        return False
    if size > _LARGER * body:
        return is_next and not has_ended
    # A line was wrapped if the next word would not have fitted on it.
    word = _FIRST_WORD.match(below.text)
    reach = line.right + size * ((2 if has_ended else 3.5) + 0.6 * len(word[0] if word else ""))
    # A paragraph may be narrower than the others near it.
    is_own = not has_ended and (len(block) > 1 or is_unspaced(text[-1:] + below.text[:1]))
    column = [
        each for each in ([*block[-2:], below] if is_own else near) if abs(each.left - line.left) < 4 * size
    ]
    # Lines of like length without any punctuation are a list.
    is_prose = len(block) > 1 or len(text) > 30 or any(PAUSE.search(f"{each.text} ") for each in near)
    return reach > max(each.right for each in column) and line.right - line.left > 8 * size and is_prose


def _is_vertical(line: Line, below: Line) -> bool:
    """Text that runs downwards comes a character a line, each with any punctuation after it."""
    return all(_LONE_CHARACTER.fullmatch(each.text) for each in (line, below))


def _wraps_in_cell(line: Line, below: Line, near: list[Line]) -> bool:
    """A table's cells are drawn one by one. The first line of one may have those before it on its left."""
    if len(line.text) < 4 or ITEM.match(below.text) or below.right > line.right + line.size:
        return False
    if line.has_cells:
        return below.left > line.left + line.size
    return any(
        each.page == line.page
        and abs(each.y - line.y) < 4 * line.size
        and (each.left > line.right or each.right < below.left)
        for each in near
    )


def _is_alike(line: Line, other: Line) -> bool:
    return abs(line.size - other.size) < 0.08 * line.size


def _prominence(block: list[Line], body: float) -> float:
    """A heading's size of type, or 0 for any other block."""
    first, text = block[0], block[-1].text
    is_phrase = any(map(str.isalpha, text)) and text[-1] not in "。，," and first.text[:1] not in "•●▪–-"
    if len(block) > 3 or _is_row(block) or not is_phrase:
        return 0
    is_bold = first.is_bold and len(block) == 1 and first.size > 0.95 * body and not _ENDED.search(text)
    return round(first.size) if first.size > _LARGER * body or (is_bold and not is_callout(text)) else 0


def _mended(document: Document) -> Document:
    """`infor-mation` loses its hyphen and `well-known` keeps it."""
    return without(
        Document(document.text.replace(_HYPHEN, "-"), document.outline), _soft_hyphens(document.text)
    )


def _soft_hyphens(text: str) -> list[tuple[int, int]]:
    """The rest of the text tells which spelling is meant, or else general English does."""
    if not (broken := [*_BROKEN_WORD.finditer(text)]):
        return []
    from wordfreq import zipf_frequency

    lower = text.lower()
    words, pairs = {*re.findall(r"\w+", lower)}, {*re.findall(r"\b(\w++)-(?=(\w+))", lower)}
    sure, likely = [], []
    for word in broken:
        head, tail = word[1].lower(), word[2].lower()
        if (head, tail) in pairs or not (head + tail).isalpha():
            continue
        whole, *parts = (zipf_frequency(each, "en") for each in (head + tail, head, tail))
        if head + tail in words or whole > min(*parts, _COMMON_WORD):
            sure.append((word.end() - 1, word.end()))
        elif not word[2].istitle() and (whole > _RARE_WORD or min(parts) < _COMMON_WORD):
            likely.append((word.end() - 1, word.end()))
    # Most word processors break only at a hyphen that was typed.
    return sorted(sure + likely) if sure else []
