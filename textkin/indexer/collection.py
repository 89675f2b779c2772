"""A collection: records to write, read and search."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import orjson
from numpy.typing import ArrayLike

from textkin.embeddings.encoder import Encoder
from textkin.errors import ConflictError, InputError, ModelError, NotFoundError
from textkin.indexer import writing
from textkin.indexer.backend import Claim, Head, NewRow, Row, Shelf
from textkin.indexer.binding import Encoders, packed_state
from textkin.indexer.duplicates import Duplicate
from textkin.indexer.filters import Where, parse_filter
from textkin.indexer.pooling import search_pool
from textkin.indexer.ranking import RankBy
from textkin.indexer.records import (
    Checked,
    Hit,
    Record,
    RecordLike,
    Written,
    check_ids,
    check_records,
    check_vectors,
)
from textkin.indexer.searching import Query, Refinements, Search, questions
from textkin.runtime.network import Floats
from textkin.text.checks import check_count


@dataclass(frozen=True)
class Info:
    name: str
    encoder: str | None
    dim: int | None
    """None for tfidf, which has as many dimensions as terms."""
    records: int


class Collection:
    """Get one from a `Store`. Threads may share it, and every call sees every earlier write."""

    def __init__(self, name: str, shelf: Shelf, encoders: Encoders) -> None:
        self.name, self.shelf, self._encoders = name, shelf, encoders
        self._pool = search_pool(shelf, encoders.of) if shelf.is_in_process else None

    def __len__(self) -> int:
        return self.info().records

    def __iter__(self) -> Iterator[Record]:
        """Every record, by id."""
        after = ""
        while page := self.page(after, 1000):
            yield from page
            after = page[-1].id

    def __contains__(self, id: str) -> bool:
        return bool(self.get([id]))

    def info(self) -> Info:
        with self.shelf.reading() as table:
            return Info(self.name, table.head.spec, table.head.dim or None, table.count())

    @property
    def encoder(self) -> Encoder | None:
        """The encoder as this collection fitted it; None if the vectors are the user's own."""
        encoder = self.bound()[1]
        if encoder and encoder.sparse and len(self):
            return encoder.fit(record.text for record in self)
        return encoder

    def bound(self) -> tuple[Head, Encoder | None]:
        """For the indexer's own use: the catalogue's entry, and the encoder that goes with it."""
        with self.shelf.reading() as table:
            return table.head, self._encoders.of(table) if table.head.spec else None

    def upsert(self, records: Iterable[RecordLike], vectors: ArrayLike | None = None) -> Written:
        """Add records, replacing those with the same ids. If one is not valid, none is written.

        `vectors` are your own or, with an encoder, ones that it made beforehand.
        """
        return self.write_checked(check_records(records, needs_text=self._head().spec is not None), vectors)

    def write_checked(
        self, checked: list[Checked], vectors: ArrayLike | None = None, claims: Sequence[Claim] = ()
    ) -> Written:
        """`upsert` for the indexer's own use: the records are valid, and files may claim them."""
        while checked:
            with self.shelf.reading() as table:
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
            with self.shelf.writing() as table:
                if table.head.token != head.token:
                    continue  # Another writer fitted or replaced the encoder meanwhile.
                if encoder and not table.head.fitted and not table.freeze(packed_state(encoder)):
                    continue
                return writing.put(table, rows, text_decides_vectors=vectors is None, claims=claims)
        return Written()

    def write_encoded(self, rows: Sequence[NewRow], token: str, claims: Sequence[Claim]) -> Written:
        """For the indexer's own use: rows from the encoder that `token` names, made again if it is gone."""
        with self.shelf.writing() as table:
            if table.head.token == token:
                return writing.put(table, rows, text_decides_vectors=True, claims=claims)
        return self.write_checked([Checked(*row[:3]) for row in rows], claims=claims)

    def get(self, ids: Iterable[str]) -> list[Record]:
        """The records with these ids, in that order. Missing ids are left out."""
        wanted = check_ids(ids)
        with self.shelf.reading() as table:
            rows = table.by_ids(wanted)
        return [_record(rows[id_]) for id_ in wanted if id_ in rows]

    def page(self, after: str | None = None, limit: int = 100) -> list[Record]:
        """The first records whose ids sort after `after`."""
        with self.shelf.reading() as table:
            rows = table.page(check_ids([after])[0] if after else "", check_count(limit, "limit"))
        return list(map(_record, rows))

    def sample(self, n: int, characters: int = 2000) -> tuple[list[Record], Floats | None]:
        """Up to `n` records with their texts cut short, and a vector each; tfidf stores no vectors.

        The choice is as good as random, and a write changes it only by the records that it touches.
        """
        rows, vectors = self.shelf.sample(check_count(n, "n"), characters)
        return list(map(_record, rows)), vectors if vectors.shape[1] else None

    def delete(self, ids: Iterable[str] | None = None, where: Where | None = None) -> int:
        """Delete the records that have these ids, that pass this filter, or both; returns how many."""
        wanted, tree = None if ids is None else check_ids(ids), parse_filter(where)
        if tree is None and (wanted is None or where is not None):
            raise InputError(
                "Say what to delete, with ids or a filter that is not empty. "
                "To delete all, drop the collection.",
                param="where",
            )
        return self.shelf.delete(wanted, tree)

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
        search, checked = Search(k, rank_by, where, refinements), Query.of(query, vector)
        if self._pool and search.is_quick(checked):
            return search.finish(checked, self._pool.run((search, checked)))
        return self._search(search, [checked])[0]

    def search_many(
        self,
        queries: Iterable[str | ArrayLike],
        k: int = 10,
        rank_by: RankBy | None = None,
        where: Where | None = None,
        **refinements: Unpack[Refinements],
    ) -> list[list[Hit]]:
        """`search` for each query, all encoded together."""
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
        with self.shelf.reading() as table:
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
        if not self._head().dim:
            raise InputError(
                "Duplicates are found by dense vectors, which tfidf has not. Use sbert or word2vec.",
                param="encoder",
            )
        for name, value in (("min_cosine", min_cosine), ("min_overlap", min_overlap)):
            if not (isinstance(value, int | float) and 0 <= value <= 1):
                raise InputError(f"{name} is {value!r}. Give a number from 0 to 1.", param=name)
        return self.shelf.duplicates(min_cosine, min_overlap)

    def check(self) -> list[str]:
        """Reads everything and returns the faults found. Damaged indexes are rebuilt, and are no fault."""
        if faults := self.shelf.faults():
            return faults
        try:
            self.bound()
        except (ModelError, ConflictError, InputError) as error:
            faults.append(str(error))
        self.shelf.repair()
        return faults

    def optimize(self) -> None:
        """Bring the saved indexes up to date now. Otherwise that happens in the background."""
        self.shelf.optimize()

    def warm_up(self) -> None:
        """Load the encoder and the indexes now, so that the first search does not wait for them."""
        head = self._head()
        self.search("warm up" if head.spec else np.ones(head.dim), k=1)

    def finish(self) -> None:
        """Wait for background work; closing the store does this."""
        self.shelf.finish()

    def _head(self) -> Head:
        with self.shelf.reading() as table:
            return table.head

    def _search(self, search: Search, queries: list[Query]) -> list[list[Hit]]:
        asked = [(search, query) for query in queries]
        found = self.shelf.search(lambda table: questions(table, asked, self._encoders.of))
        return list(map(search.finish, queries, found, strict=False))


def _record(row: Row) -> Record:
    return Record(row.id, row.text, orjson.loads(row.metadata))
