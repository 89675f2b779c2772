"""Every error that textkin raises on purpose. A message names the cause and the remedy."""

import importlib
from collections.abc import Callable, Iterator
from string.templatelib import Template, convert
from types import ModuleType
from typing import Any, NamedTuple


class Option(NamedTuple):
    """An option that a message names, perhaps with a value. Each interface spells it in its own way."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        name = f"{self.name}s" if self.name.endswith("text_field") else self.name
        return name if self.value is None else f"{name}={self.value!r}"


type Message = str | Template
"""A template string keeps the options in it, and those of the errors and messages that it quotes."""


class TextkinError(Exception):
    """The base of textkin's errors. `param` names the argument at fault, and `details` holds other facts."""

    code = "invalid_input"

    def __init__(self, message: Message, *, param: str | None = None, **details: Any) -> None:
        self.parts, self.param, self.details = list(_parts(message)), param, details
        super().__init__(self.spelt(str))

    def spelt(self, spell: Callable[[Option], str]) -> str:
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)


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


def _parts(message: Message) -> Iterator[str | Option]:
    for piece in [message] if isinstance(message, str) else message:
        if isinstance(piece, str):
            yield piece
        elif isinstance(value := piece.value, TextkinError | Template):
            yield from value.parts if isinstance(value, TextkinError) else _parts(value)
        else:
            yield (
                value
                if isinstance(value, Option)
                else format(convert(value, piece.conversion), piece.format_spec)
            )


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
            t"{purpose} needs the [{extra}] extra ({error}). Run {install_command(extra)}."
        ) from error
