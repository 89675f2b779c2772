"""Formats whose values have types of their own: JSON Lines, JSON and Parquet, each read a part at a time."""

import json
import math
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

import orjson

from textkin.errors import require
from textkin.files.source import MAX_LINE_CHARACTERS, Source
from textkin.files.workbooks import as_text

Objects = Iterator[tuple[int, Any]]
"""Values, each with its line or, in Parquet, its row."""

OBJECT_FORMATS = ("jsonl", "json", "parquet")

_PIECE = 1 << 16
_PARQUET_ROWS = 1024
_SPACE = re.compile(r"[ \t\n]*")
_DIGITS = bytes(48 if 48 <= byte <= 57 else 32 for byte in range(256))


def _whole_number(digits: str) -> int | str:
    """Beyond 64 bits it is a code, which cannot be stored as a number without losing digits."""
    return number if len(digits) <= 20 and -(2**63) <= (number := int(digits)) < 2**64 else digits


# pandas and Python write a missing number as NaN.
_DECODER = json.JSONDecoder(parse_int=_whole_number, parse_constant=lambda name: None)


def read_objects(source: Source, headings: Collection[str]) -> Objects:
    if source.format == "parquet":
        return _parquet_rows(source)
    return _json_lines(source) if source.format == "jsonl" else _json_items(source, headings)


def _json_lines(source: Source) -> Objects:
    for number, line in enumerate(source.lines(), 1):
        data = line.encode()
        try:
            # orjson is the quicker, but it turns a very long integer into a float and refuses NaN.
            exotic = b"NaN" in data or b"0" * 19 in data.translate(_DIGITS)
            value = _DECODER.decode(line) if exotic else orjson.loads(data) if line.strip() else ""
        except (json.JSONDecodeError, RecursionError) as error:
            raise source.fault(
                number,
                f"this is not JSON ({getattr(error, 'msg', 'nested too deep')}). "
                "Put one whole object on each line, or name a list .json.",
            ) from None
        yield number, value


class _Scanner:
    """JSON values one after another, with only the current one in memory."""

    def __init__(self, source: Source) -> None:
        self._source, self._pieces = source, source.lines(_PIECE)
        self._text, self._place, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not a space; empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._place)
            self._move(space.end() if space else self._place)
            if self._place < len(self._text) or not self._extend():
                return self._text[self._place : self._place + 1]

    def take(self, sign: str) -> bool:
        found = self.peek() == sign
        self._place += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._place)
            except RecursionError:
                raise self._source.fault(self.line, "this is nested too deep. Flatten it.") from None
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if cut_short and self._extend():
                    continue
                self._move(error.pos)
                raise self._source.fault(self.line, f"this is not JSON ({error.msg}). Correct it.") from None
            line = self.line
            self._move(end)
            return line, value

    def _move(self, place: int) -> None:
        self.line += self._text.count("\n", self._place, place)
        self._place = place

    def _extend(self) -> bool:
        """Doubles what is held, so that a long value is not parsed again for every piece."""
        held, more, size = len(self._text) - self._place, [], 0
        if held > MAX_LINE_CHARACTERS:
            raise self._source.fault(
                self.line, f"one value is over {MAX_LINE_CHARACTERS:,} characters long. Give a plain list."
            )
        while size < max(held, _PIECE) and (piece := next(self._pieces, None)) is not None:
            more.append(piece)
            size += len(piece)
        if more:
            self._text, self._place = "".join([self._text[self._place :], *more]), 0
        return bool(more)


def _json_items(source: Source, headings: Collection[str]) -> Objects:
    scanner = _Scanner(source)
    while scanner.peek():
        if scanner.take("["):
            while not scanner.take("]"):
                yield scanner.value()
                if not scanner.take(",") and scanner.peek() != "]":
                    raise source.fault(scanner.line, "this is not JSON (a , or ] is missing). Correct it.")
            continue
        # Many tools write JSON Lines under this name, or wrap their list: {"data": [...]}.
        line, value = scanner.value()
        lists = [each for each in value.values() if isinstance(each, list)] if isinstance(value, dict) else []
        wraps = (
            len(lists) == 1
            and lists[0]
            and all(isinstance(item, dict) for item in lists[0])
            and not any(name.lower() in headings for name in value)
        )
        yield from ((line, item) for item in (lists[0] if wraps else [value]))


def _parquet_rows(source: Source) -> Objects:
    arrow = require("pyarrow", extra="documents", purpose="Reading Parquet")
    parquet = require("pyarrow.parquet", extra="documents", purpose="Reading Parquet")
    with source.binary() as file:
        try:
            reader, number = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False), 0
            for batch in reader.iter_batches(_PARQUET_ROWS, use_threads=False):
                for row in batch.to_pylist():
                    number += 1
                    yield number, {name: _plain(value) for name, value in row.items()}
        except (arrow.ArrowException, ValueError, OverflowError) as error:
            raise source.fault(None, f"this is not a whole Parquet file ({error}). Write it again.") from None


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | bytes):
        return value
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return _whole_number(f"{value.to_integral_value():f}")
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else as_text(value)
