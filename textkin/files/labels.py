"""The labels of pairs: reading one, finding their column, and checking that they share a scale."""

import re
import unicodedata
from collections import defaultdict
from itertools import pairwise

from textkin.errors import Option
from textkin.files.rows import Row
from textkin.files.source import Source
from textkin.files.workbooks import as_text
from textkin.messages import Text, joined

_WORDS = {
    word: value
    for value, words in ((1.0, "yes y true 是 相似 匹配"), (0.0, "no n false 否 不是 不相似 不匹配"))
    for word in words.split()
}
_NUMBER = re.compile(r"[+-]?(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?", re.ASCII)
_ID_NAME = re.compile(
    r"(?:.*[\W_])?[a-z]?(?:id|idx|index|no)[\W_]?\d?|.*(?:编号|編號|序号|序號)", re.IGNORECASE
)
_TOPS = (1, 5, 10, 100)
"""Where the usual scales end."""
_MOST_STRAYS = 20


def read_label(cell: str) -> float | None:
    # No label runs into thousands, so a comma is a decimal mark.
    plain = unicodedata.normalize("NFKC", cell).lower().replace(",", ".").replace("\u2212", "-")
    return float(plain) if _NUMBER.fullmatch(plain) else _WORDS.get(plain)


def unlisted_labels(rows: list[Row]) -> list[str]:
    """The columns that could be labels: small numbers, or yes and no, that do not count the rows."""
    columns = defaultdict[str, list[float | None]](list)
    for row in rows:
        for name, value in zip(row.names, row.values, strict=False):
            if (cell := as_text(value).strip()) and cell not in row.cells:
                columns[name].append(read_label(cell[:40]))

    def could_be(cells: list[float | None]) -> bool:
        labels = [label for label in cells if label is not None and -1 <= label <= _TOPS[-1]]
        counts = {*labels} != {0, 1} and all(b == a + 1 for a, b in pairwise(labels))
        return len(labels) > 0.9 * len(cells) and len({*labels}) > 1 and not counts

    return [name for name, cells in columns.items() if not _ID_NAME.fullmatch(name) and could_be(cells)]


class LabelScales:
    def __init__(self) -> None:
        self.count = 0
        self._sheets = defaultdict[str | None, set[float]](set)
        self._others: list[tuple[Row, float]] = []
        """The first rows whose label is neither 0 nor 1."""

    def see(self, row: Row, label: float) -> None:
        self.count += 1
        self._sheets[row.source.sheet].add(label)
        if label not in (0, 1) and len(self._others) <= _MOST_STRAYS:
            self._others.append((row, label))

    def check(self, source: Source) -> None:
        if self._has_strays():
            for row, label in self._others:
                row.source.refuse(row.line, t"the label is {label:g}, and the others are 0 or 1. Correct it.")
            return
        # One sheet may hold the matches and another the rest.
        scales = {_scale(labels): sheet for sheet, labels in self._sheets.items() if labels not in ({0}, {1})}
        if len(scales) > 1:
            told = joined(", ", (Text(t"{scale} in {sheet!r}") for scale, sheet in scales.items()))
            raise source.fault(
                None,
                t"its sheets' labels differ in scale: {told}. "
                t"Read one with {Option('sheet')}, or put all the pairs on one sheet and one scale.",
            )

    def _has_strays(self) -> bool:
        """A slip among yes and no would make all the labels grades. A rare 2 or 0.5 may well be meant."""
        others = len(self._others)
        if not 0 < others <= _MOST_STRAYS or not any({0, 1} <= labels for labels in self._sheets.values()):
            return False
        if all(abs(label) > _TOPS[1] for _, label in self._others):
            return others <= max(1, self.count // 20)
        return others == 1 and self.count >= 20


def _scale(labels: set[float]) -> str:
    if labels <= {0, 1}:
        return Text("0 or 1")
    top = next((top for top in _TOPS if max(labels) <= top), None)
    reach = t"up to {top}" if top else t"over {_TOPS[-1]}"
    return Text(t"negative or {reach}" if min(labels) < 0 else reach)
