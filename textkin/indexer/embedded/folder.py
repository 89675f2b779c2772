"""A store in a local folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from textkin.atomic import copy_mode
from textkin.embeddings.encoder import Encoder
from textkin.errors import ConflictError, InputError, NotFoundError
from textkin.indexer import writing
from textkin.indexer.backend import Identity, NewRow, Row
from textkin.indexer.binding import Encoders, identity_of, packed_state
from textkin.indexer.embedded.database import FILE, Database
from textkin.indexer.embedded.index import FOLDER
from textkin.indexer.embedded.shelf import Shelf
from textkin.indexer.embedded.upkeep import sweep
from textkin.indexer.records import Checked

_BATCH = 4096
_DRAFT = ".draft"
"""No user's collection can have this name."""


class Folder:
    def __init__(self, path: Path, encoders: Encoders, *, create: bool) -> None:
        if not create and not (path / FILE).is_file():
            raise NotFoundError(
                f"There is no store in {path}. Run `textkin index` first, or name another with --store."
            )
        self.location, self.scratch = str(path), path
        self._database, self._encoders = Database(path), encoders
        self._shelves: dict[str, Shelf] = {}

    def shelf(self, name: str) -> Shelf:
        if name not in self._shelves:
            shelf = Shelf(self._database, self._encoders, name)
            with shelf.reading():  # Names that are merely asked for take no memory.
                self._shelves.setdefault(name, shelf)
        return self._shelves[name]

    def names(self) -> list[str]:
        with self._database.reading() as transaction:
            return transaction.names()

    def create(self, name: str, identity: Identity, state: bytes | None) -> None:
        with self._database.writing() as transaction:
            table = transaction.create(name, *identity)
            if state:
                table.freeze(state)

    @contextmanager
    def drafting(self, name: str, identity: Identity) -> Iterator[Shelf]:
        with self._draft(identity) as draft:
            yield draft
            draft.optimize()
            with draft.writing() as table:
                table.rename(name)

    def drop(self, name: str) -> None:
        shelf = self.shelf(name)
        with self._database.writing() as transaction:
            transaction.table(name).drop()
        shelf.release()
        self._sweep()

    def reencode(self, name: str, encoder: Encoder, advance: Callable[[int], None]) -> None:
        database = self._database
        with database.reading() as transaction:
            number = transaction.table(name).head.number
        with self._draft(identity_of(encoder)) as draft:
            fitted, start = bool(encoder.state()), 0

            def encode(rows: list[Row]) -> list[NewRow]:
                nonlocal encoder, fitted, start
                if blank := next((row for row in rows if not row.text), None):
                    raise InputError(
                        f"The record {blank.id!r} has no text to encode. Give it some, or delete it."
                    )
                records = [Checked(row.id, row.text, row.metadata) for row in rows]
                made, encoder = writing.encoded_rows(records, encoder, {}, fit=not fitted)
                fitted, start = True, rows[-1].key + 1
                advance(len(rows))
                return made

            while True:
                with database.reading() as transaction:
                    rows = next(transaction.table(name).rows(start, _BATCH), [])
                if rows:
                    made = encode(rows)
                    with database.writing() as transaction:
                        writing.put(transaction.table(_DRAFT), made, text_decides_vectors=False)
                if len(rows) < _BATCH // 16:
                    break
            draft.optimize()
            # Writers wait only while the last few changes are carried over.
            with database.writing() as transaction:
                old, new = transaction.table(name), transaction.table(_DRAFT)
                if old.head.number != number:
                    raise ConflictError(
                        f"The collection {name!r} was replaced meanwhile. Re-encode it again."
                    )
                for rows in old.rows(start, _BATCH):
                    writing.put(new, encode(rows), text_decides_vectors=False)
                new.write(deleting=new.keys_missing_from(old))
                new.copy_claims(old)
                if fitted:
                    new.freeze(packed_state(encoder))
                old.drop()
                new.rename(name)
        self._sweep()

    def copy_mode(self) -> int:
        return copy_mode(self.scratch / FILE)

    def back_up(self, folder: Path) -> None:
        self._database.back_up(folder)

    def close(self) -> None:
        for shelf in list(self._shelves.values()):
            shelf.finish()
        self._database.close()

    @contextmanager
    def _draft(self, identity: Identity) -> Iterator[Shelf]:
        def discard() -> None:
            with self._database.writing() as transaction:
                transaction.discard(_DRAFT)

        with self._database.file_lock("draft.lock"):
            discard()  # A killed process may have left one.
            self.create(_DRAFT, identity, None)
            try:
                yield Shelf(self._database, self._encoders, _DRAFT, is_draft=True)
            finally:
                discard()

    def _sweep(self) -> None:
        with self._database.upkeep_turn:
            sweep(self._database, self.scratch / FOLDER)
