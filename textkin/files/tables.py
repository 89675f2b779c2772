"""CSV and TSV as spreadsheets save them: any usual delimiter, a title above the header, local numbers."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from textkin.files.source import Source

Cells = tuple[int, list[str]]
"""A row's first line, and its cells."""
Namer = Callable[[list[list[str]]], list[str] | None]
"""Given a table's first rows, names for its columns if it has no header; None if it has one."""

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_GROUPED = (
    r"[+-]?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:[%s \u00a0\u202f']\d{3}){1,4})(?:[%s]\d+)?(?:[eE][+-]\d{1,2})?"
)
_NUMBERS = {
    ".": re.compile(_GROUPED % (",", "."), re.ASCII),
    ",": re.compile(_GROUPED % (".", ","), re.ASCII),
}
_NO_VALUE = re.compile(r"n/?a|nan|null|none|[-\u2013\u2014]+|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_NARROW = {point: point - 0xFEE0 for point in range(0xFF08, 0xFF1A)} | {0x2212: ord("-")}
"""Full-width digits, signs and marks, as a Chinese keyboard types them."""
_DEBIT = re.compile(r"\((.+)\)|(.+)-")


@dataclass(frozen=True)
class Table:
    source: Source
    header: list[str]
    rows: Callable[[], Iterator[Cells]]
    """Reads the rows below the header, each as wide as the header."""
    decimal_mark: str | None
    """What a number that could be read both ways, such as 1,234, is taken to use; None if either may be."""
    among_several: bool = False
    skipped: str | None = None
    """For a sheet that is not read, the kind that it is."""


def read_delimited(source: Source, headings: Collection[str], namer: Namer | None = None) -> Table:
    """`headings` are lower-case names, any of which marks a row as the header."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))  # The default refuses a long document.
    head = list(islice(source.lines(), 20 * _SAMPLE_ROWS))
    delimiter = max(_DELIMITERS, key=lambda candidate: _fitness(head, candidate, headings))
    # Many TSV files are not quoted at all, and there a stray quote would swallow the rows after it.
    by_lines = delimiter == "\t" and _lines_are_rows(source)
    strays = any(
        '"' in cell and not _QUOTED.fullmatch(cell) for line in head for cell in line.rstrip("\n").split("\t")
    )

    def cells() -> Iterator[Cells]:
        if by_lines:
            for number, line in enumerate(source.lines(), 1):
                yield number, [_unquoted(cell, strays) for cell in line.rstrip("\n").split("\t")]
            return
        reader, number = (
            csv.reader(source.lines(), delimiter=delimiter, strict=True, skipinitialspace=True),
            1,
        )
        try:
            for row in reader:
                yield number, row
                number = reader.line_num + 1
        except csv.Error as error:
            raise source.fault(
                number, f"a quoted cell is not closed properly ({error}). Double the quotes inside a cell."
            ) from None

    return table_of(source, cells, headings, None if delimiter == ";" else ".", namer)


def table_of(
    source: Source,
    cells: Callable[[], Iterator[Cells]],
    headings: Collection[str],
    decimal_mark: str | None,
    namer: Namer | None,
) -> Table:
    def filled() -> Iterator[Cells]:
        return ((line, [cell.strip() for cell in row]) for line, row in cells())

    sample = list(islice(((line, row) for line, row in filled() if any(row)), _SAMPLE_ROWS))
    if not sample:
        return Table(source, [], lambda: iter(()), decimal_mark)
    first_rows = [row for _, row in sample]
    given = namer and namer(first_rows)
    header_line, header = (0, given) if given else sample[_header_place(first_rows, headings)]
    names = [name or f"column {place}" for place, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise source.fault(header_line, f"two columns are called {repeated[0]!r}. Rename one.")

    def rows() -> Iterator[Cells]:
        for line, row in filled():
            # Joined exports repeat their header. In a single column, that word may well be a text.
            if line <= header_line or (row == header and len(header) > 1):
                continue
            if any(row[len(header) :]):
                raise source.fault(
                    line,
                    f"the row has {len(row)} cells and the header {len(header)}. "
                    "Quote any cell that holds the delimiter.",
                )
            yield line, (row + [""] * len(header))[: len(header)]

    return Table(source, names, rows, decimal_mark)


@dataclass
class NumberReader:
    """Reads a column as numbers if all of it is numbers. `007` and a 16-digit code are not."""

    marks: list[str] = field(default_factory=lambda: [".", ","])
    """The decimal marks that fit every cell so far."""
    has_number: bool = False
    doubtful: tuple[int, str] | None = None
    """The line and cell of the first number whose value depends on the mark."""

    def see(self, line: int, cell: str) -> None:
        if cell and self.marks and not _NO_VALUE.fullmatch(cell):
            narrow = _signed(cell)
            self.has_number |= narrow == cell.translate(_NARROW)  # A column of (1), (2) holds no debits.
            self.marks = [mark for mark in self.marks if _NUMBERS[mark].fullmatch(narrow)]
            if not self.doubtful and ("." in narrow or "," in narrow):
                self.doubtful = line, cell

    def read(self, cell: str) -> str | float | None:
        """None where a column of numbers has a placeholder such as n/a."""
        if not (self.marks and self.has_number):
            return cell
        if _NO_VALUE.fullmatch(cell):
            return None
        mark = self.marks[0]
        plain = "".join(
            "." if sign == mark else sign
            for sign in _signed(cell)
            if sign == mark or sign in "0123456789+-eE"
        )
        return int(plain) if plain.lstrip("+-").isdecimal() else float(plain)


def _signed(cell: str) -> str:
    """Accountants write -5 as (5) or 5-."""
    debit = _DEBIT.fullmatch(narrow := cell.translate(_NARROW))
    return f"-{debit[1] or debit[2]}" if debit else narrow


def settle_marks(source: Source, columns: Collection[NumberReader], usual: str | None) -> None:
    """A column that fits both decimal marks takes the usual one, or else the one that the others show."""
    shown = {usual} if usual else {column.marks[0] for column in columns if len(column.marks) == 1}
    for column in columns:
        if len(column.marks) > 1 and column.doubtful:
            if len(shown) != 1:
                line, cell = column.doubtful
                raise source.fault(
                    line,
                    f"the mark in {cell} could be a decimal or a thousands separator. "
                    "Leave out thousands separators, or add a 0 after the decimals.",
                )
            column.marks = list(shown)


def _header_place(rows: list[list[str]], headings: Collection[str]) -> int:
    """Rows above the header are a title: they fill fewer cells than it does."""
    # pandas leaves the first heading blank, above its index.
    filled = [len(row) if all(row[1:]) else sum(map(bool, row)) for row in rows]
    for place, row in enumerate(rows):
        if filled[place] > max(filled[:place], default=0) and any(cell.lower() in headings for cell in row):
            return place
    return next((place for place, count in enumerate(filled) if count > 1), 0)


def _fitness(lines: list[str], delimiter: str, headings: Collection[str]) -> tuple[bool, int, bool, int]:
    """Whether this delimiter shows a known heading, and how many rows it cuts to one width."""
    rows = [row for row in islice(csv.reader(lines, delimiter=delimiter), _SAMPLE_ROWS) if row]
    if delimiter == "\t" and len(widths_by_line := {line.count("\t") for line in lines if line.strip()}) == 1:
        rows = [line.split("\t") for line in lines[:_SAMPLE_ROWS]] if widths_by_line != {0} else rows
    named = next((row for row in rows if any(cell.strip().lower() in headings for cell in row)), [])
    widths = Counter(len(row) for row in rows if len(row) > 1 and len(named) != 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    # Sentences hold commas, and hardly ever tabs.
    return bool(named), count, delimiter == "\t" and width > 1, width


def _lines_are_rows(source: Source) -> bool:
    widths = (line.count("\t") for line in source.lines() if line.strip())
    width = next(filter(None, widths), 0)
    return bool(width) and all(other == width for other in widths)


def _unquoted(cell: str, strays: bool) -> str:
    """Where other quotes stand bare, those around a whole cell are its own too, unless some are doubled."""
    quoted = _QUOTED.fullmatch(cell) and (not strays or '""' in cell)
    return cell[1:-1].replace('""', '"') if quoted else cell
