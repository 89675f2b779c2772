"""What the jobs on lists return: rows in the input's order, which can be written out."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from textkin.errors import InputError
from textkin.files.output import write_csv

_NEGATIVE = re.compile(r"-[0-9]{1,15}(\.[0-9]{1,15})?")


@dataclass(frozen=True)
class Rows[Row]:
    """Each row is a dataclass that ends with `metadata`, the input's other columns."""

    rows: list[Row] = field(repr=False)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: int) -> Row:
        return self.rows[place]

    def to_json(self) -> bytes:
        """The rows and the other fields, as JSON."""
        return as_json(self)

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """The rows with the input's columns. One that has the name of a result gets `input_` before it."""
        check_csv_name(Path(path))
        own = [name for name in vars(self.rows[0]) if not name.endswith("metadata")]
        taken = {*own, *(name for row in self.rows for name in vars(row)["metadata"])}

        def free(name: str) -> str:
            return free(f"input_{name}") if name in taken else name

        def cells(row: dict[str, Any]) -> dict[str, Any]:
            results = {name: ", ".join(row[name]) if name == "keywords" else row[name] for name in own}
            results |= {free(name) if name in own else name: cell for name, cell in row["metadata"].items()}
            for name, cell in row.get("match_metadata", {}).items():
                results[free(f"match_{name}")] = cell
            return results

        write_table(Path(path), [cells(vars(row)) for row in self.rows])


def check_csv_name(path: Path) -> None:
    """Excel refuses to open CSV under a workbook's name, and a workbook of that name would be lost."""
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        raise InputError(t"{path} would hold CSV, not a workbook. End its name in .csv, which Excel opens.")


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """With every column that any row has."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    write_csv(path, names, ([_cell(row.get(name)) for name in names] for row in rows))


def as_json(value: object) -> bytes:
    """A file's cells may hold what JSON has no form for."""
    return orjson.dumps(value, default=str, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


class _Spelt(float):
    """A number that is written as it was read. As a text, -5 would be taken for a formula and disarmed."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling

    __repr__ = __str__


def _cell(value: object) -> object:
    if isinstance(value, str) and _NEGATIVE.fullmatch(value):
        number = _Spelt(value)
        number.spelling = value
        return number
    return as_json(value).decode() if isinstance(value, list | dict) else value
