"""Opening a file as text, whatever compression and encoding it was saved with."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from textkin.errors import InputError, Message, Option, cause
from textkin.messages import Text, joined

FORMATS = {
    ending: name
    for name, endings in {
        "lines": "lines",
        "delimited": "csv tsv",
        "jsonl": "jsonl ndjson",
        "json": "json",
        "workbook": "xlsx xlsm xlsb xls ods",
        "parquet": "parquet",
        "text": "text rst",
        "markdown": "md markdown",
        "html": "html htm xhtml",
        "pdf": "pdf",
        "docx": "docx",
        "pptx": "pptx",
        "epub": "epub",
    }.items()
    for ending in endings.split()
}
"""Formats, by the endings of files' names."""

MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_CHARACTERS = 1 << 28
MAX_ROW_CHARACTERS = 40_000_000
"""For a line, row or JSON value that is to be parsed, which takes many times its size."""
PIECE_CHARACTERS = 1 << 16

COMPRESSIONS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
_SAMPLE_BYTES = 1 << 24
_NAMED_ROWS = 20
_NOT_TEXT: dict[str, tuple[str, Message]] = {
    "^image": (Text("an image"), Text("Run OCR on it first.")),
    "zip|tar|rar|7z|xz|zstd": (Text("an archive"), Text("Unpack it, and name its files or their folder.")),
    "": (Text("binary data"), t"Name its {Option('format')} or its {Option('encoding')}."),
}
"""What to say of a file, by its media type."""


@dataclass(frozen=True)
class Source:
    """A file with its own options for reading, to give in place of a path. It can be read more than once."""

    path: Path
    label: str
    """What to call it in messages."""
    stated_encoding: str | None = None
    is_copy: bool = False
    """A pipe's or an upload's temporary file: the label is then its name, and tells its format."""
    is_pipe: bool = False
    stated_format: str | None = None
    """A name's ending, such as `csv` or `jsonl.gz`, that overrides the file's own."""
    sheet: str | None = None
    """The one sheet to read, if this is a workbook."""
    max_bytes: int | None = None
    """The most that it may unpack to, if it is compressed, Parquet or an Office file."""
    tell: Callable[[str], None] | None = None
    """Is told what was assumed about its header, and which column was taken as the text."""
    bad_rows: dict[tuple[str, int], InputError] | None = field(default=None, compare=False, repr=False)
    """By sheet and line, while `naming_bad_rows` gathers them."""

    @property
    def plain_name(self) -> Path:
        """The file's name without its compression suffix."""
        name = Path(self.label) if self.is_copy else self.path
        return Path(name.stem if name.suffix.lower() in COMPRESSIONS else name.name)

    @property
    def format(self) -> str | None:
        """One of FORMATS' values; None if the name does not say."""
        if not self.stated_format:
            return FORMATS.get(self.plain_name.suffix.lower()[1:])
        ending = self.stated_format.lower().lstrip(".").removesuffix(self.compression or "")
        if ending not in FORMATS:
            raise InputError(
                t"There is no format {self.stated_format!r}. Choose from {', '.join(FORMATS)}; "
                t"add .gz, .bz2, .xz or .zst if it is compressed.",
                param="format",
            )
        return FORMATS[ending]

    @property
    def compression(self) -> str | None:
        names = self.label if self.is_copy else self.path, f"-.{self.stated_format}"
        return next((end for name in names if (end := Path(name).suffix.lower()) in COMPRESSIONS), None)

    def fault(self, line: int | None, reason: Message, **details: Any) -> InputError:
        is_table = self.format in ("workbook", "parquet")
        sheet = t", sheet {self.sheet!r}" if self.sheet and self.format == "workbook" else ""
        place = "" if not line else t", row {line}" if is_table else t", line {line}"
        return InputError(t"{self.label}{sheet}{place}: {Text(reason)}", **details)

    def refuse(self, line: int, reason: Message) -> None:
        """For a bad row. Reading goes on if it is to find the others, and the row must then be left out."""
        if self.bad_rows is None:
            raise self.fault(line, reason)
        error = self.bad_rows.setdefault((self.sheet or "", line), self.fault(line, reason))
        if len(self.bad_rows) > _NAMED_ROWS:
            raise error

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        try:
            with COMPRESSIONS.get(self.compression or "", open)(self.path, "rb") as file:
                if self.compression and self.max_bytes is not None:
                    self.check_size(file.seek(self.max_bytes + 1))  # Unpacks that far, and keeps nothing.
                    file.seek(0)
                yield file
        except (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
            raise self.fault(
                None, t"it cannot be read ({cause(error)}). Check the path and that the file is whole."
            ) from error

    def check_size(self, unpacked: int, limit: int | None = None) -> None:
        for most in (self.max_bytes, limit):
            if most is not None and unpacked > most:
                raise self.fault(None, t"it unpacks to over {most:,} bytes. Split it.")

    def check_text(self, characters: int, limit: int = MAX_TEXT_CHARACTERS) -> None:
        if characters > limit:
            raise self.fault(None, t"it has over {limit:,} characters. Split it.")

    def check_tags(self, tags: int, limit: int) -> None:
        if tags > limit:
            raise self.fault(None, t"it has over {limit:,} tags. Split it, or save it as plain text.")

    def lines(self, limit: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
        """The lines, without their ends."""
        return chain.from_iterable(block.split("\n") for block in self.blocks(limit))

    def opening_lines(self, pieces: int) -> list[str]:
        """The lines in the first pieces, of which the last may be cut short."""
        return "".join(islice(self.pieces(), pieces)).split("\n")

    def blocks(self, limit: int) -> Iterator[str]:
        """Whole lines, many at a time, with newlines between them. `limit` is for one line."""
        held, size, number = list[str](), 0, 1
        for piece in self.pieces():
            head, newline, tail = piece.rpartition("\n")
            if size + (piece.find("\n") if newline else len(piece)) > limit:
                raise self.fault(number, t"the line is over {limit:,} characters long. Split it.")
            if newline:
                block, held, size = "".join([*held, head]), [], 0
                number += piece.count("\n")
                yield block
            held.append(tail)
            size += len(tail)
        if size:
            yield "".join(held)

    def pieces(self) -> Iterator[str]:
        """The text, cut anywhere. Every kind of line end comes as a newline."""
        with self.binary() as file, io.TextIOWrapper(file, self.encoding, "surrogateescape") as text:
            number, piece = 1, ""
            try:
                while piece := text.read(PIECE_CHARACTERS):
                    piece.encode()
                    if "\0" in piece:
                        raise self.fault(
                            number + piece.count("\n", 0, piece.find("\0")),
                            t"this is not text. Name its {Option('format')} or its {Option('encoding')}.",
                        )
                    # Files that were joined have a byte-order mark each.
                    yield piece.removeprefix("\ufeff").replace("\n\ufeff", "\n")
                    number += piece.count("\n")
            except UnicodeError as error:
                # Bad bytes were let through as surrogates, so that the line is known. UTF-16 stops sooner.
                raise self.fault(
                    number + piece.count("\n", 0, error.start)
                    if isinstance(error, UnicodeEncodeError)
                    else None,
                    t"this is not valid {self.encoding}. Save it as UTF-8, or use {Option('encoding')}.",
                ) from None

    @cached_property
    def encoding(self) -> str:
        if self.stated_encoding:
            try:
                "".encode(self.stated_encoding)
            except LookupError, ValueError:
                raise InputError(
                    t"There is no encoding {self.stated_encoding!r}. Try utf-8, gb18030 or cp1252.",
                    param="encoding",
                ) from None
            return self.stated_encoding
        with self.binary() as file:
            return detect_encoding(self, file.read(_SAMPLE_BYTES + 1))


def naming_bad_rows[Item](source: Source, read: Callable[[Source], Iterator[Item]]) -> Iterator[Item]:
    """What `read` gives up to the first bad row. Then an error that names it and the later ones."""
    bad: dict[tuple[str, int], InputError] = {}
    last: list[InputError] = []
    try:
        for item in read(replace(source, bad_rows=bad)):
            if not bad:
                yield item
    except InputError as error:
        last = [] if error in bad.values() else [error]
    errors = [bad[place] for place in sorted(bad)] + last
    if len(errors) == 1:
        raise errors[0]
    if errors:
        count = t"more than {_NAMED_ROWS}" if len(errors) > _NAMED_ROWS else len(errors)
        faults = joined("\n", (each.message for each in errors[:_NAMED_ROWS]))
        raise InputError(t"{source.label} has {count} faults:\n{faults}", **errors[-1].details)


def detect_encoding(source: Source, sample: bytes) -> str:
    if sample.isascii() and b"\0" not in sample:
        return "utf-8"  # For what may come after the sample.
    import chardet

    # With the old Mac and DOS code pages as candidates, a short cp1252 file is often taken for one.
    era = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    found = chardet.detect(
        sample, encoding_era=era, max_bytes=_SAMPLE_BYTES, prefer_superset=True, compat_names=False
    )
    if not found["encoding"]:
        kind = found["mime_type"] or ""
        nature = next(nature for pattern, nature in _NOT_TEXT.items() if re.search(pattern, kind))
        raise source.fault(None, t"it is {nature[0]} ({kind}), and not text. {nature[1]}")
    if not found["encoding"].startswith("utf"):
        # One stray byte rules UTF-8 out, and any other encoding would then garble the whole file.
        text = sample.decode(errors="replace")
        if len(text) - len(text.encode("ascii", "ignore")) > 2 * text.count("\ufffd"):
            raise source.fault(
                text.count("\n", 0, text.find("\ufffd")) + 1,
                t"this is not UTF-8, as the rest is. Correct it, or name the file's {Option('encoding')}.",
            )
    return found["encoding"]


def stamp(file: str) -> tuple[int, ...]:
    """Changes when the file does. As part of a cache's key, it has an edited file read again."""
    try:
        status = os.stat(os.path.expanduser(file))  # noqa: PTH111, PTH116 (this runs for every `segment`)
    except OSError, ValueError:
        return ()  # Reading it will say why.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def open_sources(
    paths: list[Path], encoding: str | None = None, format: str | None = None, sheet: str | None = None
) -> Iterator[list[Source]]:
    """Sources for paths. `-` is standard input; it and any pipe are kept in a temporary file."""
    with tempfile.TemporaryDirectory() as folder:
        sources = []
        for number, path in enumerate({os.path.realpath(path): path for path in paths}.values()):
            label = Text("standard input") if str(path) == "-" else str(path)
            source = Source(path, label, encoding, stated_format=format, sheet=sheet)
            if str(path) == "-" or path.is_fifo():
                copy = Path(folder, f"{number}-{path.name}")
                with (
                    copy.open("wb") as sink,
                    sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe,
                ):
                    shutil.copyfileobj(pipe, sink)
                source = replace(source, path=copy, is_copy=True, is_pipe=True)
            sources.append(source)
        if sheet and sources and all(source.format != "workbook" for source in sources):
            raise sources[0].fault(None, t"only a workbook has sheets. Leave out {Option('sheet')}.")
        yield sources
