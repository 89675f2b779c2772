"""Formats whose values have types of their own: JSON Lines, JSON and Parquet, each read a part at a time."""

import json
import math
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

import orjson

from textkin.errors import InputError, require
from textkin.files.source import MAX_ROW_CHARACTERS, Source
from textkin.files.workbooks import as_text
from textkin.messages import any_of

Objects = Iterator[tuple[int, Any]]
"""Values, each with its line or, in Parquet, its row."""

OBJECT_FORMATS = ("jsonl", "json", "parquet")
TITLE_NAMES = ("title", "标题", "標題")
ID_NAMES = ("id", "_id", "编号", "編號")

_MAX_PARTS = 4_000_000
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


def _check_value(source: Source, line: int, text: str) -> None:
    """Parsed, each `{},` takes some 25 times its size."""
    if len(text) > _MAX_PARTS and (
        len(text) > MAX_ROW_CHARACTERS or sum(map(text.count, ",[{")) > _MAX_PARTS
    ):
        raise source.fault(
            line,
            t"one value has over {MAX_ROW_CHARACTERS:,} characters or {_MAX_PARTS:,} parts. "
            t"Give a plain list in a .json file, or a record a line.",
        )


def _json_lines(source: Source) -> Objects:
    for number, line in enumerate(source.lines(MAX_ROW_CHARACTERS), 1):
        _check_value(source, number, line)
        data = line.encode()
        try:
            # orjson is quicker, but turns a very long integer into a float and refuses NaN and Infinity.
            exotic = "NaN" in line or "Infinity" in line or b"0" * 19 in data.translate(_DIGITS)
            value = _DECODER.decode(line) if exotic else orjson.loads(data) if line.strip() else ""
        except (json.JSONDecodeError, RecursionError) as error:
            source.refuse(
                number,
                t"this is not JSON ({getattr(error, 'msg', t'nested too deep')}). "
                t"Put one whole object on each line, or name a list .json.",
            )
            if line.strip() == "[":  # Then every line would be named.
                return
        else:
            yield number, value


class _Scanner:
    """JSON values one after another, with only the current one in memory."""

    def __init__(self, source: Source) -> None:
        self._source, self._pieces = source, source.pieces()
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
                raise self._source.fault(self.line, t"this is not JSON ({error.msg}). Correct it.") from None
            line = self.line
            self._move(end)
            return line, value

    def _move(self, place: int) -> None:
        self.line += self._text.count("\n", self._place, place)
        self._place = place

    def _extend(self) -> bool:
        """Doubles what is held, up to a point, so that a long value is not parsed again for every piece."""
        held, more, size = len(self._text) - self._place, [], 0
        _check_value(self._source, self.line, self._text[self._place :])
        while size < min(held + 1, _MAX_PARTS) and (piece := next(self._pieces, None)) is not None:
            more.append(piece)
            size += len(piece)
        if more:
            self._text, self._place = "".join([self._text[self._place :], *more]), 0
        return bool(more)


def _json_items(source: Source, headings: Collection[str]) -> Objects:
    scanner, is_first = _Scanner(source), True
    while scanner.peek():
        if scanner.take("["):
            while not scanner.take("]"):
                yield scanner.value()
                if not scanner.take(",") and scanner.peek() != "]":
                    raise source.fault(scanner.line, "this is not JSON (a , or ] is missing). Correct it.")
            continue
        # Many tools write JSON Lines under this name, or wrap their list: {"data": [...]}.
        line, value = scanner.value()
        alone, is_first = is_first and not scanner.peek(), False
        yield from ((line, item) for item in _unwrapped(source, line, value, headings, alone))


def _unwrapped(source: Source, line: int, value: Any, headings: Collection[str], alone: bool) -> list[Any]:
    """The list that an object wraps, or else the object. A wrapper may have an id and a title."""

    def texts(item: dict[str, Any]) -> set[str]:
        return {name.lower() for name in item if name.lower() in headings} - {*ID_NAMES}

    lists = {
        name: each
        for name, each in (value.items() if isinstance(value, dict) else ())
        if isinstance(each, list) and each and all(isinstance(item, dict) for item in each)
    }
    if not lists:
        return [value]
    with_text = [name for name, each in lists.items() if texts(each[0])]
    is_record = bool(texts(value) - {*TITLE_NAMES})
    if (texts(value) and not alone) or (is_record and not with_text):
        return [value]
    if len(names := with_text or [*lists]) > 1 or is_record:
        raise source.fault(
            line,
            t"this could be one record, or those in {any_of(repr(name[:40]) for name in names[:5])}. "
            t"Keep only the list that you mean, or put [ and ] around the whole to make it one record.",
        )
    return lists[names[0]]


def _parquet_rows(source: Source) -> Objects:
    arrow = require("pyarrow", extra="documents", purpose="Reading Parquet")
    parquet = require("pyarrow.parquet", extra="documents", purpose="Reading Parquet")
    with source.binary() as file:
        try:
            reader, number = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False), 0
            groups, size = map(reader.metadata.row_group, range(reader.num_row_groups)), 0
            source.check_size(sum(group.total_byte_size for group in groups))
            for batch in reader.iter_batches(_PARQUET_ROWS, use_threads=False):
                source.check_size(size := size + batch.nbytes)  # The stated size counts a repeated text once.
                for row in batch.to_pylist():
                    number += 1
                    yield number, {name: _plain(value) for name, value in row.items()}
        except InputError:
            raise
        except (arrow.ArrowException, ValueError, OverflowError) as error:
            raise source.fault(None, t"this is not a whole Parquet file ({error}). Write it again.") from None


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
