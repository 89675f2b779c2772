"""One operation on a collection. Its changes are gathered, and then written a record at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from textkin.indexer.backend import RecordSource
from textkin.indexer.milvus import schema
from textkin.indexer.milvus.catalogue import Entry
from textkin.indexer.milvus.client import BLOCK, Entity, in_blocks
from textkin.indexer.milvus.keywords import keyword_fields
from textkin.indexer.milvus.schema import HEADS, Version, id_of, key_of
from textkin.indexer.records import Row


class MilvusTransaction:
    def __init__(self, entry: Entry) -> None:
        self._entry, self._records, self.meta = entry, entry.records, entry.meta()
        self._versions: dict[str, Version] = {}
        """As first seen, so that what another writer has replaced since is not deleted."""
        self._sources: dict[str, list[RecordSource]] = {}
        self._sources_changed: set[str] = set()
        self._written: dict[str, Row | None] = {}

    def count(self) -> int:
        return self._records.count()

    def get(self, ids: Sequence[str], *, vectors: bool = False) -> dict[str, Row]:
        found = self._records.read(list(map(key_of, ids)))
        for row, version, sources in found:
            self._versions.setdefault(row.id, version)
            self._sources.setdefault(row.id, sources)
        return {each.row.id: each.row for each in found}

    def page(self, after: str, limit: int) -> list[Row]:
        keys, rows = (
            chain.from_iterable(self._records.key_pages(f'key > "{key_of(after)}"', limit)),
            list[Row](),
        )
        while wanted := list(islice(keys, limit - len(rows))):
            rows += [each.row for each in self._records.read(wanted)]
        return rows

    def blocks(self, *, oldest_first: bool = False) -> Iterator[list[Row]]:
        if oldest_first:
            every = sorted(
                chain.from_iterable(self._records.read_all()), key=lambda each: each.version.version
            )
            return in_blocks(each.row for each in every)
        return ([each.row for each in self._records.read(keys)] for keys in self._records.key_pages())

    def sample(self, n: int) -> Iterator[Row]:
        blocks = in_blocks(self._records.sample(n, self.count()))
        return (each.row for keys in blocks for each in self._records.read(keys))

    def write(self, rows: Sequence[Row] = (), deleting: Sequence[str] = ()) -> None:
        changes = dict.fromkeys(deleting) | {row.id: row for row in rows}
        self._written |= changes
        self._sources |= {id_: [] for id_ in changes}

    def state(self) -> bytes | None:
        return self._entry.state() if self.meta.fitted else None

    def freeze(self, state: bytes | None) -> bool:
        return self._entry.freeze(state) if state else True

    def sources(self, ids: Sequence[str]) -> list[RecordSource]:
        unknown = [key_of(id_) for id_ in ids if id_ not in self._sources]
        self._note(self._records.fetch(unknown, "version", "size", "claims").values())
        return [source for id_ in ids for source in self._sources.get(id_, ())]

    def sources_after(self, last: RecordSource, limit: int) -> list[RecordSource]:
        """All of a record's sources come together, so there may be more than `limit`."""
        among = f'{HEADS} and key > "{key_of(last.id)}" and claims != "[]"'
        self._note(
            heads := next(self._records.scan(among, "version", "size", "claims", size=min(limit, BLOCK)), [])
        )
        return self.sources([id_of(head["key"]) for head in heads])

    def change_sources(self, adding: Sequence[RecordSource], removing: Sequence[RecordSource]) -> None:
        for changed in (*removing, *adding):
            self._sources[changed.id] = [
                each for each in self._sources[changed.id] if each.origin != changed.origin
            ]
            self._sources_changed.add(changed.id)
        for added in adding:
            self._sources[added.id].append(added)

    def commit(self) -> None:
        # Sources live in the head, so that they change with their record. To change them is to rewrite it.
        stored = self._records.read([key_of(id_) for id_ in self._sources_changed - self._written.keys()])
        rows = [row for row in self._written.values() if row]
        rows += [each.row for each in stored if each.version == self._versions.get(each.row.id)]
        if rows:
            keywords = keyword_fields(rows, self._entry.stats())
            entities = [
                schema.entities_of(row, self._sources[row.id], version, self.meta.dim, fields)
                for row, fields, version in zip(rows, keywords, schema.new_versions(), strict=False)
            ]
            self._records.write(
                entities, [self._versions[row.id] for row in rows if row.id in self._versions]
            )
        self._records.delete([self._versions[id_] for id_, row in self._written.items() if row is None])

    def _note(self, heads: Iterable[Entity]) -> None:
        for head in heads:
            self._versions.setdefault(id_ := id_of(head["key"]), Version.of(head))
            self._sources.setdefault(id_, schema.sources_of(head))
