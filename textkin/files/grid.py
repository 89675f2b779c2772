"""A table's cells as they are read: which column each is in, and which row names the columns."""

from dataclasses import dataclass, field, replace

from textkin.files.outline import MAX_HEADING_CHARACTERS

_BAR = " | "
_MAX_WIDTH = 1000
_SPARE, _SPARE_A_CELL = 1_000_000, 50
"""How many characters merged cells may add to a document. Past that, merges are not read."""


@dataclass(slots=True)
class _Cell:
    column: int
    width: int
    height: int
    is_header: bool
    text: str = ""
    """As much as is repeated, and a little more if it goes on."""


@dataclass(slots=True)
class Grid:
    spare: int = _SPARE
    header: str = ""
    is_header_guessed: bool = False
    in_row: bool = False
    _has_body: bool | None = None
    """Whether a row has followed the header. None before the first row of several cells."""
    _row: list[_Cell] = field(default_factory=list)
    _above: list[_Cell] = field(default_factory=list)
    """The cells that reach down into the rest of this row, from right to left."""
    _lead: list[str] = field(default_factory=list)

    def start_row(self) -> None:
        self._above = [
            replace(cell, height=cell.height - 1, text=_shortened(cell.text))
            for cell in reversed(self._row)
            if cell.height > 1 and self.spare > 0
        ]
        self._row = []

    def end_merges(self) -> None:
        self._row = []

    def start_cell(self, width: int, height: int, is_header: bool) -> None:
        while self._above and self._above[-1].column <= self._next_column:
            self._place(self._above.pop())
        width = max(1, min(width, _MAX_WIDTH, self.spare))
        self.spare, self.in_row = self.spare + _SPARE_A_CELL, True
        self._place(_Cell(self._next_column, width, height, is_header))

    def write(self, text: str) -> None:
        if self.in_row and self._row and len(self._row[-1].text) <= MAX_HEADING_CHARACTERS:
            self._row[-1].text += text[: 2 * MAX_HEADING_CHARACTERS]

    def take_lead(self) -> str:
        """The bars and the repeated cells between the last text and this cell."""
        lead, self._lead = "".join(self._lead), []
        return lead

    def end_row(self) -> str:
        """The repeated cells after the row's last text."""
        while self._above:
            self._place(self._above.pop())
        if self.in_row:
            self._find_header()
        self.in_row = False
        return self.take_lead().rstrip(_BAR)

    @property
    def _next_column(self) -> int:
        return self._row[-1].column + self._row[-1].width if self._row else 0

    def _place(self, cell: _Cell) -> None:
        cell.column = max(cell.column, self._next_column)
        self._lead.append(lead := self._bars(cell, self._row[-1] if self._row else None) + cell.text)
        self.spare -= len(lead) + len(_BAR)
        self._row.append(cell)

    def _find_header(self) -> None:
        """Rows of header cells, or else a first row of three or more that has no numbers."""
        filled = [cell for cell in self._row if cell.text]
        is_marked = all(cell.is_header for cell in filled)
        if len(filled) < 2 and not (filled and is_marked and filled[0].column):
            return
        if is_marked or self._has_body is None:
            pairs = zip(self._row, [None, *self._row], strict=False)
            text = "".join(self._bars(cell, last) + " ".join(cell.text.split()) for cell, last in pairs)
            if is_marked or (len(self._row) > 2 and could_be_header(text)):
                above = f"{self.header} / " if self._has_body is False else ""
                self.header, self.is_header_guessed = _shortened(above + text.strip()), not is_marked
        self._has_body = not is_marked

    @staticmethod
    def _bars(cell: _Cell, last: _Cell | None) -> str:
        return _BAR * (cell.column - (last.column if last else 0))


def could_be_header(row: str) -> bool:
    return len(row) <= MAX_HEADING_CHARACTERS and not any(map(str.isdecimal, row))


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_HEADING_CHARACTERS else f"{text[: MAX_HEADING_CHARACTERS - 1]}…"
