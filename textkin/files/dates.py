"""Dates and times as people write them, put into ISO 8601, in which they sort as text."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from textkin.messages import Text

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?:1[5-9]|2[01])\d\d"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})(?:[a-z]{{0,3}}(?:ary|ch|il|e|y|ust|t|ber))?\.?"
_DATES = [
    re.compile(
        rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{pattern}(?![\d:])(?:t|,? at |,? ?)(?P<time>.*)"
    )
    for pattern in (
        rf"(?P<year>{_YEAR})(?P<sign>[-/.])(?P<month>\d\d?)(?P=sign){_DAY}",
        rf"(?P<year>{_YEAR}) ?年 ?(?P<month>\d\d?) ?月(?: ?{_DAY} ?[日号]?)?(?: ?(?:星期|周).)?",
        rf"(?P<day>\d\d?)(?P<sign>[-/.])(?P<month>\d\d?)(?P=sign)(?P<year>{_YEAR}|\d\d)",
        rf"{_DAY}[-. ]*{_NAME}[-, ]+(?P<year>{_YEAR}|\d\d)",
        rf"{_NAME}(?: {_DAY},?)? (?P<year>{_YEAR})",
    )
]
_TIME = re.compile(
    r"(?P<half>[上下]午)? ?(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?| ?(?=[ap]))"
    r" ?(?:(?P<m>[ap])\.?m\.?)? ?(?:(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)"
)
_DATE_NAME = re.compile(r"date|time|day|due|start|end|open|close|[a-z]ed|_at|日|时|時|期", re.IGNORECASE)
VERSION_NAME = re.compile(r"(?:version|release|版本)(?!.*(?:date|日|时))", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d+)?Z?)?", re.ASCII)
_LIKELY = re.compile(
    r"(?:[A-Za-z]{3,9}[.,]? ){1,2}\d|\d{1,4}(?:[-/.]\d\d?[-/.]|[:：]|[-. ]?[A-Za-z年])|[上下]午"
)
_BARE = re.compile(r"(?P<serial>[2-5]\d{4}(?:\.\d+)?)|(?:19|20)\d{6}", re.ASCII)
"""A spreadsheet's count of days, or 20240131. Only a heading like these says that they are no numbers."""
_ONLY_DATES = re.compile(
    r"(?<![A-Za-z])(?i:date)(?![a-z])|Date$|日期|(?:创建|更新|修改|发布)时间"
    r"|(?i:(?:created|updated|modified|published)(?:[ _]?(?:at|on))?$)"
)
_PATIENCE = 50
"""A column is given up on once it has this many more cells that are no dates than cells that are."""


def needs_reading(cell: str) -> bool:
    """A quick test that lets most texts, and dates that are in ISO form already, pass by."""
    return len(cell) < 48 and bool(_LIKELY.match(cell)) and not _ISO.fullmatch(cell)


def is_date(cell: str, column: str) -> bool:
    return any(_readings(cell, column))


@dataclass
class DateReader:
    """Reads a column's dates, if most of its cells are dates."""

    name: str
    dates: int = 0
    others: int = 0
    orders: set[int] = field(default_factory=set)
    """Those that its cells show: 0 for day first, 1 for month first."""
    doubtful: tuple[int, str] | None = None
    """The line and cell of the first date whose value depends on the order."""
    offsets: set[timedelta | None] = field(default_factory=set)
    is_ambiguous: bool = False

    @property
    def has_dates(self) -> bool:
        return self.dates >= max(self.others, 1) and not self.is_ambiguous

    @property
    def is_given_up(self) -> bool:
        return self.others > self.dates + _PATIENCE

    def see(self, line: int, cell: str) -> bool:
        """Whether the cell is a date."""
        if self.is_given_up:
            return False
        if not self._needs_reading(cell):
            if (is_iso := bool(_ISO.fullmatch(cell))) and cell[-1] == "Z":
                self.offsets.add(timedelta())
            return self.count(is_iso)
        day_first, month_first = readings = _readings(cell, self.name)
        if day_first and month_first and day_first != month_first:
            self.doubtful = self.doubtful or (line, cell)
        elif day_first != month_first:
            self.orders.add(int(not day_first))
        if isinstance(moment := day_first or month_first, datetime) and moment.tzinfo:
            self.offsets.add(moment.utcoffset())
        return self.count(any(readings))

    def count(self, is_date: bool) -> bool:
        if is_date:
            self.dates += 1
        else:
            self.others += 1
        return is_date

    def doubt(self) -> tuple[int, str]:
        """Where and why the column is ambiguous."""
        line, cell = self.doubtful or (0, "")
        first, second = (str(each)[:10] for each in _readings(cell, self.name))
        return line, (
            Text(
                t"day and month cannot be told apart in {self.name}: {cell} could be {first} or {second}. "
                t"The column is kept as text. "
                t"To filter it by date, write it in that form, or as dates in xlsx."
            )
        )

    def read(self, cell: str) -> str:
        if not self.has_dates or not self._needs_reading(cell):
            return cell
        readings = _readings(cell, self.name)
        moment = readings[min(self.orders, default=0)] or readings[0] or readings[1] or cell
        if not isinstance(moment, datetime):
            return moment
        moment = moment.astimezone(UTC) if moment.tzinfo and len(self.offsets) > 1 else moment
        return moment.isoformat().replace("+00:00", "Z")

    def _needs_reading(self, cell: str) -> bool:
        return needs_reading(cell) or bool(_BARE.fullmatch(cell) and _ONLY_DATES.search(self.name))


def settle_orders(columns: Collection[DateReader]) -> list[DateReader]:
    """A column that fits both orders takes the one that the others show. Returns those that stay in doubt."""
    dates = [column for column in columns if column.has_dates]
    shown = {order for column in dates for order in column.orders}
    for column in dates:
        column.orders = column.orders or shown
        column.is_ambiguous = bool(column.doubtful) and len(column.orders) != 1
    return [column for column in dates if column.is_ambiguous]


@lru_cache(maxsize=4096)
def _readings(cell: str, column: str) -> tuple[str | datetime | None, str | datetime | None]:
    """With the day first and with the month first. They are the same where the form leaves no doubt."""
    if bare := _BARE.fullmatch(cell):
        cell = f"{cell[:4]}-{cell[4:6]}-{cell[6:]}"
        if bare["serial"]:
            cell = str(datetime(1899, 12, 30) + timedelta(seconds=round(float(bare[0]) * 86400)))
            cell = cell.removesuffix(" 00:00:00")
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().split())
    if not (found := next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)):
        # 3:16 may be a score or a verse.
        clock = _time(text) if _DATE_NAME.search(column) or not re.fullmatch(r"\d+:\d+", text) else None
        spelt = clock.isoformat("auto" if text.count(":") > 1 else "minutes") if clock else None
        return spelt, spelt
    parts = found.groupdict()
    is_short, sign = len(parts["year"]) == 2, parts.get("sign")
    may_be_sizes = is_short and sign and not parts["time"] and not _DATE_NAME.search(column)
    if may_be_sizes or (sign == "." and VERSION_NAME.search(column)):
        return None, None
    year = int(parts["year"]) + is_short * (2000 if int(parts["year"]) < 69 else 1900)
    month = _MONTHS.index(parts["name"]) + 1 if "name" in parts else int(parts["month"])

    def moment(month: int, day: int) -> str | datetime | None:
        with suppress(ValueError):
            if not parts["time"]:
                return date(year, month, day).isoformat()[: 10 if parts["day"] else 7]
            if clock := _time(parts["time"]):
                return datetime.combine(date(year, month, day), clock)
        return None

    day = int(parts["day"] or 1)
    # Nobody writes the month first with dots.
    swaps = found.re is _DATES[2] and sign != "."
    return moment(month, day), moment(day, month) if swaps else moment(month, day)


def _time(text: str) -> time | None:
    if found := _TIME.fullmatch(text):
        hour, half = int(found["hour"]), found["m"] or found["half"]
        hour = hour % 12 + 12 * (half in ("p", "下午")) if half else hour
        zone = found["offset"] or "Z" * bool(found["utc"])
        with suppress(ValueError):
            return time.fromisoformat(f"{hour:02}{found['rest'].strip() or ':00'}{zone}")
    return None
