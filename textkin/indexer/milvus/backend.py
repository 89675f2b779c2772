"""A store in Milvus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from textkin.errors import InputError
from textkin.indexer.backend import Identity, Opened, Reencoder, Searcher
from textkin.indexer.milvus.catalogue import Catalogue, Entry
from textkin.indexer.milvus.client import Client, in_blocks
from textkin.indexer.milvus.filters import expression
from textkin.indexer.milvus.records import DamagedRecordError
from textkin.indexer.milvus.schema import HEADS, Version, key_of
from textkin.indexer.milvus.search import MilvusSearcher
from textkin.indexer.milvus.transaction import MilvusTransaction
from textkin.indexer.search.columns import passing
from textkin.indexer.search.filters import Condition, Filter
from textkin.runtime.cache import cache_folder, digest


class MilvusBackend(Catalogue):
    is_local = False

    def __init__(self, location: str, token: str | None) -> None:
        """Connects on first use, so that a service can outlive Milvus's absence."""
        super().__init__(Client(location, token))
        self.location, self.scratch = location, cache_folder() / "stores" / digest(location)

    def create(self, name: str, identity: Identity, state: bytes | None) -> None:
        with self.building(name, identity) as entry:
            if state:
                entry.freeze(state)

    @contextmanager
    def drafting(self, name: str, identity: Identity) -> Iterator[Callable[[], Opened]]:
        with self.building(name, identity) as entry:
            yield partial(_writing, entry)
            self._client.call("flush", entry.records.collection)

    def reading(self, name: str) -> Opened:
        return nullcontext(MilvusTransaction(self.find(name)))

    def writing(self, name: str) -> Opened:
        return _writing(self.find(name))

    def searching[Result](self, name: str, work: Callable[[Searcher], Result]) -> Result:
        return work(MilvusSearcher(self.find(name)))

    def delete(self, name: str, ids: list[str] | None, where: Filter | None) -> int:
        records, count = self.find(name).records, 0
        for keys in (
            records.key_pages(expression(where, HEADS)) if ids is None else in_blocks(map(key_of, set(ids)))
        ):
            if where is None:  # Heads are enough, so that even a damaged record can go.
                versions = list(map(Version.of, records.fetch(keys, "version", "size").values()))
            else:
                found = records.read(keys)
                matches = passing(where, [each.row.metadata for each in found])
                versions = [each.version for each, passes in zip(found, matches, strict=True) if passes]
            records.delete(versions)
            count += len(versions)
        return count

    def has_field(self, name: str, field: str) -> bool:
        records, test = self.find(name).records, Condition(field, "$exists")
        pages = map(records.read, records.key_pages(expression(test, HEADS), 8))
        return any(passing(test, [each.row.metadata for each in page]).any() for page in pages)

    def reencode(self, name: str, identity: Identity, state: bytes | None, encode: Reencoder) -> None:
        raise InputError(
            "Milvus cannot hold writers back while a collection changes encoder, so writes could be lost. "
            "Index into a new collection; or export this one, and re-encode it in a folder."
        )

    def check(self, name: str) -> list[str]:
        records = self.find(name).records

        def faults_in(keys: list[str]) -> list[str]:
            try:
                records.read(keys)
            except DamagedRecordError as error:
                half = len(keys) // 2
                return faults_in(keys[:half]) + faults_in(keys[half:]) if half else [error.message]
            return []

        if not (faults := [fault for keys in records.key_pages() for fault in faults_in(keys)]):
            records.sweep()
        return faults

    def optimize(self, name: str) -> None:
        """Seals what was written, so that Milvus indexes it."""
        self._client.call("flush", self.find(name).records.collection)

    def copy_mode(self) -> int:
        return 0o700

    def back_up(self, folder: Path) -> None:
        raise InputError("This backs up only a store in a folder. Export each collection instead.")

    def finish(self) -> None:
        """Milvus does its own background work."""

    def close(self) -> None:
        self._client.close()


@contextmanager
def _writing(entry: Entry) -> Iterator[MilvusTransaction]:
    yield (transaction := MilvusTransaction(entry))
    transaction.commit()
