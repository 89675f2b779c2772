"""A PDF page's lines, put together from where its characters stand."""

import ctypes
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low
from typing import Any

from textkin.chinese import RADICALS, is_chinese
from textkin.files.wrapping import is_unspaced

_TYPED, _GUESSED = 2, 1
"""A space that is in the file, and one that PDFium infers from a gap."""
_SPACE, _MIXED_SPACE, _CELL_GAP = 0.17, 0.35, 1.5
"""Gaps, in ems. Typesetters leave a thin one between Chinese and Latin, which is no space."""
_NEAR_RUNS = 4
_LEADER = re.compile(r" ?(?:[.·…] ?){7,}")


@dataclass(slots=True)
class Run:
    """Characters of one size on one baseline. Coordinates are turned so that text reads left to right."""

    y: float
    size: float
    is_bold: bool
    left: float
    right: float
    characters: list[tuple[str, float, int]] = field(default_factory=list)
    """Each with the gap before it in ems, and the kind of space there, if any."""
    text: str = ""


@dataclass(slots=True)
class Line:
    y: float
    size: float
    is_bold: bool
    left: float
    right: float
    pieces: list[tuple[str, int]]
    """Its text, with 1 for superscript and -1 for subscript."""
    has_cells: bool = False
    page: int = 0
    lead: float = 0
    """By how much width the text of its size outweighs the rest."""
    sizes: set[float] = field(default_factory=set)
    """Of the text on its baseline."""
    gaps: list[float] = field(default_factory=list)
    """Between its words, in ems."""

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.pieces)


def page_lines(raw: Any, page: Any, number: int) -> list[Line]:
    """In the order that the file draws them, which follows columns. `raw` is PDFium's C interface."""
    runs = [*_runs(raw, page)]
    smallest = min((run.size for run in runs), default=0)
    lines: list[Line] = []
    initials, has_ruby = list[tuple[str, Run]](), False
    for place, run in enumerate(runs):
        near = runs[max(0, place - _NEAR_RUNS) : place + _NEAR_RUNS + 1]
        if any(_is_ruby(run, base) for base in near):
            has_ruby = True
            continue
        run.text, leaders = _LEADER.subn(" ", _spaced(run))
        line = lines[-1] if lines else None
        is_initial = (
            run.size > 2 * smallest and len(run.text) == 1 and run.text.isupper() and len(initials) < 9
        )
        if is_initial and (start := _beside_initial(run, runs[:500])):
            initials.append((run.text, start))
        elif line and _continues(line, run):
            # Wide ruby pushes its characters apart.
            line.right = run.left if has_ruby and run.left - line.right < run.size else line.right
            _extend(line, run)
        else:
            line = Line(run.y, run.size, run.is_bold, run.left, run.right, [(run.text, 0)], page=number)
            line.lead, line.sizes = run.right - run.left, {round(run.size, 1)}
            lines.append(line)
        if lines:
            lines[-1].has_cells |= bool(leaders)
            lines[-1].gaps += [
                gap for _, gap, space in run.characters[1:] if gap > _SPACE and space != _TYPED
            ]
        has_ruby = False
    for letter, start in initials:
        for line in (line for line in lines if (line.y, line.left) == (start.y, start.left)):
            line.pieces.insert(0, (letter, 0))
    _find_cells(lines)
    return lines


def _find_cells(lines: list[Line]) -> None:
    """Wide gaps part cells, unless they are all alike and stretch the line to the margin of prose."""
    widest = [max(line.gaps, default=0) for line in lines]
    for place, line in enumerate(lines):
        if widest[place] > _CELL_GAP:
            near = range(max(0, place - _NEAR_RUNS), min(len(lines), place + _NEAR_RUNS + 1))
            flush = sum(widest[at] <= _CELL_GAP and abs(lines[at].right - line.right) < 1.5 for at in near)
            line.has_cells |= flush < 2 or widest[place] - min(line.gaps) > _SPACE


def _runs(raw: Any, page: Any) -> Iterator[Run]:
    box, matrix, x, y = raw.FS_RECTF(), raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    font = ctypes.create_string_buffer(128)
    run, extent, space, turn, last = None, None, 0, 0, 0.0
    for index in range(raw.FPDFText_CountChars(page)):
        point = raw.FPDFText_GetUnicode(page, index)
        character = chr(point) if point < 0x110000 else ""
        if character.isspace() or not point:
            space = max(space, _GUESSED if raw.FPDFText_IsGenerated(page, index) else _TYPED)
            continue
        raw.FPDFText_GetLooseCharBox(page, index, box)
        # A character as tall as the last, and level with it, is taken to be in its font.
        if turn or extent != (extent := (box.bottom, box.top)):
            raw.FPDFText_GetMatrix(page, index, matrix)
            quarters = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
            if abs(quarters - round(quarters)) > 0.15:  # A watermark.
                extent = None
                continue
            turn = round(quarters) % 4
            raw.FPDFText_GetCharOrigin(page, index, x, y)
            baseline = (y.value, -x.value, -y.value, x.value)[turn]
            size = abs(raw.FPDFText_GetFontSize(page, index)) * math.hypot(matrix.c, matrix.d) or 1.0
            raw.FPDFText_GetFontInfo(page, index, font, len(font), None)
            is_bold = b"bold" in font.value.lower()
        left, right = (
            ((box.bottom, box.top), (-box.right, -box.left), (-box.top, -box.bottom))[turn - 1]
            if turn
            else (box.left, box.right)
        )
        # PDFium gives only the ink's width for a character whose glyph it shares with a radical.
        if (
            point > 0x2E7F
            and right - left < 0.9 * size
            and is_chinese(character := RADICALS.get(character, character))
        ):
            left, right = (left + right - size) / 2, (left + right + size) / 2
        if not run or abs(baseline - run.y) + abs(size - run.size) > 0.1 * size or left < last - 3 * size:
            if run:
                yield run
            run = Run(baseline, size, is_bold, left, right)
        run.characters.append((character, (left - last) / size, space))
        run.is_bold &= is_bold
        run.right, last, space = right, right, 0
    if run:
        yield run


def _spaced(run: Run) -> str:
    """Letters that are all set apart, as in a spaced-out heading or a justified line, are still words."""
    pairs = [(before, *after) for (before, _, _), after in pairwise(run.characters)]
    trackings: dict[bool, float] = {}
    parts = [run.characters[0][0]]
    for before, character, gap, space in pairs:
        if space or gap > _SPACE:
            if (chinese := bool(is_chinese(before) or is_chinese(character))) not in trackings:
                usual = _usual_gap(pairs, chinese) or _usual_gap(pairs, not chinese) or 0
                trackings[chinese] = usual if 0.05 < usual < 1 else 0
            parts.append(" " * _is_space(before, character, gap, space, trackings[chinese]))
        parts.append(character)
    # PDFium gives a character beyond U+FFFF as two halves.
    return "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _usual_gap(pairs: list[tuple[str, str, float, int]], chinese: bool) -> float | None:
    """The usual gap between Chinese characters, or between other letters."""
    gaps = [
        gap
        for before, after, gap, space in pairs
        if space != _TYPED and (before + after).isalpha() and bool(is_chinese(before + after)) == chinese
    ]
    return median_low(gaps) or 1e-9 if len(gaps) > 1 else None


def _is_space(before: str, after: str, gap: float, space: int, tracking: float = 0) -> bool:
    if space == _TYPED:
        return True
    if (is_unspaced(before) or is_unspaced(after)) and not is_chinese(before + after):
        return gap - tracking > _MIXED_SPACE
    return gap - tracking > _SPACE or (space == _GUESSED and not tracking and after.isascii() and gap > 0.03)


def _is_ruby(run: Run, base: Run) -> bool:
    """Pinyin or kana in small type above Chinese characters."""
    return (
        run.size < 0.65 * base.size
        and 0.7 < (run.y - base.y) / base.size < 1.4
        and base.left < (run.left + run.right) / 2 < base.right
        and all(character.isalpha() and not is_chinese(character) for character, _, _ in run.characters)
        and (len(run.characters) < 7 or not all(character.isascii() for character, _, _ in run.characters))
        and any(is_chinese(character) for character, _, _ in base.characters)
    )


def _beside_initial(letter: Run, runs: list[Run]) -> Run | None:
    """If the letter is a dropped capital, the first of the lines that it stands beside."""
    beside = [
        run
        for run in runs
        if letter.size > 2 * run.size
        and -1 < run.y - letter.y < letter.size
        and abs(run.left - letter.right) < run.size
    ]
    return max(beside, key=lambda run: run.y) if len(beside) > 1 else None


def _continues(line: Line, run: Run) -> bool:
    size = max(line.size, run.size)
    return abs(run.y - line.y) < 0.7 * size and run.left > line.right - 3 * size


def _extend(line: Line, run: Run) -> None:
    gap, space = (run.left - line.right) / line.size, run.characters[0][2]
    rise = (run.y - line.y) / line.size
    rise *= run.size < 0.9 * line.size or (rise > 0.25 and run.size < 1.1 * line.size)
    # PDFium takes a step up or down for the end of a line, so a space that it infers here says nothing.
    lead = " " * _is_space(line.pieces[-1][0][-1:], run.text[:1], gap, space & _TYPED)
    line.pieces.append((lead + run.text, (rise > 0.15) - (rise < -0.08)))
    line.gaps += [gap] * (gap > _SPACE)
    if abs(run.y - line.y) < 0.05 * line.size:
        line.sizes.add(round(run.size, 1))
    line.is_bold &= run.is_bold
    # A line has the size of most of its text.
    line.lead += (run.right - run.left) * (1 if abs(run.size - line.size) < 0.1 else -1)
    if line.lead < 0:
        line.y, line.size, line.lead = run.y, run.size, -line.lead
    line.right = max(line.right, run.right)
