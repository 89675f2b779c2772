"""Every error that textkin raises on purpose. A message names the cause and the remedy."""

import importlib
from types import ModuleType


class TextkinError(Exception):
    """The base of textkin's errors. `param` names the argument at fault, where one is."""

    def __init__(self, message: str, *, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


class InputError(TextkinError, ValueError):
    """A text, record, file, filter or option cannot be used as given."""


class NotFoundError(TextkinError, LookupError):
    """No collection or record has that name."""


class ConflictError(TextkinError):
    """The request contradicts what is stored: a name is taken, or the encoder differs."""


class ModelError(TextkinError):
    """A model cannot be fetched, read or run."""


class StorageError(TextkinError):
    """The store or the cache cannot be read or written."""


class MissingExtraError(TextkinError, ImportError):
    """The job needs a library from an optional extra."""


def install_command(extra: str) -> str:
    return (
        f'pip install ".[{extra}]" in a textkin checkout, '
        f'or pip install "textkin[{extra}] @ URL" with the URL of its wheel or repository'
    )


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the [{extra}] extra ({error}). Run {install_command(extra)}."
        ) from error
