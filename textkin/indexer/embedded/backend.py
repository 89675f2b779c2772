"""A store in a local folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from textkin.atomic import copy_mode
from textkin.errors import ConflictError, NotFoundError
from textkin.indexer.backend import Identity, Opened, Reencoder, taken
from textkin.indexer.embedded.checksums import DamagedError
from textkin.indexer.embedded.compaction import Background
from textkin.indexer.embedded.database import FILE, Database, file_lock
from textkin.indexer.embedded.index import Index, sweep
from textkin.indexer.embedded.search import FolderSearcher
from textkin.indexer.embedded.transaction import FolderMeta, FolderTransaction, collection_names
from textkin.indexer.search.filters import Condition, Filter
from textkin.indexer.writing import put
from textkin.messages import Text

_BATCH = 4096
_DRAFT = ".draft"
"""No user's collection can have this name."""


class FolderBackend:
    is_local = True

    def __init__(self, path: Path, *, create: bool) -> None:
        if not create and not (path / FILE).is_file():
            raise NotFoundError(
                t"There is no store in {path}. Run `textkin index` first, or name another store."
            )
        self.location, self.scratch, self._database = str(path), path, Database(path)
        self._background, self._indexes = Background(), dict[str, Index]()

    def names(self) -> list[str]:
        with self._database.reading() as connection:
            return collection_names(connection)

    def create(self, name: str, identity: Identity, state: bytes | None) -> None:
        with self._database.writing() as connection:
            created = FolderTransaction.create(connection, name, identity)
            if state:
                created.freeze(state)

    @contextmanager
    def drafting(self, name: str, identity: Identity) -> Iterator[Callable[[], Opened]]:
        if name in self.names():
            raise taken(name)
        with self._draft(identity, None):
            yield partial(self.writing, _DRAFT)
            self.optimize(_DRAFT)
            with self.writing(_DRAFT) as draft:
                draft.rename(name)

    def drop(self, name: str) -> None:
        with self._database.writing() as connection:
            FolderTransaction(connection, name).drop()
        self._indexes.pop(name, None)
        sweep(self._database)

    @contextmanager
    def reading(self, name: str) -> Iterator[FolderTransaction]:
        with self._database.reading() as connection:
            yield FolderTransaction(connection, name)

    @contextmanager
    def writing(self, name: str) -> Iterator[FolderTransaction]:
        with self._database.writing() as connection:
            yield (transaction := FolderTransaction(connection, name))
        index = self._index(transaction.meta)
        index.committed(transaction)
        if name != _DRAFT:  # A draft's indexes are saved once, at the end.
            self._background.request(index.save, urgent=False)

    def searching[Result](
        self, name: str, work: Callable[[FolderSearcher], Result], *, write: bool = False
    ) -> Result:
        while True:
            with self.writing(name) if write else self.reading(name) as transaction:
                index = self._index(transaction.meta)
                try:
                    if snapshot := index.snapshot(transaction):
                        return work(FolderSearcher(transaction, snapshot, index.want_ann))
                except DamagedError as damage:
                    index.discard(damage)

    def delete(self, name: str, ids: list[str] | None, where: Filter | None) -> int:
        def remove(transaction: FolderTransaction, passing: list[int] | None) -> int:
            found = [
                set(each)
                for each in (passing, None if ids is None else transaction.keys(ids))
                if each is not None
            ]
            transaction.delete(keys := sorted(set.intersection(*found)))
            return len(keys)

        if where:
            return self.searching(
                name, lambda each: remove(each.transaction, each.passing(where)), write=True
            )
        with self.writing(name) as transaction:
            return remove(transaction, None)

    def has_field(self, name: str, field: str) -> bool:
        def look(searcher: FolderSearcher) -> bool:
            present = searcher.snapshot.memo("present fields", set[str])
            if field not in present and searcher.passing(Condition(field, "$exists")):
                present.add(field)
            return field in present

        return self.searching(name, look)

    def reencode(self, name: str, identity: Identity, state: bytes | None, encode: Reencoder) -> None:
        with self._draft(identity, state):
            start, number = 0, None
            while True:
                with self.reading(name) as old:
                    (rows, start), number = old.since(start, _BATCH), number or old.meta.number
                if rows:
                    encoded, state = encode(rows)
                    with self.writing(_DRAFT) as new:
                        put(new, encoded, force=True)
                if len(rows) < _BATCH // 16:
                    break
            self.optimize(_DRAFT)
            # Writers wait only while the last few changes are carried over.
            with self._database.writing() as connection:
                old, new = FolderTransaction(connection, name), FolderTransaction(connection, _DRAFT)
                if old.meta.number != number:
                    raise ConflictError(
                        t"The collection {name!r} was replaced meanwhile. Re-encode it again."
                    )
                while (changes := old.since(start, _BATCH))[0]:
                    (encoded, state), start = encode(changes[0]), changes[1]
                    put(new, encoded, force=True)
                if start:
                    new.freeze(state)
                new.succeed(old)
        sweep(self._database)

    def check(self, name: str) -> list[str]:
        with self.reading(name) as transaction:
            faults, count, meta = list[str](), 0, transaction.meta
            for rows in transaction.blocks():
                count += len(transaction.keys([row.id for row in rows]))
                faults += [
                    Text(t"The vectors of record {row.id!r} are damaged. Delete it and add it again.")
                    for row in rows
                    if len(row.vectors) != 4 * meta.dim * len(row.all_spans())
                    or not np.isfinite(row.matrix(meta.dim)).all()
                ]
        if count != meta.records:
            faults.append(Text(t"{count:,} records can be found, of {meta.records:,}. Restore a backup."))
        if not faults:
            self.searching(name, FolderSearcher.verify)
            self.optimize(name)
        return faults

    def optimize(self, name: str) -> None:
        with self.reading(name) as transaction:
            index = self._index(transaction.meta)
        index.save()

    def copy_mode(self) -> int:
        return copy_mode(self.scratch / FILE)

    def back_up(self, folder: Path) -> None:
        self._database.back_up(folder)

    def finish(self) -> None:
        self._background.finish()

    def close(self) -> None:
        self.finish()
        self._database.close()

    def _index(self, meta: FolderMeta) -> Index:
        known = self._indexes.get(meta.name)
        if known and known.number == meta.number:
            return known
        index = Index(self._database, meta, self._background)
        if not known or known.number < meta.number:  # Otherwise this reader began before a re-encoding.
            self._indexes[meta.name] = index
        return index

    @contextmanager
    def _draft(self, identity: Identity, state: bytes | None) -> Iterator[None]:
        with file_lock(self.scratch / "draft.lock"):
            with suppress(NotFoundError):  # A killed process may have left one.
                self.drop(_DRAFT)
            self.create(_DRAFT, identity, state)
            try:
                yield
            finally:
                with suppress(NotFoundError):
                    self.drop(_DRAFT)
