"""A store in Milvus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError
from textkin.indexer.backend import Identity
from textkin.indexer.milvus.catalogue import Catalogue
from textkin.indexer.milvus.connection import Connection
from textkin.indexer.milvus.shelf import Shelf
from textkin.runtime.cache import cache_folder, digest


class Server:
    def __init__(self, location: str, token: str | None) -> None:
        """Connects on first use, so that a service can outlive Milvus's absence."""
        self._connection = Connection(location, token)
        self._catalogue = Catalogue(self._connection)
        self.location, self.scratch = location, cache_folder() / "stores" / digest(location)

    def shelf(self, name: str) -> Shelf:
        return Shelf(partial(self._catalogue.find, name))

    def names(self) -> list[str]:
        return self._catalogue.names()

    def create(self, name: str, identity: Identity, state: bytes | None) -> None:
        with self._catalogue.drafting(name, identity) as entry:
            if state:
                entry.freeze(state)

    @contextmanager
    def drafting(self, name: str, identity: Identity) -> Iterator[Shelf]:
        with self._catalogue.drafting(name, identity) as entry:
            yield (draft := Shelf(lambda: entry))
            draft.optimize()

    def drop(self, name: str) -> None:
        self._catalogue.drop(name)

    def reencode(self, name: str, encoder: Encoder, advance: Callable[[int], None]) -> None:
        raise InputError(
            "Milvus cannot hold writers back while a collection changes encoder, so writes could be lost. "
            "Index into a new collection; or export this one, and re-encode it in a folder."
        )

    def copy_mode(self) -> int:
        return 0o700

    def back_up(self, folder: Path) -> None:
        raise InputError("This backs up only a store in a folder. Export each collection instead.")

    def close(self) -> None:
        self._connection.close()
