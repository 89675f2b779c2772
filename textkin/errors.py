"""Every error that textkin raises on purpose. A message names the cause and the remedy."""

import errno
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from textkin.messages import Message, Option, Text

__all__ = [
    "ConflictError",
    "InputError",
    "Message",
    "MissingExtraError",
    "ModelError",
    "NotFoundError",
    "Option",
    "StorageError",
    "TextkinError",
    "cause",
    "install_command",
    "require",
]

_SYSTEM_ERRORS: dict[int | None, Message] = {
    errno.EACCES: t"Permission denied",
    errno.EISDIR: t"Is a directory",
    errno.ENOENT: t"No such file or directory",
    errno.ENOSPC: t"No space left on device",
    errno.ENOTDIR: t"Not a directory",
    errno.EROFS: t"Read-only file system",
}


class TextkinError(Exception):
    """The base of textkin's errors. `param` names the argument at fault, and `details` holds other facts."""

    code = "invalid_input"

    def __init__(self, message: Message, *, param: str | None = None, **details: Any) -> None:
        super().__init__(Text(message))
        self.param, self.details = param, details

    @property
    def message(self) -> Text:
        return Text(self.args[0])

    def change_options(self, change: Callable[[Option], str | Option]) -> None:
        self.args = (self.message.with_options(change),)


class InputError(TextkinError, ValueError):
    """A text, record, file, filter or option cannot be used as given."""


class NotFoundError(TextkinError, LookupError):
    """No collection or record has that name."""

    code = "not_found"


class ConflictError(TextkinError):
    """The request contradicts what is stored: a name is taken, or the encoder differs."""

    code = "conflict"


class ModelError(TextkinError):
    """A model cannot be fetched, read or run."""

    code = "model_unavailable"


class StorageError(TextkinError):
    """The store or the cache cannot be read or written."""

    code = "storage_unavailable"


class MissingExtraError(TextkinError, ImportError):
    """The job needs a library from an optional extra."""

    code = "missing_extra"


def install_command(extra: str) -> Text:
    return Text(
        t'pip install ".[{extra}]" in a textkin checkout, '
        t'or pip install "textkin[{extra}] @ URL" with the URL of its wheel or repository'
    )


def cause(error: BaseException) -> object:
    """For quoting in a message: the system's words without the path, translatable if they are common ones."""
    known = _SYSTEM_ERRORS.get(getattr(error, "errno", None))
    return known or getattr(error, "strerror", None) or error


def require(module: str, *, extra: str, purpose: Message) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            t"{Text(purpose)} needs the [{extra}] extra ({error}). Run {install_command(extra)}."
        ) from error
