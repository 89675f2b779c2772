"""Writing a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from textkin.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file. Choose another place to write.")
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror}). Free some space, or choose another place."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
