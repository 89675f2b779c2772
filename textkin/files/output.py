"""Writing a file so that it appears whole or not at all."""

import codecs
import csv
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import IO

from textkin.atomic import drafting
from textkin.errors import InputError, cause

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


@contextmanager
def replacing(path: Path, mode: int = 0o777) -> Iterator[IO[bytes]]:
    """A file that the user named. `mode` is the widest that its permissions may be."""
    if path.exists() and not path.is_file():
        raise InputError(t"{path} is not a plain file. Choose another place to write.")
    target = Path(os.path.realpath(path))  # A link stays a link.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with drafting(target, mode=mode) as draft, draft.open("wb") as file:
            yield file
    except OSError as error:
        raise InputError(
            t"Cannot write {path} ({cause(error)}). Free some space, or choose another place."
        ) from error


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV that Excel opens as UTF-8. A text that could start a formula gets an apostrophe before it.

    None and NaN are empty cells.
    """
    with replacing(path) as file:
        # Every text is quoted, or where Excel splits at semicolons, one inside a text would start a cell.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file), quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(value: object) -> object:
    if isinstance(value, Real):
        return value if math.isfinite(value) else ""
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) else text
