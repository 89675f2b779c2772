"""Which of a file's columns hold numbers or dates. All of a column's cells have a say."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from textkin.files.dates import DateReader, settle_orders
from textkin.files.delimited import Cells
from textkin.files.numbers import NO_VALUE, NumberReader, settle_marks
from textkin.files.rows import KEY_SETS
from textkin.files.tables import Table

CellReader = Callable[[str], str | float | None]

_CACHED_CELLS = 1 << 16
"""Most columns repeat a few values, which are then parsed once."""


def cell_readers(
    table: Table, names: Mapping[int, str], rows: Iterable[Cells]
) -> tuple[dict[str, CellReader], list[DateReader]]:
    """Of these columns, readers for those of numbers or dates, and those whose dates are ambiguous."""
    undecided = columns = [(place, NumberReader(name), DateReader(name)) for place, name in names.items()]
    is_date: dict[tuple[int, str], bool] = {}
    for count, (line, row) in enumerate(rows, 1):
        for place, numbers, dates in undecided:
            if (known := is_date.get((place, cell := row[place]))) is not None:
                dates.count(known)
            elif cell and not NO_VALUE.fullmatch(cell):
                numbers.see(line, cell)
                known = dates.see(line, cell)
                if len(is_date) < _CACHED_CELLS and len(cell) < 64:
                    is_date[place, cell] = known
        if count % 64 == 0 and not (
            undecided := [each for each in undecided if each[1].marks or not each[2].is_given_up]
        ):
            break
    settle_marks(table.source, [numbers for _, numbers, _ in columns], table.decimal_mark)
    ambiguous = settle_orders([dates for _, _, dates in columns])
    readers: dict[str, CellReader] = {}
    for _, numbers, dates in columns:
        is_numeric = numbers.is_numeric and dates.others
        if is_numeric or dates.has_dates:
            read = _unless_placeholder(numbers.read if is_numeric else dates.read)
            readers[dates.name] = lru_cache(_CACHED_CELLS // len(columns))(read)
    return readers, ambiguous


def _unless_placeholder(read: CellReader) -> CellReader:
    return lambda cell: None if NO_VALUE.fullmatch(cell) else read(cell)


def date_readers(
    objects: Iterable[tuple[int, dict[str, Any]]],
) -> tuple[dict[str, DateReader], list[DateReader]]:
    """Likewise for the strings of JSON objects, whose numbers need no reading."""
    dates: dict[str, DateReader] = {}
    for line, item in objects:
        for name, value in item.items():
            if type(value) is str and value and (name in dates or len(dates) < KEY_SETS):
                (dates.get(name) or dates.setdefault(name, DateReader(name))).see(line, value)
    return dates, settle_orders(dates.values())
