"""CSV and TSV as spreadsheets save them: any usual delimiter, a title above the header, local numbers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from textkin.files.delimited import Cells, opening, split_cells
from textkin.files.numbers import NUMBERS
from textkin.files.source import Source

Namer = Callable[[list[list[str]]], list[str] | None]
"""Given a table's first rows, names for its columns if it has no header; None if it has one."""

_MAX_COLUMNS = 16_384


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
    title: Sequence[Cells] = ()
    """The rows above the header."""
    headless: bool = False
    merged: Mapping[int, Collection[int]] = field(default_factory=dict)
    """By row, the columns whose cells are merged with those above, and repeat them."""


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
                raise source.fault(line, t"the row has over {_MAX_COLUMNS:,} cells. Remove unused columns.")
            yield line, [*map(str.strip, row)]

    sample = opening((line, row) for line, row in filled() if any(row))
    if not sample:
        return Table(source, [], lambda: iter(()), decimal_mark)
    given = namer and namer([row for _, row in sample])
    above = 0 if given else _header_place(source, sample, headings)
    header_line, header = (0, given) if given else sample[above]
    names = [name or f"column {place}" for place, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise source.fault(header_line, t"two columns are called {repeated[0]!r}. Rename one.")

    def rows() -> Iterator[Cells]:
        width = len(header)
        for line, row in filled():
            # Joined exports repeat their header. In a single column, that word may well be a text.
            if line <= header_line or (row == header and width > 1):
                continue
            if len(row) == width:
                yield line, row
            elif any(row[width:]):
                source.refuse(
                    line,
                    t"the row has {len(row)} cells and the header {width}. "
                    t"Quote any cell that holds the delimiter.",
                )
            else:
                yield line, row[:width] + [""] * (width - len(row))

    return Table(source, names, rows, decimal_mark, title=sample[:above], headless=bool(given))


def _header_place(source: Source, sample: list[Cells], headings: Collection[str]) -> int:
    """Rows above the header are a title: they fill fewer cells than it does."""
    lines, rows = zip(*sample, strict=True)
    # pandas leaves the first heading blank, above its index.
    filled = [len(row) if all(row[1:]) else sum(map(bool, row)) for row in rows]
    known = [len({cell for cell in row if cell.lower() in headings}) for row in rows]
    first = 0 if known[0] else next((place for place, count in enumerate(filled) if count > 1), 0)
    for place in range(first + 1, len(rows)):
        if filled[place] <= max(filled[:place]) or any(map(NUMBERS["."].fullmatch, rows[place])):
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
                t"either this row or row {lines[first]} could be the header. "
                t"Remove any title above the header, and give every column a heading.",
            )
    return first
