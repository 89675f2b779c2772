"""Notes about a collection, kept as the records of a hidden one, so that every back end can hold them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from textkin.errors import ConflictError, NotFoundError
from textkin.indexer.backend import Backend, Identity, Transaction
from textkin.indexer.records import Row

_NO_VECTOR = np.ones(1, "<f4").tobytes()


@dataclass(frozen=True)
class Hidden:
    backend: Backend
    name: str
    """It begins with a dot, as no user's name can."""

    def rows(self) -> list[Row]:
        with suppress(NotFoundError), self.backend.reading(self.name) as transaction:
            return [row for block in transaction.blocks() for row in block]
        return []

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with suppress(ConflictError):  # It is there already.
            self.backend.create(self.name, Identity(None, None, 1), None)
        with self.backend.writing(self.name) as transaction:
            yield transaction

    def drop(self) -> None:
        with suppress(NotFoundError):
            self.backend.drop(self.name)


def note(id_: str, text: str, metadata: bytes) -> Row:
    return Row(id_, text, metadata.decode(), vectors=_NO_VECTOR)
