"""A query's candidates and statistics, from a snapshot's segments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from textkin.indexer.embedded.dense import DenseScorer, fit_space
from textkin.indexer.embedded.snapshot import Entries, LiveSegment, Snapshot
from textkin.indexer.embedded.sparse import SparseScorer
from textkin.indexer.embedded.transaction import FolderTransaction
from textkin.indexer.search.bm25 import QueryTerms, Weights, record_analyser
from textkin.indexer.search.entries import Space
from textkin.indexer.search.filters import Filter
from textkin.indexer.search.keywords import Field, Keywords
from textkin.indexer.search.query import Metric, Query
from textkin.indexer.search.scoring import Measures
from textkin.indexer.search.selection import top_passages
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import look_up
from textkin.text.folding import Flags, Offsets


class FolderSearcher:
    def __init__(
        self, transaction: FolderTransaction, snapshot: Snapshot, want_ann: Callable[[Metric], None]
    ) -> None:
        self.transaction, self.meta, self.snapshot, self.want_ann = (
            transaction,
            transaction.meta,
            snapshot,
            want_ann,
        )

    def retrieve(self, query: Query) -> _Retrieval:
        return _Retrieval(self, query)

    def verify(self) -> None:
        for live in self.snapshot.segments:
            live.segment.verify()

    def passing(self, where: Filter) -> list[int]:
        masks = [
            (live.segment.keys, live.allowed(self.transaction, where)) for live in self.snapshot.segments
        ]
        return [key for keys, mask in masks for key in (keys if mask is None else keys[mask]).tolist()]

    def doc_freqs(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        total = np.zeros(len(ids))
        for live in self.snapshot.segments:
            postings = live.postings(self.transaction, analyser)
            counts = self.snapshot.memo(
                (live, str(analyser.fingerprint)),
                partial(postings.doc_freqs, live.segment.owners, live.alive),
            )
            total += look_up(postings.ids, counts, ids)
        return total, self.meta.records

    def entries(self) -> dict[LiveSegment, Entries]:
        lives = self.snapshot.segments
        return self.snapshot.memo("entries", lambda: {live: live.entries(self.transaction) for live in lives})

    def fields(self, analyser: Analyser) -> tuple[dict[LiveSegment, Field], float]:
        """Each segment's postings and length norms, and the mean length of a passage."""

        def load() -> tuple[dict[LiveSegment, Field], float]:
            found = {live: live.postings(self.transaction, analyser) for live in self.snapshot.segments}
            total = 0.0
            for live, each in found.items():
                alive = live.alive_passages
                total += float(each.lengths.sum(dtype=np.float64, where=alive is None or alive))
            length, ratio = max(total, 1) / self.snapshot.passages, self.snapshot.passages / self.meta.records
            fields = {
                live: Field.of(each, live.segment.owners, length, ratio) for live, each in found.items()
            }
            return fields, length

        return self.snapshot.memo(analyser, load)


class _Retrieval:
    def __init__(self, searcher: FolderSearcher, query: Query) -> None:
        transaction, snapshot = searcher.transaction, searcher.snapshot
        self.rows, self.first_by_id = transaction.rows, transaction.first_by_id
        self._searcher, self.segments = searcher, list[_Candidates]()
        self.weights: Weights | None = None
        if not searcher.meta.records:
            return
        self._scorer = (
            SparseScorer(query.tfidf, transaction, snapshot, query.text or "")
            if query.tfidf
            else DenseScorer(snapshot, query.vector, query.exact, searcher.want_ann)
        )
        lives = [live for live in snapshot.segments if live.count]
        keywords = self._keywords(query, query.terms, lives) if query.terms else {}
        for live in lives:
            passing, scores = live.allowed(transaction, query.filter), np.empty(0)
            allowed = live.alive_passages if passing is live.alive else live.segment.by_passage(passing)
            if self.weights:
                allowed, scores = keywords[live].narrowed(allowed), keywords[live].scores(self.weights)
            self.segments.append(
                _Candidates(searcher, self._scorer, live, allowed, keywords.get(live), scores)
            )

    def has_entries(self) -> bool:
        found = self._searcher.entries().items()
        return self._searcher.snapshot.memo(
            "has entries",
            lambda: any(
                len(each.rows) if live.alive is None else live.alive[each.rows].any() for live, each in found
            ),
        )

    def space(self) -> Space:
        return self._searcher.snapshot.memo("space", lambda: fit_space(self._searcher.entries()))

    def sparse_cosines(self) -> tuple[float, float]:
        assert isinstance(self._scorer, SparseScorer)
        return self._scorer.mean_and_std()

    def _keywords(
        self, query: Query, terms: QueryTerms, lives: list[LiveSegment]
    ) -> dict[LiveSegment, Keywords]:
        """Also weighs the terms."""
        fields = {analyser: self._searcher.fields(analyser) for analyser in terms.fields}
        found = {
            live: Keywords(
                query,
                {each: own[live] for each, (own, _) in fields.items()},
                live.segment.owners,
                live.alive_passages,
            )
            for live in lives
        }
        doc_freqs = {
            analyser: reduce(np.add, [each.matches[analyser].doc_freqs(len(ids)) for each in found.values()])
            for analyser, (ids, _) in terms.fields.items()
        }
        self.weights = terms.weigh(doc_freqs, self._searcher.snapshot.passages, fields[record_analyser()][1])
        return found


@dataclass
class _Candidates:
    searcher: FolderSearcher
    scorer: DenseScorer | SparseScorer
    live: LiveSegment
    allowed: Flags | None
    keywords: Keywords | None
    scores: Doubles
    """Every passage's BM25 score; empty if the query has no terms."""

    def nearest(self, metric: Metric, k: int, cap: int) -> Offsets:
        return self.scorer.nearest(self.live, self.allowed, metric, k, cap)

    def matching(self, k: int | None, cap: int) -> Offsets:
        assert self.keywords
        segment, matched = self.live.segment, self.keywords.scoring(self.scores, self.allowed, k)
        if k is None:
            return matched
        owners = segment.owners[matched] if segment.is_split else None
        return matched[top_passages(self.scores[matched], owners, k, cap)]

    def cosines(self, passages: Offsets) -> Doubles:
        return self.scorer.cosines(self.live.segment, passages)

    def measures(self, passages: Offsets) -> Measures:
        return self.scorer.measures(self.live.segment, passages)

    def bm25(self, passages: Offsets) -> Doubles:
        return self.scores[passages]

    def entry_vectors(self, passages: Offsets) -> tuple[Floats, Offsets]:
        segment, entries = self.live.segment, self.searcher.entries()[self.live]
        records = segment.records_of(passages)
        places = entries.rows.searchsorted(records).clip(max=len(entries.rows) - 1)
        has_one = entries.rows[places] == records if len(entries.rows) else np.zeros(len(records), np.bool_)
        if has_one.all():
            return entries.vectors[places].astype(np.float32), np.arange(len(records))
        numbers, firsts = segment.vectors_of(passages)
        vectors, owners = (
            segment.vectors(numbers),
            np.arange(len(records)).repeat(np.diff(firsts, append=len(numbers))),
        )
        vectors[has_one[owners]] = entries.vectors[places[owners[has_one[owners]]]]
        return vectors, firsts

    def keys(self, passages: Offsets) -> Offsets:
        return self.live.segment.keys[self.live.segment.records_of(passages)]

    def positions(self, passages: Offsets) -> Offsets:
        return passages - self.live.segment.firsts[self.live.segment.records_of(passages)]
