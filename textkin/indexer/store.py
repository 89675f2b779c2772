"""A store: a folder of named collections."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import DEFAULT
from textkin.errors import ConflictError, InputError, NotFoundError
from textkin.files.records import Fields
from textkin.indexer import loading, transfer
from textkin.indexer.binding import Encoders, fingerprint, packed_state, portable, stored_width
from textkin.indexer.collection import Collection, Info
from textkin.indexer.database import FILE, Database
from textkin.indexer.index import FOLDER
from textkin.indexer.ingest import Feed
from textkin.indexer.records import MAX_DIM
from textkin.indexer.upkeep import sweep

DEFAULT_FOLDER = "textkin-data"

_NAME = re.compile(r"\w[\w.-]{0,127}")


class Store:
    """Threads may share one, and processes on one machine may open the same folder."""

    def __init__(self, path: str | os.PathLike[str] | None = None, *, create: bool = True) -> None:
        """`path` defaults to TEXTKIN_STORE, then ./textkin-data."""
        self.path = Path(path or os.environ.get("TEXTKIN_STORE") or DEFAULT_FOLDER).expanduser().absolute()
        if not create and not (self.path / FILE).is_file():
            raise NotFoundError(
                f"There is no store in {self.path}. Run `textkin index` first, or name another with --store."
            )
        self.encoders = Encoders()
        self._database = Database(self.path)
        self._collections: dict[str, Collection] = {}

    def create(
        self, name: str, encoder: str | Encoder | None = DEFAULT, dim: int | None = None
    ) -> Collection:
        """A new collection. With `encoder=None` it holds your own vectors, of `dim` numbers each."""
        check_name(name)
        model = None if encoder is None else self.encoders.get(encoder, fresh=True)
        if model and dim not in (None, model.dim):
            raise InputError(
                f"{model.spec} gives {model.dim} dimensions, not {dim}. Leave out dim, or pass encoder=None.",
                param="dim",
            )
        if not model and (type(dim) is not int or not 1 <= dim <= MAX_DIM):
            raise InputError(
                f"A collection without an encoder needs dim, a whole number from 1 to {MAX_DIM:,}.",
                param="dim",
            )
        with self._database.writing() as transaction:
            if model:
                table = transaction.create(
                    name, portable(model.spec), fingerprint(model), stored_width(model)
                )
                if state := packed_state(model):
                    table.freeze(state)
            else:
                transaction.create(name, None, None, dim or 0)
        return self.open(name, model)

    def open(self, name: str, encoder: str | Encoder | None = None) -> Collection:
        """An existing collection. `encoder` says how to run its own encoder, and any other is refused."""
        check_name(name)
        chosen = None if encoder is None else self.encoders.get(encoder, fresh=True)
        with self._database.reading() as transaction:
            table = transaction.table(name)
            if chosen:
                self.encoders.choose(table, chosen)
        return self._collections.setdefault(name, Collection(self._database, self.encoders, name))

    def index_files(
        self,
        name: str,
        paths: loading.Input | Sequence[loading.Input],
        encoder: str | Encoder | None = None,
        *,
        text_fields: Sequence[str] = (),
        id_field: str | None = None,
        encoding: str | None = None,
        format: str | None = None,
        sheet: str | None = None,
        sync: bool = False,
        progress: loading.Progress = lambda done, total: None,
        home: str | os.PathLike[str] | None = None,
    ) -> loading.Indexed:
        """Add the records of files and folders to a collection, creating it if need be.

        `sync` also removes the records that these same paths gave before and no longer hold. Ids name
        files by their paths from `home`, by default the folder that holds the store. An upload is a
        `Source(temporary_file, client_name, is_copy=True)`, which carries its own encoding and format.
        """
        check_name(name)
        fields = Fields([text_fields] if isinstance(text_fields, str) else text_fields, id_field)

        def target() -> Collection:
            if name not in self:
                with suppress(ConflictError):  # Another writer created it meanwhile.
                    return self.create(name, encoder or DEFAULT)
            return self.open(name, encoder)

        with loading.opened(paths, encoding, format, sheet) as sources:
            feed = Feed(sources, fields, Path(home or self.path.resolve().parent))
            return loading.load(self._database, name, target, feed, sync, progress)

    def drop(self, name: str) -> None:
        """Delete a collection and all of its records."""
        collection = self.open(name)
        with self._database.writing() as transaction:
            table = transaction.table(name)
            table.drop()
        collection.release()
        self.encoders.forget(table)
        self._sweep()

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copy the whole store, while it is in use, to a folder that then opens as a store."""
        self._database.back_up(Path(folder))

    def export_collection(self, name: str, path: str | os.PathLike[str]) -> int:
        """Write a collection, vectors and all, as JSON Lines; returns how many records."""
        return transfer.export_collection(self._database, self.open(name).name, Path(path))

    def import_collection(self, name: str, path: str | os.PathLike[str]) -> Collection:
        """A new collection from an export, without encoding anything."""
        check_name(name)
        transfer.import_collection(self._database, self.encoders, name, Path(path))
        return self.open(name)

    def reencode(
        self, name: str, encoder: str | Encoder, advance: Callable[[int], None] = lambda count: None
    ) -> Collection:
        """Change a collection's encoder. The old one serves, and takes writes, until the new is ready."""
        model = self.encoders.get(encoder, fresh=True)
        transfer.reencode_collection(self._database, self.encoders, self.open(name).name, model, advance)
        self._sweep()
        return self.open(name, model)

    def _sweep(self) -> None:
        with self._database.upkeep_turn:
            sweep(self._database, self.path / FOLDER)

    def collections(self) -> list[Info]:
        with self._database.reading() as transaction:
            return [Info.of(head) for head in transaction.heads()]

    def close(self) -> None:
        """Waits for indexes that are being saved. Every write was durable already."""
        for collection in list(self._collections.values()):
            collection.finish()
        self._database.close()

    def __getitem__(self, name: str) -> Collection:
        return self.open(name)

    def __contains__(self, name: object) -> bool:
        return any(info.name == name for info in self.collections())

    def __iter__(self) -> Iterator[str]:
        return (info.name for info in self.collections())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def check_name(name: str) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a collection. Use up to 128 letters, digits, Chinese characters, _ . "
            "and -, not starting with . or -.",
            param="name",
        )
