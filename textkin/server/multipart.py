"""The files in a multipart body, written out one at a time."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.sansio.multipart import Data, Epilogue, Field, File, MultipartDecoder, NeedData

from textkin.errors import InputError

MAX_PATHS = 100_000
_BLOCK = 1 << 16


def unpack(body: Path, boundary: str, create: Callable[[str], IO[bytes]]) -> None:
    """Werkzeug's own parser would keep every file open."""
    decoder = MultipartDecoder(boundary.encode(), 4 * _BLOCK, max_parts=MAX_PATHS)
    with body.open("rb") as saved, ExitStack() as opened:
        while not isinstance(event := _next(decoder, saved), Epilogue):
            if isinstance(event, Field):
                raise InputError("A part of the form has no file name. Send only files.")
            if isinstance(event, File):
                opened.close()
                file = opened.enter_context(create(event.filename))
            elif isinstance(event, Data):
                file.write(event.data)


def _next(decoder: MultipartDecoder, saved: IO[bytes]) -> object:
    try:
        while isinstance(event := decoder.next_event(), NeedData):
            decoder.receive_data(saved.read(_BLOCK) or None)
    except ValueError, RequestEntityTooLarge:
        raise InputError(
            t"The form is damaged, or has over {MAX_PATHS:,} files. Send it again, in parts."
        ) from None
    return event
