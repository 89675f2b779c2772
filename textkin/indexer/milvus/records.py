"""Whole records, in and out of one Milvus collection, in messages of a size that it takes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from textkin.errors import InputError, Option, StorageError
from textkin.indexer.milvus import schema
from textkin.indexer.milvus.client import BLOCK, Client, Entity, in_blocks, listed
from textkin.indexer.milvus.schema import HEADS, LOTS, MAX_STRING_BYTES, METRICS, PARTS, Stored, Version

MAX_SCANNED = 200_000

_MESSAGE_BYTES = 24_000_000
"""Milvus takes 64 MB."""
_PAGE = 2048
_ABANDONED_SECONDS = 3600


class DamagedRecordError(StorageError):
    pass


class Records:
    def __init__(self, client: Client, collection: str, dim: int) -> None:
        self.client, self.collection, self.dim = client, collection, dim

    def count(self, expression: str = HEADS) -> int:
        return int(self._query(expression, "count(*)")[0]["count(*)"])

    def is_empty(self) -> bool:
        return not self._query(HEADS, "key", limit=1)

    def scan(self, expression: str, *fields: str, size: int = _PAGE) -> Iterator[list[Entity]]:
        return self.client.scan(self.collection, expression, ["key", *fields], size)

    def key_pages(self, expression: str = HEADS, size: int = BLOCK) -> Iterator[list[str]]:
        return ([entity["key"] for entity in page] for page in self.scan(expression, size=min(size, _PAGE)))

    def read_all(self, expression: str = HEADS) -> Iterator[list[Stored]]:
        """For work that reads every record out of Milvus, and so has a limit."""
        if (count := self.count(expression)) > MAX_SCANNED:
            raise InputError(
                t"This would read {count:,} records out of Milvus, and the limit is {MAX_SCANNED:,}. "
                t"Narrow the filter, or leave out {Option('exact')}, {Option('all_terms')} "
                t"or the collection as a corpus."
            )
        return map(self.read, self.key_pages(expression))

    def fetch(self, keys: Sequence[str], *fields: str) -> dict[str, Entity]:
        return {
            entity["key"]: entity
            for block in in_blocks(keys, _MESSAGE_BYTES // (MAX_STRING_BYTES + 4 * self.dim))
            for entity in self._query(f"key in {listed(block)}", "key", *fields)
        }

    def read(self, keys: Sequence[str]) -> list[Stored]:
        """Each record whole, in one version; those that are not there are left out."""
        whole: dict[str, Stored] = {}
        wanted, incomplete = list(dict.fromkeys(keys)), set[Version]()
        while wanted:
            heads = self.fetch(wanted, "version", "size", "claims", "body", "vector")
            versions = list(map(Version.of, heads.values()))
            parts = self.fetch([key for version in versions for key in version.part_keys()], "body", "vector")
            wanted = []
            for version in versions:
                own = [parts[key] for key in version.part_keys() if key in parts]
                if len(own) + 1 == version.size:
                    whole[version.key] = schema.stored_of([heads[version.key], *own], self.dim)
                elif version in incomplete:
                    raise DamagedRecordError(
                        t"Milvus lacks part of the record {schema.id_of(version.key)!r}. "
                        t"Delete it and add it again."
                    )
                else:  # It was replaced between the two reads.
                    incomplete.add(version)
                    wanted.append(version.key)
        return [whole[key] for key in keys if key in whole]

    def sample(self, n: int, total: int, among: str = HEADS) -> list[str]:
        """The keys of the `n` rows with the lowest lots, among that many heads or passages."""
        bound = LOTS * (1.2 * n + 50) / max(total, 1)
        while True:
            pages = self.scan(f"{among} and {schema.lots_under(bound)}", "lot")
            lots = sorted((abs(entity["lot"]), entity["key"]) for page in pages for entity in page)
            if len(lots) >= n or bound >= LOTS:
                return sorted(key for _, key in lots[:n])
            bound *= 2

    def search(
        self, field: str, queries: Sequence[Any], limit: int, expression: str, *, owners: bool
    ) -> list[list[tuple[str, float]]]:
        """Each query's rows, or their records, with products, or minus squared distances."""
        found = self.client.read(
            "search",
            self.collection,
            data=list(queries),
            anns_field=field,
            # A graph search may otherwise look at fewer rows than it returns.
            search_params={
                "metric_type": METRICS[field],
                "params": {} if field == "terms" else {"ef": limit},
            },
            limit=limit,
            filter=expression,
            output_fields=["owner"] if owners else [],
        )
        sign, answers = -1 if field == "vector" else 1, []
        for hits in found:
            keys = [hit["entity"]["owner"] for hit in hits] if owners else hits.ids
            scored = zip(keys, hits.distances, strict=True)
            answers.append([(key, sign * score) for key, score in scored if score > 0 or field != "terms"])
        return answers

    def write(self, records: Sequence[list[Entity]], replaced: Iterable[Version]) -> None:
        self._upsert(part for record in records for part in record[1:])
        self._upsert(record[0] for record in records)
        self._remove_parts(replaced)

    def delete(self, versions: Sequence[Version]) -> None:
        """A record that has been replaced since it was read stays."""
        for block in in_blocks(versions):
            keys, names, _ = zip(*block, strict=True)
            self._delete(f"key in {listed(keys)} and version in {listed(names)}")
        self._remove_parts(versions)

    def sweep(self) -> None:
        """Removes the parts that a killed or overtaken writer left. Recent ones may yet get their head."""
        for page in self.scan(PARTS, "owner", "version"):
            old = [part for part in page if schema.age_of(part["version"]) > _ABANDONED_SECONDS]
            current = {
                head["version"] for head in self.fetch([*{part["owner"] for part in old}], "version").values()
            }
            self._remove([part["key"] for part in old if part["version"] not in current])

    def _query(self, expression: str, *fields: str, **options: int) -> Any:
        return self.client.read(
            "query", self.collection, filter=expression, output_fields=list(fields), **options
        )

    def _upsert(self, entities: Iterable[Entity]) -> None:
        batch: list[Entity] = []
        size = 0
        for entity in entities:
            if (size := size + schema.bytes_in(entity)) > _MESSAGE_BYTES and batch:
                self.client.call("upsert", self.collection, batch)
                batch, size = [], schema.bytes_in(entity)
            batch.append(entity)
        if batch:
            self.client.call("upsert", self.collection, batch)

    def _remove_parts(self, versions: Iterable[Version]) -> None:
        self._remove([key for version in versions for key in version.part_keys()])

    def _remove(self, keys: list[str]) -> None:
        for block in in_blocks(keys, _PAGE):
            self._delete(f"key in {listed(block)}")

    def _delete(self, expression: str) -> None:
        self.client.read("delete", self.collection, filter=expression)
