"""Cutting CSV and TSV into cells: which delimiter a file uses, and whether its quotes are quoting."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice

from textkin.errors import InputError
from textkin.files.source import MAX_ROW_CHARACTERS, PIECE_CHARACTERS, Source

Cells = tuple[int, list[str]]
"""A row's first line, and its cells."""

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_SAMPLE_CHARACTERS = 1 << 22
_MAX_DELIMITERS = 2_000_000
"""In one row, those inside its texts included. They are counted before the row takes up memory."""
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


def split_cells(source: Source, headings: Collection[str]) -> tuple[str, Callable[[], Iterator[Cells]]]:
    """The delimiter, and a function that reads the rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))  # The default refuses a document.
    head = source.opening_lines(_SAMPLE_CHARACTERS // PIECE_CHARACTERS)[: 20 * _SAMPLE_ROWS]
    delimiter = max(_DELIMITERS, key=lambda candidate: _fitness(head, candidate, headings))
    if delimiter != "\t" or _tsv_is_quoted(source):
        return delimiter, partial(_quoted_rows, source, delimiter)
    strays = any('"' in cell and not _QUOTED.fullmatch(cell) for line in head for cell in line.split("\t"))

    def bare_rows() -> Iterator[Cells]:
        for number, line in enumerate(source.lines(MAX_ROW_CHARACTERS), 1):
            cells = line.split("\t", _MAX_DELIMITERS)
            yield number, [_unquoted(cell, strays) for cell in cells] if '"' in line else cells

    return delimiter, bare_rows


def opening(rows: Iterable[Cells]) -> list[Cells]:
    """The first rows; fewer if they are very long."""
    sample, size = [], 0
    for line, row in islice(rows, _SAMPLE_ROWS):
        sample.append((line, row))
        if (size := size + sum(map(len, row))) > _SAMPLE_CHARACTERS:
            break
    return sample


def _quoted_rows(source: Source, delimiter: str) -> Iterator[Cells]:
    number, size, delimiters = 1, 0, 0

    def blocks() -> Iterator[list[str]]:
        nonlocal size, delimiters
        for block in source.blocks(MAX_ROW_CHARACTERS):
            size, delimiters = size + len(block), delimiters + block.count(delimiter)
            if size > MAX_ROW_CHARACTERS or delimiters > _MAX_DELIMITERS:
                raise source.fault(
                    number,
                    t"the row has over {MAX_ROW_CHARACTERS:,} characters or {_MAX_DELIMITERS:,} delimiters. "
                    t"Split it, or close its quote.",
                )
            yield [line + "\n" for line in block.split("\n")]

    reader = csv.reader(
        chain.from_iterable(blocks()), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    try:
        for row in reader:
            yield number, row
            number, size, delimiters = reader.line_num + 1, 0, 0
    except csv.Error as error:
        raise source.fault(
            number, t"a quoted cell is not closed properly ({error}). Double the quotes inside a cell."
        ) from None


def _tsv_is_quoted(source: Source) -> bool:
    """Many TSV files are not quoted at all, and there two stray quotes would swallow the rows between."""
    widths = (line.count("\t") for line in source.lines(MAX_ROW_CHARACTERS) if line.strip())
    tabs = next(filter(None, widths), 0)
    even, doubtful = bool(tabs) and all(other == tabs for other in widths), None
    try:
        for line, row in _quoted_rows(source, "\t"):
            for cell in (cell for cell in row if "\n" in cell):
                if even and len(row) != tabs + 1:
                    return False
                if "\t" not in cell or '"' in cell:  # It hides no row, or its writer doubled a quote.
                    return True
                doubtful = doubtful or line
    except InputError:
        return not even
    if doubtful:
        raise source.fault(
            doubtful,
            "a quote opens here and closes on a later line, with tabs between, so these lines could be one "
            "row or several. Save it as CSV or xlsx, or remove the quote if it is a stray one.",
        )
    return not even


def _fitness(lines: list[str], delimiter: str, headings: Collection[str]) -> tuple[bool, int, bool, int]:
    """Whether this delimiter shows a known heading, and how many rows it cuts to one width."""
    rows = [row for row in islice(csv.reader(lines, delimiter=delimiter), _SAMPLE_ROWS) if row]
    if delimiter == "\t" and len(widths_by_line := {line.count("\t") for line in lines if line.strip()}) == 1:
        rows = [line.split("\t") for line in lines[:_SAMPLE_ROWS]] if widths_by_line != {0} else rows
    known = [sum(cell.strip().lower() in headings for cell in set(row)) for row in rows]
    named = rows[known.index(max(known))] if any(known) else []
    widths = Counter(len(row) for row in rows if len(row) > 1 and len(named) != 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    # Sentences hold commas, and hardly ever tabs.
    return bool(named), count, delimiter == "\t" and width > 1, width


def _unquoted(cell: str, strays: bool) -> str:
    """Where other quotes stand bare, those around a whole cell are its own too, unless some are doubled."""
    quoted = _QUOTED.fullmatch(cell) and (not strays or '""' in cell)
    return cell[1:-1].replace('""', '"') if quoted else cell
