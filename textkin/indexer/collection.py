"""A collection: records to write, read and search."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from textkin.embeddings.encoder import Encoder
from textkin.errors import ConflictError, InputError, ModelError, NotFoundError
from textkin.indexer import fields, writing
from textkin.indexer.backend import Backend, Meta, RecordSource, Searcher
from textkin.indexer.duplicates import Duplicate, Likeness, stored_duplicates
from textkin.indexer.encoders import Encoders, packed_state
from textkin.indexer.querying import check_options, check_query, encode, resolve
from textkin.indexer.records import (
    Hit,
    Record,
    RecordLike,
    Row,
    Written,
    check_ids,
    check_record,
    check_records,
)
from textkin.indexer.search.filters import Where, parse_filter
from textkin.indexer.search.query import Query, RankBy
from textkin.indexer.search.scoring import finished, top_hits
from textkin.indexer.unanswered import UnansweredGroup, UnansweredLog, grouped
from textkin.runtime.batching import DynamicBatcher
from textkin.runtime.devices import cores, neighbours
from textkin.runtime.network import Floats
from textkin.text.checks import check_count


@dataclass(frozen=True)
class Info:
    name: str
    encoder: str | None
    dim: int | None
    """None for tfidf, which has as many dimensions as terms."""
    records: int
    passage_tokens: int | None
    """The most that a passage has. None among your own vectors, where a record is one passage."""


class Collection:
    """Records to write, read and search. Get one from a `Store`.

    `len()` counts the records, `id in collection` tests for one, and iterating gives them all, by id. Threads
    may share it, and every call sees every earlier write.
    """

    def __init__(self, name: str, backend: Backend, encoders: Encoders, unanswered: UnansweredLog) -> None:
        self._unanswered = unanswered
        self.name, self.backend, self._encoders = name, backend, encoders
        self.reading, self.writing = partial(backend.reading, name), partial(backend.writing, name)
        self._bound: tuple[Meta, Encoder | None] | None = None
        # A lone process ranks one batch while the model runs another. Among workers, another does that.
        threads, most = (max(cores(), 2), 10) if neighbours.count == 1 else (neighbours.share(), 32)
        self._batcher = DynamicBatcher(self._search, min(threads, 4), lambda batch: len(batch) <= most)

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
        """Its name, encoder and size."""
        with self.reading() as transaction:
            meta, count = transaction.meta, transaction.count()
        return Info(self.name, meta.spec, meta.dim or None, count, meta.passage_tokens if meta.spec else None)

    @property
    def encoder(self) -> Encoder | None:
        """The encoder as this collection fitted it; None if the vectors are the user's own."""
        encoder = self.bind()[1]
        if encoder and encoder.sparse and len(self):
            with self.reading() as transaction:
                texts = [text for rows in transaction.blocks() for row in rows for text in row.wordings()]
            return encoder.fit(texts)
        return encoder

    def bind(self, offered: Encoder | None = None, *, load: bool = True) -> tuple[Meta, Encoder | None]:
        """For the indexer's own use: the metadata as it is now, and the encoder that goes with it."""
        old, encoder = self._bound or (None, None)
        with self.reading() as transaction:
            meta = transaction.meta
            # An encoder that was offered earlier goes on serving once the collection has fitted it.
            unfitted = encoder if old and old.number == meta.number else None
            is_known = old and encoder and old.token == meta.token and not offered
            needed = offered or unfitted or (load and meta.spec)
            state = transaction.state() if needed and not is_known else None
        if not is_known:
            encoder = self._encoders.restore(meta, state, offered or unfitted) if needed else None
        self._bound = meta, encoder
        return meta, encoder

    def upsert(self, records: Iterable[RecordLike], vectors: ArrayLike | None = None) -> Written:
        """Add records, replacing those with the same ids. If one is not valid, none is written.

        Each is a `Record`, or a dict of its fields. A text that is already stored under its id is not encoded
        again. `vectors` are your own or, with an encoder, ones that it made beforehand, which it checks by
        encoding the three shortest texts.
        """
        rows = check_records(records, needs_text=bool(self.bind(load=False)[0].spec))
        written = self.write(rows, vectors)
        writing.warn_of_unknown(self.name, written.unknown, len(rows))
        return written

    def write(
        self,
        rows: Sequence[Row],
        vectors: ArrayLike | None = None,
        sources: Sequence[RecordSource] = (),
        encoded_for: Meta | None = None,
        predecessors: Sequence[str] = (),
    ) -> Written:
        """For the indexer's own use: every write. With `encoded_for`, rows bring its encoder's vectors.

        Otherwise they may take those of the `predecessors`, which are ids.
        """
        while rows:
            meta, encoder = self.bind()
            if vectors is not None:
                ready = writing.with_vectors(rows, vectors, meta.dim, encoder)
            elif encoded_for and encoded_for.same_encoder(meta):
                ready = list(rows)
            else:
                with self.reading() as transaction:
                    known = writing.reusable(transaction, rows, predecessors)
                model = encoder or self._encoders.restore(meta, None, None)
                ready, encoder = writing.encoded_rows(
                    rows, model, meta.passage_tokens, known, fit=not meta.fitted
                )
            with self.writing() as transaction:
                if transaction.meta.token != meta.token:
                    continue  # Another writer fitted or replaced the encoder meanwhile.
                if not encoder or transaction.meta.fitted or transaction.freeze(packed_state(encoder)):
                    return writing.put(transaction, ready, sources, force=vectors is not None)
        return Written()

    def add_variant(self, id: str, text: str) -> Record:
        """Give a record another wording, which stays when its file is indexed again."""

        def adding(old: Row) -> Row:
            try:
                check_record({"id": id, "text": old.text, "variants": [*old.variant_texts(), text]}, False)
            except InputError as error:
                raise InputError(t"The record {id!r} cannot take this: {error}", param="text") from None
            return old.adding([text])

        record = self._change_variants(id, adding)
        self._unanswered.forget(self.name, text)
        return record

    def remove_variant(self, id: str, text: str) -> Record:
        """Take back a wording that `add_variant` gave."""

        def removing(old: Row) -> Row:
            if text not in (added := old.added_variants()):
                raise NotFoundError(
                    t"{text!r} was not added to the record {id!r}, whose added variants are {added}. "
                    t"If a file gave it, remove it there.",
                    param="text",
                )
            return old.removing(text)

        return self._change_variants(id, removing)

    def _change_variants(self, id: str, change: Callable[[Row], Row]) -> Record:
        while True:
            (meta, encoder), (old, _) = self.bind(), self._row(id)
            new = change(old)
            if encoder:
                known: dict[object, Row] = {old.content(): old}
                [new], _ = writing.encoded_rows([new], encoder, meta.passage_tokens, known, fit=False)
            else:
                new = Row(*new[:4], *old[4:])
            with self.writing() as transaction:
                if (
                    transaction.meta.token == meta.token
                    and transaction.get([id], vectors=True).get(id) == old
                ):
                    writing.put(transaction, [new], transaction.sources([id]), force=False)
                    return new.record()

    def unanswered(self) -> list[UnansweredGroup]:
        """The kept queries that got no sure answer, grouped by likeness. See `Store`'s `keep_unanswered`."""
        encoder = self.bind()[1]
        if not (queries := self._unanswered.read(self.name)):
            return []
        groups = grouped(queries, encoder if encoder and len(self) else self._encoders.get("tfidf"))
        return [
            UnansweredGroup(group, sum(query.count for query in group), next(iter(hits), None))
            for group, hits in zip(
                groups, self.search_many([each[0].text for each in groups], 1), strict=True
            )
        ]

    def clear_unanswered(self) -> None:
        """Delete the kept queries that got no sure answer."""
        self._unanswered.forget(self.name)

    def get(self, ids: Iterable[str]) -> list[Record]:
        """The records with these ids, in that order. Missing ids are left out."""
        with self.reading() as transaction:
            rows = transaction.get(wanted := check_ids(ids))
        return [rows[id_].record() for id_ in wanted if id_ in rows]

    def page(self, after: str | None = None, limit: int = 100) -> list[Record]:
        """The first records whose ids sort after `after`."""
        with self.reading() as transaction:
            rows = transaction.page(check_ids([after])[0] if after else "", check_count(limit, "limit"))
        return list(map(Row.record, rows))

    def sample(self, n: int, characters: int = 2000) -> tuple[list[Record], Floats | None]:
        """Up to `n` records with their texts cut short, and a vector each; tfidf stores no vectors.

        The choice is as good as random, and a write changes it only by the records that it touches.
        """
        with self.reading() as transaction:
            records, means, dim = [], [], transaction.meta.dim
            for row in transaction.sample(check_count(n, "n")):
                records.append(row._replace(text=row.text[:characters]).record())
                means.append(row.matrix(dim).mean(axis=0))
        return records, np.array(means, np.float32).reshape(-1, dim) if dim else None

    def delete(self, ids: Iterable[str] | None = None, where: Where | None = None) -> int:
        """Delete the records that have these ids, that pass this filter, or both; returns how many.

        An empty filter is refused, as is one that matches every record because none has its field.
        """
        wanted, tree = None if ids is None else check_ids(ids), parse_filter(where)
        if tree is None and (wanted is None or where is not None):
            raise InputError(
                "Say what to delete, with ids or a filter that is not empty. "
                "To delete all, drop the collection.",
                param="where",
            )
        if tree:
            fields.check_deletion(self.backend, self.name, tree)
        return self.backend.delete(self.name, wanted, tree)

    def filter_warnings(self, where: Where | None, *, has_hits: bool = False) -> list[str]:
        """Names each field of this filter that no record has, with the nearest. Searches log these too."""
        return fields.filter_warnings(self.backend, self.name, parse_filter(where), has_hits=has_hits)

    def search(
        self,
        query: str | ArrayLike,
        k: int = Query.k,
        rank_by: RankBy | None = None,
        where: Where | None = None,
        *,
        vector: ArrayLike | None = None,
        **options: Any,
    ) -> list[Hit]:
        """The best `k` passages for a text or a vector, best first. Ties go by id.

        Among your own vectors, give a text query's own `vector` for a hybrid search; without it, the text is
        ranked by `bm25`.
        """
        checked = check_query(query, check_options(k=k, rank_by=rank_by, where=where, **options), vector)
        # Quick searches that arrive together share a batch of the model, and one thread then ranks them in
        # turn. Ranking is many short NumPy calls, so side by side they would contend for Python's lock.
        is_plain = self.backend.is_local and not checked.exact and checked.min_cosine is None
        is_quick = is_plain and checked.depth <= 100 and len(checked.text or "") <= 500
        hits = finished(checked, self._batcher.run(checked) if is_quick else self._search([checked])[0])
        self._check_filter(checked, hits)
        if checked.text:
            self._unanswered.note(self.name, checked.text, hits, checked.min_confidence)
        return hits

    def search_many(
        self,
        queries: Iterable[str | ArrayLike],
        k: int = Query.k,
        rank_by: RankBy | None = None,
        where: Where | None = None,
        **options: Any,
    ) -> list[list[Hit]]:
        """`search` for each query, all encoded together."""
        if isinstance(queries, str):
            raise InputError("Expected a list of queries. Write [query], or call search.", param="queries")
        options = check_options(k=k, rank_by=rank_by, where=where, **options)
        checked = [check_query(query, options, name=t"Query {place}") for place, query in enumerate(queries)]
        found = list(map(finished, checked, self._search(checked), strict=True))
        for query, hits in zip(checked[:1], found, strict=False):
            self._check_filter(query, hits)
        return found

    def neighbours(
        self,
        id: str,
        k: int = Query.k,
        rank_by: RankBy | None = None,
        where: Where | None = None,
        **options: Any,
    ) -> list[Hit]:
        """The other records most like a stored one, by cosine unless told otherwise."""
        row, dim = self._row(id)
        options = check_options(k=k, rank_by=rank_by or "cosine", where=where, **options)
        options["k"] += options.get("per_record", 1)
        query = Query(
            **options,
            is_record=True,
            text=row.text or None,
            vector=row.matrix(dim).mean(axis=0) if dim else None,
        )
        hits = [hit for hit in finished(query, self._search([query])[0]) if hit.id != id][:k]
        self._check_filter(query, hits)
        return hits

    def duplicates(
        self, min_cosine: float = 0.95, min_overlap: float = 0.6, ignore_numbers: bool = False
    ) -> list[list[Duplicate]]:
        """Groups of near-duplicates, each led by its oldest record. Nothing is deleted.

        `min_cosine` is how alike a record must be to its group's first. `min_overlap` is the share of terms
        that two texts must have in common; 0 admits translations. Texts whose numbers or codes differ are no
        duplicates, unless `ignore_numbers`.
        """
        likeness = Likeness(min_cosine, min_overlap, ignore_numbers)
        encoder = self.bind(load=not self.info().dim)[1]
        with self.reading() as transaction:
            return stored_duplicates(transaction, encoder, likeness)

    def check(self) -> list[str]:
        """Reads everything and returns the faults found. Damaged indexes are rebuilt, and are no fault."""
        if not (faults := self.backend.check(self.name)):
            try:
                self.bind()
            except (ModelError, ConflictError, InputError) as error:
                faults.append(error.message)
        return faults

    def optimize(self) -> None:
        """Bring the saved indexes up to date now. Otherwise that happens in the background."""
        self.backend.optimize(self.name)

    def warm_up(self) -> None:
        """Load the encoder and the indexes now, so that the first search does not wait for them."""
        meta, _ = self.bind()
        self.search_many(["warm up" if meta.spec else np.ones(meta.dim)], k=1)

    def _check_filter(self, query: Query, hits: list[Hit]) -> None:
        if query.filter:
            fields.check_dates(self.backend, self.name, query.filter)
        if query.filter and fields.log.isEnabledFor(logging.WARNING):
            for each in fields.filter_warnings(self.backend, self.name, query.filter, has_hits=bool(hits)):
                fields.log.warning("%s", each)

    def _row(self, id: str) -> tuple[Row, int]:
        """With its vectors, and their width."""
        with self.reading() as transaction:
            if row := transaction.get(check_ids([id]), vectors=True).get(id):
                return row, transaction.meta.dim
        raise NotFoundError(t"The collection {self.name!r} has no record {id!r}. Check the id.", param="id")

    def _search(self, queries: list[Query]) -> list[list[Hit]]:
        """Encodes with the encoder that was last seen, and starts again if that has since been replaced."""
        has_text, bound = any(query.vector is None for query in queries), self._bound
        if not bound or (has_text and bound[0].spec and not bound[1]):
            bound = self.bind(load=has_text)

        def rank(searcher: Searcher) -> list[list[Hit]] | None:
            if not (bound and searcher.meta.same_encoder(bound[0])):
                return None
            resolved = (resolve(query, searcher.meta) for query in encoded)
            return [top_hits(query, searcher.retrieve(query)) for query in resolved]

        while True:
            encoded = encode(queries, *bound)
            if (found := self.backend.searching(self.name, rank)) is not None:
                return found
            bound = self.bind(load=has_text)
