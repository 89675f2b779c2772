"""One operation's view of a collection. Its changes are gathered, and then written a record at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from textkin.indexer.backend import Claim, Head, NewRow, Row
from textkin.indexer.milvus.catalogue import Entry
from textkin.indexer.milvus.connection import BLOCK, Entity
from textkin.indexer.milvus.entities import (
    HEADS,
    Stored,
    Version,
    claims_of,
    entities_of,
    id_of,
    key_of,
    new_versions,
)
from textkin.indexer.milvus.keywords import keyword_fields


class Table:
    def __init__(self, entry: Entry) -> None:
        self.entry, self._records, self._head = entry, entry.records, entry.head()
        self._read: list[Stored] = []
        """A row's key is its place here."""
        self._versions: dict[str, Version] = {}
        """As first seen, so that what another writer has replaced since is not deleted."""
        self._claims: dict[str, list[Claim]] = {}
        self._reclaimed: set[str] = set()
        self._written: dict[str, NewRow | None] = {}

    @property
    def head(self) -> Head:
        return self._head

    def count(self) -> int:
        return self._records.count()

    def by_ids(self, ids: Sequence[str]) -> dict[str, Row]:
        return {row.id: row for row in self._rows(list(map(key_of, ids)))}

    def page(self, after: str, limit: int) -> list[Row]:
        keys = chain.from_iterable(self._records.key_pages(f'key > "{key_of(after)}"', limit))
        rows: list[Row] = []
        while wanted := list(islice(keys, limit - len(rows))):
            rows += self._rows(wanted)
        return rows

    def blocks(self) -> Iterator[list[Row]]:
        for keys in self._records.key_pages():
            self._read = self._records.read(keys)
            yield [row_of(each, key) for key, each in enumerate(self._read)]

    def vectors(self, keys: Sequence[int]) -> dict[int, bytes]:
        return {key: self._read[key].row.vectors for key in keys}

    def write(self, rows: Sequence[NewRow] = (), deleting: Sequence[int] = ()) -> None:
        changes = dict.fromkeys(self._read[key].row.id for key in deleting) | {row.id: row for row in rows}
        self._written |= changes
        self._claims |= {id_: [] for id_ in changes}

    def state(self) -> bytes | None:
        return self.entry.state() if self._head.fitted else None

    def freeze(self, state: bytes | None) -> bool:
        return self.entry.freeze(state) if state else True

    def claims(self, ids: Sequence[str]) -> list[Claim]:
        unknown = [key_of(id_) for id_ in ids if id_ not in self._claims]
        self._note(self._records.fetch(unknown, "version", "size", "claims").values())
        return [claim for id_ in ids for claim in self._claims.get(id_, ())]

    def claims_after(self, last: Claim, limit: int) -> list[Claim]:
        """All of a record's claims come together, so there may be more than `limit`."""
        among = f'{HEADS} and key > "{key_of(last.id)}" and claims != "[]"'
        heads = next(self._records.scan(among, "version", "size", "claims", size=min(limit, BLOCK)), [])
        self._note(heads)
        return self.claims([id_of(head["key"]) for head in heads])

    def claim(self, claims: Iterable[Claim]) -> None:
        self._amend(claims, lambda held, claim: [*(each for each in held if each[:2] != claim[:2]), claim])

    def release(self, claims: Iterable[Claim]) -> None:
        self._amend(claims, lambda held, claim: [each for each in held if each != claim])

    def commit(self) -> None:
        # Claims live in the head, so that they change with their record. To change them is to rewrite it.
        rows = [row for row in self._written.values() if row] + [
            each.row
            for each in self._records.read([key_of(id_) for id_ in self._reclaimed - self._written.keys()])
            if each.version == self._versions.get(each.row.id)
        ]
        if rows:
            keywords = keyword_fields([row.text for row in rows], self.entry.profile())
            entities = [
                entities_of(row, self._claims[row.id], version, self._head.dim, fields)
                for row, fields, version in zip(rows, keywords, new_versions(), strict=False)
            ]
            self._records.write(
                entities, [self._versions[row.id] for row in rows if row.id in self._versions]
            )
        self._records.delete([self._versions[id_] for id_, row in self._written.items() if row is None])

    def _rows(self, keys: list[str]) -> list[Row]:
        found, first = self._records.read(keys), len(self._read)
        self._read += found
        for each in found:
            self._versions.setdefault(each.row.id, each.version)
            self._claims.setdefault(each.row.id, each.claims)
        return [row_of(each, key) for key, each in enumerate(found, first)]

    def _note(self, heads: Iterable[Entity]) -> None:
        for head in heads:
            self._versions.setdefault(id_ := id_of(head["key"]), Version.of(head))
            self._claims.setdefault(id_, claims_of(head))

    def _amend(self, claims: Iterable[Claim], change: Callable[[list[Claim], Claim], list[Claim]]) -> None:
        for claim in claims:
            self._claims[claim.id] = change(self._claims[claim.id], claim)
            self._reclaimed.add(claim.id)


def row_of(stored: Stored, key: int) -> Row:
    row = stored.row
    return Row(key, row.id, row.metadata, row.spans, row.text)
