"""A collection: records to write, read and search."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import orjson
from numpy.typing import ArrayLike

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.tfidf import TfidfEncoder
from textkin.errors import InputError
from textkin.indexer import writing
from textkin.indexer.binding import Encoders, packed_state
from textkin.indexer.database import Database, Head, Row, Table
from textkin.indexer.dense import DenseProbe
from textkin.indexer.filters import Where, parse_filter
from textkin.indexer.index import Index, OutdatedError
from textkin.indexer.ranking import rank
from textkin.indexer.records import Hit, Record, RecordLike, Written, check_ids, check_records, check_vectors
from textkin.indexer.sparse import SparseProbe
from textkin.indexer.view import View
from textkin.text.checks import text_fault

Result = TypeVar("Result")
RankBy = Literal["cosine", "euclidean"]


@dataclass(frozen=True)
class Info:
    name: str
    encoder: str | None
    dim: int | None
    """None for tfidf, which has as many dimensions as terms."""
    records: int

    @staticmethod
    def of(head: Head) -> "Info":
        return Info(head.name, head.spec, head.dim or None, head.records)


class Collection:
    """Get one from a `Store`. Threads may share it, and every call sees every earlier write."""

    def __init__(self, database: Database, encoders: Encoders, name: str) -> None:
        self.name = name
        self._database, self._encoders = database, encoders
        self._indexed: tuple[int, Index] | None = None
        self._switching = threading.Lock()

    def __len__(self) -> int:
        return self.info().records

    def __iter__(self) -> Iterator[Record]:
        """Every record, by id."""
        after = ""
        while page := self.page(after, 1000):
            yield from page
            after = page[-1].id

    def info(self) -> Info:
        with self._database.reading() as transaction:
            head = transaction.table(self.name).head
        return Info.of(head)

    @property
    def encoder(self) -> Encoder | None:
        """The encoder as this collection fitted it; None if the vectors are the user's own."""
        with self._database.reading() as transaction:
            table = transaction.table(self.name)
            encoder = self._encoders.of(table) if table.head.spec else None
        return (
            encoder.fit(record.text for record in self)
            if encoder and encoder.sparse and table.head.records
            else encoder
        )

    def upsert(self, records: Iterable[RecordLike], vectors: ArrayLike | None = None) -> Written:
        """Add records, replacing those with the same ids: all of them, or on an error none."""
        checked = check_records(records, needs_text=vectors is None and self.info().encoder is not None)
        while True:
            with self._database.reading() as transaction:
                table = transaction.table(self.name)
                head, encoder = table.head, None
                if vectors is None and checked:
                    encoder, reuse = self._encoders.of(table), writing.reusable(table, checked)
            if encoder:
                rows, encoder = writing.encoded_rows(checked, encoder, reuse, fit=not head.fitted)
            elif vectors is None:
                return Written()
            elif head.spec:
                raise InputError(
                    f"The collection {self.name!r} encodes its own texts. "
                    "Leave out vectors, or create one with encoder=None.",
                    param="vectors",
                )
            else:
                rows = writing.given_rows(
                    checked, check_vectors(vectors, (len(checked), head.dim), "vectors")
                )
            with self._database.writing() as transaction:
                table = transaction.table(self.name)
                if table.head.token != head.token:
                    continue  # Another writer fitted or replaced the encoder meanwhile.
                if encoder and not table.head.fitted:
                    table.freeze(packed_state(encoder))
                written = writing.put(table, rows, text_decides_vectors=encoder is not None)
            self._index(table).background.request(urgent=False)
            return written

    def get(self, ids: Iterable[str]) -> list[Record]:
        """The records with these ids, in that order. Missing ids are left out."""
        wanted = check_ids(ids)
        with self._database.reading() as transaction:
            rows = transaction.table(self.name).by_ids(wanted)
        return [_record(rows[id_]) for id_ in wanted if id_ in rows]

    def page(self, after: str = "", limit: int = 100) -> list[Record]:
        """The first records whose ids sort after `after`."""
        with self._database.reading() as transaction:
            return [_record(row) for row in transaction.table(self.name).page(after, _count(limit, "limit"))]

    def delete(self, ids: Iterable[str] | None = None, where: Where | None = None) -> int:
        """Delete the records that have these ids, that pass this filter, or both; returns how many."""
        wanted, tree = None if ids is None else check_ids(ids), parse_filter(where)
        if tree is None and (wanted is None or where is not None):
            raise InputError(
                "Say what to delete, with ids or a filter that is not empty. "
                "To delete all, drop the collection.",
                param="where",
            )

        def matching(table: Table, view: View) -> list[int]:
            masks = [(live.segment.keys, live.allowed(table, tree)) for live in view.lives]
            return [key for keys, mask in masks for key in (keys if mask is None else keys[mask]).tolist()]

        with self._database.writing() as transaction:
            table = transaction.table(self.name)
            found = [] if wanted is None else [{row.key for row in table.by_ids(wanted).values()}]
            if tree:
                found.append(set(self._index(table).use(table, matching)))
            keys = sorted(set.intersection(*found))
            table.write(deleting=keys)
        self._index(table).background.request(urgent=False)
        return len(keys)

    def search(
        self,
        query: str | ArrayLike,
        k: int = 10,
        rank_by: RankBy | None = None,
        where: Where | None = None,
        exact: bool = False,
    ) -> list[Hit]:
        """The `k` records nearest to a text or a vector, best first."""
        k, tree = _count(k, "k"), parse_filter(where)
        if rank_by not in (None, "cosine", "euclidean"):
            raise InputError(f"Unknown ranking {rank_by!r}. Use cosine or euclidean.", param="rank_by")

        def run(table: Table, view: View) -> list[Hit]:
            if isinstance(query, str):
                if fault := text_fault(query):
                    raise InputError(f"The query {fault}", param="query")
                encoder = self._encoders.of(table)
                if not table.head.records:
                    return []
                if isinstance(encoder, TfidfEncoder):
                    return rank(
                        table,
                        view,
                        SparseProbe(encoder, table, view, query),
                        rank_by or "cosine",
                        k,
                        tree,
                        exact,
                    )
                vector = encoder.embed([query], "query").comparable()[0]
            else:
                vector = check_vectors(query, (table.head.dim,), "query")
            return rank(table, view, DenseProbe(vector), rank_by or "cosine", k, tree, exact)

        return self._read(run)

    def optimize(self) -> None:
        """Bring the saved indexes up to date now. Otherwise that happens in the background."""
        with self._database.reading() as transaction:
            index = self._index(transaction.table(self.name))
        index.save()

    def warm_up(self) -> None:
        """Load the encoder and the indexes now, so that the first search does not wait for them."""
        info = self.info()
        self.search("warm up" if info.encoder else np.ones(info.dim or 0), k=1)

    def finish(self) -> None:
        """Wait for background work; closing the store does this."""
        if self._indexed:
            self._indexed[1].background.finish()

    def _read(self, read: Callable[[Table, View], Result]) -> Result:
        while True:
            with self._database.reading() as transaction:
                table = transaction.table(self.name)
                try:
                    return self._index(table).use(table, read)
                except OutdatedError:
                    continue

    def _index(self, table: Table) -> Index:
        head = table.head
        with self._switching:
            if self._indexed is None or self._indexed[0] != head.number:
                self._indexed = (
                    head.number,
                    Index(self._database, self.name, head.number, head.dim, lambda table, live: None),
                )
            return self._indexed[1]


def _record(row: Row) -> Record:
    return Record(row.id, row.text, orjson.loads(row.metadata))


def _count(value: Any, param: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{param} is {value!r}. Give a whole number from 1 up.", param=param)
    return min(int(value), 1 << 40)
