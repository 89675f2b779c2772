"""Excel and OpenDocument workbooks: a table a sheet, with cells written out as a CSV file would have them."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, time
from functools import cache, partial, reduce
from typing import IO, TYPE_CHECKING
from xml.etree.ElementTree import ParseError, iterparse

from textkin.errors import Option
from textkin.files.delimited import Cells
from textkin.files.source import Source
from textkin.files.tables import Namer, Table, table_of
from textkin.messages import Text

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

Merges = list[tuple[tuple[int, int], tuple[int, int]]]

_MAX_BYTES = 500_000_000
_MAX_CELLS = 10_000_000
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]{0,99}?\br=["']([A-Z]{1,3})(\d{1,10})["'][^<>]{0,99}+(?<!/)>""")


def read_sheets(source: Source, headings: Collection[str], namer: Namer | None = None) -> Iterator[Table]:
    """The stated sheet, or every visible one. One that is skipped comes as an empty table."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    with _opened(source) as book:
        if source.sheet and source.sheet not in book.sheet_names:
            raise source.fault(
                None,
                t"there is no sheet {source.sheet!r}. Choose from {', '.join(map(repr, book.sheet_names))}.",
            )
        shown = {
            sheet.name: sheet.visible == SheetVisibleEnum.Visible
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        }
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        other_merges = cache(partial(_opendocument_merges, source))
        # Old workbooks come with two empty sheets, which do not make the first one of several.
        several = any(load(name).height for name in [*filter(shown.get, shown)][1:])
        for name in [source.sheet] if source.sheet else shown:
            part = replace(source, sheet=name)
            if not (source.sheet or shown[name]):
                yield Table(part, [], lambda: iter(()), None, skipped=Text("hidden sheets"))
                continue
            merged: dict[int, set[int]] = {}
            cells = partial(_cells, part, *_with_merges(book, name, other_merges), headings, merged)
            table = table_of(part, cells, headings, ".", namer)
            if several and not source.sheet and len(table.header) == 1 and table.header[0] not in headings:
                table = replace(table, header=[], skipped=Text("sheets of notes"))
            yield replace(table, among_several=several, merged=merged)


def sheet_names(source: Source) -> list[str]:
    with _opened(source) as book:
        return book.sheet_names


def as_text(value: object) -> str:
    """A typed cell as its owner sees it: 7 and not 7.0, a date in ISO 8601."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else str(value)


@contextmanager
def _opened(source: Source) -> Iterator[CalamineWorkbook]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with source.binary() as file:
            _check_archive(source, file)
            with CalamineWorkbook.from_filelike(file) as book:
                yield book
    except CalamineError as error:
        raise source.fault(
            None,
            t"this workbook is damaged, too large or has a password ({error}). "
            t"Save it again as xlsx, or name its real format with {Option('format')}.",
        ) from None


def _with_merges(
    book: CalamineWorkbook, name: str, others: Callable[[], dict[str, Merges]]
) -> tuple[CalamineSheet, Merges]:
    from python_calamine import CalamineError

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges or []
    except CalamineError:
        return book.get_sheet_by_name(name, load_merged_cells=False), others().get(name, [])


def _opendocument_merges(source: Source) -> dict[str, Merges]:
    """By sheet. calamine reads none from this format."""
    sheets, merges, top = dict[str, Merges](), Merges(), 0
    damage = suppress(zipfile.BadZipFile, ParseError, KeyError, ValueError)
    with source.binary() as file, damage, zipfile.ZipFile(file) as archive:
        for _, element in iterparse(archive.open("content.xml")):
            if element.tag == f"{_TABLE}table":
                sheets[element.get(f"{_TABLE}name", "")], merges, top = merges, [], 0
            elif element.tag == f"{_TABLE}table-row":
                left = 0
                for cell in element:
                    if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                        merges.append(((top, left), (top + height - 1, left)))
                    left += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                top += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                element.clear()
    return sheets


def _check_archive(source: Source, file: IO[bytes]) -> None:
    """calamine sets memory aside for every cell up to the furthest: 1.5 GB for a 5 KB file of two cells."""
    # It is for calamine to report any damage.
    with suppress(zipfile.BadZipFile, RuntimeError), zipfile.ZipFile(file) as archive:
        source.check_size(sum(member.file_size for member in archive.infolist()), _MAX_BYTES)
        for name in (name for name in archive.namelist() if name.lower().endswith(".xml")):
            with archive.open(name) as part:
                before, height, width = b"", 0, 0
                while block := part.read(1 << 20):
                    if found := _FILLED_CELL.findall(before + block):
                        letters, digits = map(set, zip(*found, strict=True))
                        height, width = max(height, *map(int, digits)), max(width, *map(_column, letters))
                        _check_cells(source, height, width)
                    before = block[-256:]  # A tag may straddle two blocks.
    file.seek(0)


def _column(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - 64, letters, 0)


def _check_cells(source: Source, height: int, width: int) -> None:
    if height * width > _MAX_CELLS:
        raise source.fault(
            None,
            t"a sheet reaches row {height:,} and column {width:,}, which is over {_MAX_CELLS:,} cells. "
            t"Delete any stray cell far from the table (Ctrl+End finds it), or save the sheet as CSV.",
        )


def _cells(
    source: Source,
    sheet: CalamineSheet,
    ranges: Merges,
    headings: Collection[str],
    merged: dict[int, set[int]],
) -> Iterator[Cells]:
    """A cell that is merged downwards counts in each row that has cells of its own. `merged` notes where."""
    _check_cells(source, sheet.height, sheet.width)
    margin = sheet.start[1] if sheet.start else 0
    merges = {(top + 1, left - margin): bottom + 1 for (top, left), (bottom, _) in ranges if bottom > top}
    carried: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        cells = [] if row.count("") == len(row) else [as_text(value) for value in row]
        for place, cell in enumerate(cells if merges else ()):
            if (number, place) in merges and cell not in headings:
                carried[place] = merges[number, place], cell
            elif not cell and place in carried and number <= carried[place][0]:
                cells[place] = carried[place][1]
                merged.setdefault(number, set()).add(place)
        yield number, cells
