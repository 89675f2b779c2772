"""A collection: records to write, read and search."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar, Unpack

import numpy as np
import orjson
from numpy.typing import ArrayLike

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.tfidf import TfidfEncoder
from textkin.errors import ConflictError, InputError, ModelError, NotFoundError
from textkin.indexer import writing
from textkin.indexer.binding import Encoders, packed_state
from textkin.indexer.bm25 import pair_analyser, record_analyser
from textkin.indexer.checking import record_faults, verify_derived
from textkin.indexer.database import Claim, Database, Head, Row, Table
from textkin.indexer.duplicates import Duplicate, duplicate_groups
from textkin.indexer.filters import Where, parse_filter
from textkin.indexer.index import Index, OutdatedError
from textkin.indexer.postings import Postings
from textkin.indexer.ranking import RankBy
from textkin.indexer.records import (
    Checked,
    Hit,
    Record,
    RecordLike,
    Written,
    check_count,
    check_ids,
    check_records,
    check_vectors,
)
from textkin.indexer.searching import Query, Refinements, Search
from textkin.indexer.upkeep import Background
from textkin.indexer.view import Live, View
from textkin.runtime.network import Floats

Result = TypeVar("Result")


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
        self._backgrounds: list[Background] = []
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
        """Add records, replacing those with the same ids: all of them, or on an error none.

        `vectors` are your own or, with an encoder, ones that it made beforehand.
        """
        return self.write_checked(check_records(records, needs_text=self.info().encoder is not None), vectors)

    def write_checked(
        self, checked: list[Checked], vectors: ArrayLike | None = None, claims: Sequence[Claim] = ()
    ) -> Written:
        """`upsert` for the indexer's own use: the records are valid, and files may claim them."""
        while checked:
            with self._database.reading() as transaction:
                table = transaction.table(self.name)
                head = table.head
                encoder = self._encoders.of(table) if head.spec or vectors is None else None
                reuse = writing.reusable(table, checked) if vectors is None else {}
            if encoder and (vectors is None or encoder.sparse):
                if vectors is not None:
                    raise InputError(
                        "A tfidf collection counts its own terms. Leave out vectors.", param="vectors"
                    )
                rows, encoder = writing.encoded_rows(checked, encoder, reuse, fit=not head.fitted)
            else:
                matrix = check_vectors(
                    [] if vectors is None else vectors, (len(checked), head.dim), "vectors"
                )
                if encoder:
                    matrix = writing.as_encoded(encoder, checked, matrix)
                rows = writing.given_rows(checked, matrix)
            with self._database.writing() as transaction:
                table = transaction.table(self.name)
                if table.head.token != head.token:
                    continue  # Another writer fitted or replaced the encoder meanwhile.
                if encoder and not table.head.fitted:
                    table.freeze(packed_state(encoder))
                written = writing.put(table, rows, text_decides_vectors=vectors is None, claims=claims)
            self._index(table).background.request(urgent=False)
            return written
        return Written()

    def get(self, ids: Iterable[str]) -> list[Record]:
        """The records with these ids, in that order. Missing ids are left out."""
        wanted = check_ids(ids)
        with self._database.reading() as transaction:
            rows = transaction.table(self.name).by_ids(wanted)
        return [_record(rows[id_]) for id_ in wanted if id_ in rows]

    def page(self, after: str | None = None, limit: int = 100) -> list[Record]:
        """The first records whose ids sort after `after`."""
        with self._database.reading() as transaction:
            return [
                _record(row)
                for row in transaction.table(self.name).page(
                    check_ids([after])[0] if after else "", check_count(limit, "limit")
                )
            ]

    def sample(self, n: int, characters: int = 2000) -> tuple[list[Record], Floats | None]:
        """Up to `n` records with their texts cut short, and a vector each; tfidf stores no vectors.

        The choice is as good as random, and a write changes it only by the records that it touches.
        """

        def read(table: Table, view: View) -> tuple[list[Record], Floats | None]:
            alive = [
                live.segment.keys[slice(None) if live.alive is None else live.alive] for live in view.lives
            ]
            keys, dim = np.concatenate([np.empty(0, np.int64), *alive]), table.head.dim
            lots = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
            chosen = np.sort(keys[np.argsort(lots)[: check_count(n, "n")]]).tolist()
            records, vectors = [], np.empty((len(chosen), dim), np.float32)
            for place, key in enumerate(chosen):  # One at a time, since a record may be a whole book.
                row = table.by_keys([key])[key]
                records.append(_record(row._replace(text=row.text[:characters])))
                if dim:
                    vectors[place] = np.frombuffer(table.vectors([key])[key], "<f4").reshape(-1, dim).mean(0)
            return records, vectors if dim else None

        return self._read(read)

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
        *,
        vector: ArrayLike | None = None,
        **refinements: Unpack[Refinements],
    ) -> list[Hit]:
        """The best `k` records for a text or a vector. `vector` is a text's own, where you bring your own."""
        return self._search(Search(k, rank_by, where, refinements), [Query.of(query, vector)])[0]

    def search_many(
        self,
        queries: Iterable[str | ArrayLike],
        k: int = 10,
        rank_by: RankBy | None = None,
        where: Where | None = None,
        **refinements: Unpack[Refinements],
    ) -> list[list[Hit]]:
        """`search` for each query, all encoded together and answered from one state of the collection."""
        if isinstance(queries, str):
            raise InputError("Expected a list of queries. Write [query], or call search.", param="queries")
        listed = [Query.of(query, name=f"Query {position}") for position, query in enumerate(queries)]
        return self._search(Search(k, rank_by, where, refinements), listed)

    def neighbours(
        self,
        id: str,
        k: int = 10,
        rank_by: RankBy | None = None,
        where: Where | None = None,
        **refinements: Unpack[Refinements],
    ) -> list[Hit]:
        """The other records most like a stored one, by cosine unless told otherwise."""
        with self._database.reading() as transaction:
            table = transaction.table(self.name)
            row, dim = table.by_ids(check_ids([id])).get(id), table.head.dim
            if row is None:
                raise NotFoundError(
                    f"The collection {self.name!r} has no record {id!r}. Check the id.", param="id"
                )
            data = np.frombuffer(table.vectors([row.key])[row.key], "<f4")
        query = Query(row.text or None, data.reshape(-1, dim).mean(axis=0) if dim else None)
        [hits] = self._search(
            Search(check_count(k, "k") + 1, rank_by or "cosine", where, refinements), [query]
        )
        return [hit for hit in hits if hit.id != id][:k]

    def duplicates(self, min_cosine: float = 0.95, min_overlap: float = 0.6) -> list[list[Duplicate]]:
        """Groups of near-duplicates, each led by its oldest record.

        `min_overlap` is the share of terms that two texts must have in common; 0 admits translations.
        """
        return self._read(lambda table, view: duplicate_groups(table, view, min_cosine, min_overlap))

    def check(self) -> list[str]:
        """Reads everything and returns the faults found. Damaged indexes are rebuilt, and are no fault."""
        with self._database.reading() as transaction:
            table = transaction.table(self.name)
            if faults := record_faults(table):
                return faults
            try:
                if table.head.spec:
                    self._encoders.of(table)
            except (ModelError, ConflictError, InputError) as error:
                faults.append(str(error))
        self._read(lambda table, view: verify_derived(view))
        self.optimize()
        return faults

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
        for background in self._backgrounds:
            background.finish()

    def release(self) -> None:
        """Free the indexes held in memory; the next search opens them again."""
        self.finish()
        with self._switching:
            self._indexed, self._backgrounds = None, [each for each in self._backgrounds if each.busy]

    def _search(self, search: Search, queries: list[Query]) -> list[list[Hit]]:
        def run(table: Table, view: View) -> list[list[Hit]]:
            return search.run(
                table, view, queries, lambda: self._encoders.of(table), self._index(table).ask_for
            )

        return list(map(search.finish, queries, self._read(run)))

    def _prepare(self, table: Table, live: Live) -> None:
        # Among the user's own vectors, keywords are indexed when first searched for: many never are.
        if table.head.spec:
            Postings.of(table, live, record_analyser())
            Postings.of(table, live, pair_analyser())
        if not table.head.dim and isinstance(encoder := self._encoders.of(table), TfidfEncoder):
            Postings.of(table, live, encoder.analyser)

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
            if self._indexed and self._indexed[0] == head.number:
                return self._indexed[1]
            index = Index(self._database, self.name, head.number, head.dim, self._prepare)
            self._backgrounds = [each for each in self._backgrounds[:-1] if each.busy] + self._backgrounds[
                -1:
            ]
            if self._indexed and self._indexed[0] > head.number:  # A reader from before a re-encoding.
                self._backgrounds.insert(0, index.background)
            else:
                self._indexed = head.number, index
                self._backgrounds.append(index.background)
            return index


def _record(row: Row) -> Record:
    return Record(row.id, row.text, orjson.loads(row.metadata))
