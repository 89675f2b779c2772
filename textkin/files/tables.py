"""CSV and TSV as spreadsheets save them: any usual delimiter, a title above the header, local numbers."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from textkin.files.delimited import Cells, opening, split_cells
from textkin.files.source import Source

Namer = Callable[[list[list[str]]], list[str] | None]
"""Given a table's first rows, names for its columns if it has no header; None if it has one."""

_MAX_COLUMNS = 16_384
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
_PHONE = re.compile(r"\+(?:\d ?){7,}")
_VERSION = re.compile(r"\d{1,3}\.[1-9]0?")
_VERSION_NAME = re.compile(r"version|release|版本", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    source: Source
    header: list[str]
    rows: Callable[[], Iterator[Cells]]
    """Reads the rows below the header, none wider than the header."""
    decimal_mark: str | None
    """What a number that could be read both ways, such as 1,234, is taken to use; None if either may be."""
    among_several: bool = False
    skipped: str | None = None
    """For a sheet that is not read, the kind that it is."""
    title: Sequence[Cells] = ()
    """The rows above the header."""
    headless: bool = False


def read_delimited(source: Source, headings: Collection[str], namer: Namer | None = None) -> Table:
    """`headings` are lower-case names, any of which marks a row as the header."""
    delimiter, cells = split_cells(source, headings)
    return table_of(source, cells, headings, None if delimiter == ";" else ".", namer)


def table_of(
    source: Source,
    cells: Callable[[], Iterator[Cells]],
    headings: Collection[str],
    decimal_mark: str | None,
    namer: Namer | None,
) -> Table:
    def filled() -> Iterator[Cells]:
        for line, row in cells():
            if len(row) > _MAX_COLUMNS:
                raise source.fault(line, f"the row has over {_MAX_COLUMNS:,} cells. Remove unused columns.")
            yield line, [cell.strip() for cell in row]

    sample = opening((line, row) for line, row in filled() if any(row))
    if not sample:
        return Table(source, [], lambda: iter(()), decimal_mark)
    given = namer and namer([row for _, row in sample])
    above = 0 if given else _header_place(source, sample, headings)
    header_line, header = (0, given) if given else sample[above]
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
            yield line, row[: len(header)]

    return Table(source, names, rows, decimal_mark, title=sample[:above], headless=bool(given))


@dataclass
class NumberReader:
    """Reads a column as numbers if all of it is numbers. `007` and a 16-digit code are not."""

    name: str
    marks: list[str] = field(default_factory=lambda: [".", ","])
    """The decimal marks that fit every cell so far."""
    has_number: bool = False
    doubtful: tuple[int, str] | None = None
    """The line and cell of the first number whose value depends on the mark."""
    versions: set[str] = field(default_factory=set)

    def see(self, line: int, cell: str) -> None:
        if cell and self.marks and not _NO_VALUE.fullmatch(cell):
            narrow = _signed(cell)
            self.has_number |= narrow == cell.translate(_NARROW)  # A column of (1), (2) holds no debits.
            self.marks = [mark for mark in self.marks if _NUMBERS[mark].fullmatch(narrow)]
            if not self.doubtful and ("." in narrow or "," in narrow):
                self.doubtful = line, cell
            if _PHONE.fullmatch(narrow) or self._is_version(narrow):
                self.marks = []

    def _is_version(self, cell: str) -> bool:
        """As a number, 1.10 would be 1.1."""
        if not _VERSION.fullmatch(cell):
            return False
        self.versions.add(cell)
        short = cell.removesuffix("0")
        return f"{short}0" in self.versions and bool(
            short in self.versions or _VERSION_NAME.search(self.name)
        )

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


def _header_place(source: Source, sample: list[Cells], headings: Collection[str]) -> int:
    """Rows above the header are a title: they fill fewer cells than it does."""
    lines, rows = zip(*sample, strict=True)
    # pandas leaves the first heading blank, above its index.
    filled = [len(row) if all(row[1:]) else sum(map(bool, row)) for row in rows]
    known = [len({cell for cell in row if cell.lower() in headings}) for row in rows]
    first = 0 if known[0] else next((place for place, count in enumerate(filled) if count > 1), 0)
    for place in range(first + 1, len(rows)):
        if filled[place] <= max(filled[:place]) or any(map(_NUMBERS["."].fullmatch, rows[place])):
            continue
        # One known word proves little: data holds such words too.
        set_apart = lines[place] > lines[place - 1] + 1 + "".join(rows[place - 1]).count("\n")
        dated = any(cell[:1].isdecimal() for cell in rows[first])
        if known[place] > max(known[first], not (set_apart or dated)):
            return place
        lone = filled[first] == 1 and place == 1 and (known[place] or filled[place] > 2)
        if lone or known[place] > known[first]:
            raise source.fault(
                lines[place],
                f"either this row or row {lines[first]} could be the header. "
                "Remove any title above the header, and give every column a heading.",
            )
    return first
