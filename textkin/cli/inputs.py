"""What a command is given: texts or paths, and how its files are to be read."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textkin.chinese import CHINESE
from textkin.cli.terminal import say, say_skipped
from textkin.errors import InputError
from textkin.files.source import FORMATS, Source, open_sources

if TYPE_CHECKING:
    from textkin.evaluation.pairs import Pairs
    from textkin.files.records import Fields
    from textkin.indexer.records import Record

_FILE_NAME = re.compile(rf".{{1,250}}\.(txt|gz|bz2|xz|zst|{'|'.join(FORMATS)})", re.IGNORECASE)
_PATH = re.compile(r"-|(\.\.?|~)?/[\w./-]+|[\w./-]+/", re.ASCII)
_PROSE = re.compile(rf"[\s\u3000-\u33ff{CHINESE}]")


def is_file_name(argument: str) -> bool:
    return bool(_FILE_NAME.fullmatch(argument))


def texts_or_paths(
    arguments: list[str] | None, are_paths: bool | None, *, takes_words: bool = True
) -> tuple[list[str], list[Path]]:
    """All are paths if one looks like a path, so that a mistyped name is refused and not taken for a text.

    For a command that `takes_words`, a bare word is a text even where a file shares its name.
    """
    given = arguments or []

    def looks_like_path(argument: str) -> bool:
        if takes_words and argument.isalnum():
            return False
        is_word = not takes_words and not _PROSE.search(argument)
        return is_word or is_file_name(argument) or bool(_PATH.fullmatch(argument)) or _exists(argument)

    if not (any(map(looks_like_path, given)) if are_paths is None else are_paths):
        return given, []
    for argument in given:
        if argument != "-" and not _exists(argument):
            raise InputError(
                t"There is no file {argument[:200]!r}. Check the path or, for texts, add --text."
            )
    return [], list(map(Path, given))


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a long name.)


def _option(metavar: str, doc: str) -> Any:
    return field(default=None, doc=doc, metadata={"metavar": metavar})


@dataclass(frozen=True)
class Reading:
    text_field: list[str] | None = _option("COLUMN", "Where the text is; repeat it to join several.")
    encoding: str | None = _option("NAME", "The files' encoding, if it is not found by itself.")
    format: str | None = _option(
        "ENDING", "The files' format, where their names do not say: csv, jsonl.gz..."
    )
    sheet: str | None = _option("NAME", "The one sheet of a workbook to read; all by default.")
    id_field: str | None = None

    @property
    def fields(self) -> Fields:
        from textkin.files.records import Fields

        return Fields(self.text_field or (), self.id_field)

    def sources(self, paths: list[Path]) -> AbstractContextManager[list[Source]]:
        return open_sources(paths, self.encoding, self.format, self.sheet)

    def texts(self, paths: list[Path]) -> Iterator[str]:
        """A blank row gives "", so that lines of output can match those of the input."""
        from textkin.files.records import BLANK_ROWS, read_records

        with self.sources(paths) as sources:
            for source in sources:
                for record in read_records(source, self.fields):
                    if record.text or record.skipped == BLANK_ROWS:
                        yield record.text
                    else:
                        say(t"Skipped ({record.skipped}): {record.detail or record.source.label}")

    def documents(self, paths: list[Path]) -> list[Record]:
        from textkin.indexer.ingest.whole_texts import read_whole_texts

        with self.sources(paths) as sources:
            return read_whole_texts(sources, self.fields, say_skipped)


@dataclass(frozen=True)
class RecordReading(Reading):
    id_field: str | None = _option("COLUMN", "Where the id is.")


@dataclass(frozen=True)
class PairReading(Reading):
    text_field: list[str] | None = _option("COLUMN", "Where a pair's two texts are; give it twice.")
    label_field: str | None = _option("COLUMN", "Where a pair's label is, or `none`.")

    def pairs(self, path: Path) -> Pairs:
        from textkin.evaluation.pairs import load_pairs
        from textkin.files.pairs import PairFields

        with self.sources([path]) as [source]:
            return load_pairs(replace(source, tell=say), PairFields(self.text_field or (), self.label_field))


def numbered(texts: list[str]) -> list[Record]:
    """Typed texts as records, each named by its position."""
    from textkin.indexer.records import Record

    return [Record(str(place), text) for place, text in enumerate(texts)]
