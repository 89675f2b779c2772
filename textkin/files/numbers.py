"""Numbers as spreadsheets write them, told from the codes, versions and lists that look like them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from textkin.files.dates import VERSION_NAME
from textkin.files.source import Source
from textkin.messages import Text

_GROUPED = (
    r"[+-]?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:[%s \u00a0\u202f']\d{3}){1,4})(?:[%s]\d+)?(?:[eE][+-]\d{1,2})?"
)
NUMBERS = {
    ".": re.compile(_GROUPED % (",", "."), re.ASCII),
    ",": re.compile(_GROUPED % (".", ","), re.ASCII),
}
NO_VALUE = re.compile(r"n/?a|nan|null|none|[-\u2013\u2014]+|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_NARROW = {point: point - 0xFEE0 for point in range(0xFF08, 0xFF1A)} | {0x2212: ord("-")}
"""Full-width digits, signs and marks, as a Chinese keyboard types them."""
_PLAIN = re.compile(r"[1-9][0-9]{0,14}")
_DEBIT = re.compile(r"\((.+)\)|(.+)-")
_PHONE = re.compile(r"\+(?:\d ?){7,}")
_VERSION = re.compile(r"\d{1,3}\.[1-9]0?")
_LIST_NAME = re.compile(
    r"tag|label|categor|keyword|(?<![a-z])ids|related|标签|標籤|分类|类别|关键词|关联|相关", re.IGNORECASE
)
_AMOUNT_NAME = re.compile(
    r"price|prei|prix|cost|amount|total|score|rat(?:e|ing)|weight|[价價额額率]|重量|[评得]分", re.IGNORECASE
)
_FRACTION = re.compile(r"^0,|,0|[-.\s]")
"""A comma in such a cell parts no list."""


@dataclass
class NumberReader:
    """Reads a column as numbers if all of it is numbers. `007` and a 16-digit code are not."""

    name: str
    marks: list[str] = field(default_factory=lambda: [".", ","])
    """The decimal marks that fit every cell so far."""
    has_number: bool = False
    doubtful: tuple[int, str] | None = None
    """The line and cell of the first number whose value depends on the mark."""
    has_fraction: bool = False
    versions: set[str] = field(default_factory=set)

    def see(self, line: int, cell: str) -> None:
        if _PLAIN.fullmatch(cell):
            self.has_number = True
        elif self.marks:
            narrow = _signed(cell)
            self.has_number |= narrow == cell.translate(_NARROW)  # A column of (1), (2) holds no debits.
            self.marks = [mark for mark in self.marks if NUMBERS[mark].fullmatch(narrow)]
            if not self.doubtful and ("." in narrow or "," in narrow):
                self.doubtful = line, cell
            if "," in self.marks and ("," in narrow or "." in narrow):
                self.has_fraction |= bool(_FRACTION.search(narrow) or _AMOUNT_NAME.search(self.name))
            is_list = "," in narrow and _LIST_NAME.search(self.name)
            if is_list or _PHONE.fullmatch(narrow) or self._is_version(narrow):
                self.marks = []

    def _is_version(self, cell: str) -> bool:
        """As a number, 1.10 would be 1.1."""
        if not _VERSION.fullmatch(cell):
            return False
        self.versions.add(cell)
        short = cell.removesuffix("0")
        return f"{short}0" in self.versions and bool(short in self.versions or VERSION_NAME.search(self.name))

    @property
    def is_numeric(self) -> bool:
        return bool(self.marks) and self.has_number

    def read(self, cell: str) -> float:
        if cell.isdecimal():
            return int(cell)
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
    """A column that fits both decimal marks takes the one that the others show, or else the usual one."""
    shown = {column.marks[0] for column in columns if len(column.marks) == 1}
    # Where the point is usual, 1,2 is a list of two unless some cell shows that commas are decimal marks.
    has_fractions = any(column.has_fraction and column.marks == [","] for column in columns)
    # A workbook's own numbers come with a point, whatever its cells of text have.
    if usual and not (has_fractions and shown == {","} and source.format != "workbook"):
        shown = {usual}
    for column in columns:
        if usual == "." and column.marks == [","] and not has_fractions:
            column.marks = []
            if source.tell and column.doubtful:
                source.tell(
                    Text(
                        t"{source.label}: {column.name} is read as text, since {column.doubtful[1]} "
                        t"could be a list. For numbers, use a decimal point."
                    )
                )
        if len(column.marks) > 1 and column.doubtful:
            if len(shown) != 1:
                line, cell = column.doubtful
                raise source.fault(
                    line,
                    t"the mark in {cell} could be a decimal or a thousands separator. "
                    t"Leave out thousands separators, or add a 0 after the decimals.",
                )
            column.marks = list(shown)
