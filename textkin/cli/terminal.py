"""Results go to standard output; progress and messages go to standard error."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import orjson

from textkin.messages import LANGUAGE, Headings, Message, shown, translate
from textkin.progress import Advance

if TYPE_CHECKING:
    from textkin.indexer.ingest.read import Skipped

EXCERPT_CHARACTERS = 240

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Users' text cannot steer the terminal."""
    return _CONTROLS.sub("\ufffd", text)


def excerpt(text: str, start: int = 0, end: int = sys.maxsize) -> str:
    end = min(end, start + EXCERPT_CHARACTERS)
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def say(message: Message) -> None:
    print(harmless(translate(message)), file=sys.stderr, flush=True)


def print_text(message: Message) -> None:
    """A sentence that is part of the result."""
    print(harmless(translate(message)))


def records_counted(count: int) -> Message:
    return t"1 record" if count == 1 else t"{count:,} records"


class _LogHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._language = LANGUAGE.get()  # The locale's, in whichever thread or request a message arises.

    def emit(self, record: logging.LogRecord) -> None:
        with LANGUAGE.set(self._language):
            record.msg = shown(record.msg)
        with suppress(OSError):  # A server may outlive the terminal that started it.
            say(t"{self.format(record)}")


def show_log(pattern: str = "%(message)s") -> None:
    """The library's messages may quote a file's name, so they too go through `say`."""
    log, handler = logging.getLogger("textkin"), _LogHandler()
    handler.setFormatter(logging.Formatter(pattern))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def say_skipped(skipped: dict[str, Skipped]) -> None:
    from textkin.indexer.ingest.read import describe

    for line in describe(skipped):
        say(line)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(
        orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
    )


def print_table(headings: Headings, rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text as Cell

    cells = [
        [f"{value:.4f}" if isinstance(value, float) else harmless(str(shown(value))) for value in row]
        for row in rows
    ]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(
            translate(heading), overflow="fold", no_wrap=all(len(row[place]) <= 18 for row in cells)
        )
    for row in cells:
        table.add_row(*map(Cell, row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


@contextmanager
def progress(description: Message, total: int) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    console = Console(stderr=True, quiet=not total)
    with Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(harmless(translate(description)), total=total)
        yield lambda count: bar.advance(task, count)
