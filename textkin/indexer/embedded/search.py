"""A query's candidates and statistics, from a snapshot's segments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from textkin.indexer.embedded.dense import DenseScorer
from textkin.indexer.embedded.snapshot import LiveSegment, Snapshot
from textkin.indexer.embedded.sparse import SparseScorer
from textkin.indexer.embedded.transaction import FolderTransaction
from textkin.indexer.search.bm25 import idf, length_norms, record_analyser
from textkin.indexer.search.filters import Filter
from textkin.indexer.search.postings import Postings
from textkin.indexer.search.query import Metric, Query
from textkin.indexer.search.scoring import Passages, Statistics, top_k
from textkin.runtime.network import Doubles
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
                (live, str(analyser.fingerprint)), partial(postings.doc_freqs, live.alive)
            )
            total += look_up(postings.ids, counts, ids)
        return total, self.meta.records

    def postings(self, analyser: Analyser) -> dict[LiveSegment, tuple[Postings, Doubles]]:
        """Each segment's postings and length norms."""

        def load() -> dict[LiveSegment, tuple[Postings, Doubles]]:
            found = {live: live.postings(self.transaction, analyser) for live in self.snapshot.segments}
            total = sum(
                int(each.lengths.sum(where=live.alive is None or live.alive)) for live, each in found.items()
            )
            average = max(total, 1) / max(self.meta.records, 1)
            return {live: (each, length_norms(each.lengths, average)) for live, each in found.items()}

        return self.snapshot.memo(analyser, load)


class _Retrieval:
    def __init__(self, searcher: FolderSearcher, query: Query) -> None:
        transaction, snapshot, self._size = searcher.transaction, searcher.snapshot, searcher.meta.records
        self.rows, self.first_by_id = transaction.rows, transaction.first_by_id
        self.segments: list[_Candidates] = []
        if not self._size:
            return
        self._scorer = (
            SparseScorer(query.tfidf, transaction, snapshot, query.text or "")
            if query.tfidf
            else DenseScorer(snapshot, query.vector, query.exact, searcher.want_ann)
        )
        self._bm25: dict[LiveSegment, Doubles] = {}
        self._weighed: list[tuple[Doubles, Doubles]] = []
        for analyser, (ids, repeats) in query.terms.fields.items() if query.terms else ():
            indexes = searcher.postings(analyser)
            matches = {live: postings.matches(ids, live.alive) for live, (postings, _) in indexes.items()}
            terms = np.concatenate([each.terms for each in matches.values()])
            doc_freqs = np.bincount(terms, minlength=len(ids)).astype(np.float64)
            self._weighed.append((weights := repeats * idf(doc_freqs, self._size), doc_freqs))
            for live, each in matches.items():
                scores = each.bm25(weights, indexes[live][1])
                self._bm25[live] = (
                    np.add(scores, self._bm25[live], out=scores) if live in self._bm25 else scores
                )
        for live in (live for live in snapshot.segments if live.count):
            allowed = live.allowed(transaction, query.filter)
            if query.all_terms and query.terms:
                complete = searcher.postings(record_analyser())[live][0].have_all(query.terms.needed)
                allowed = complete if allowed is None else complete & allowed
            self.segments.append(_Candidates(self._scorer, live, allowed, self._bm25.get(live, np.empty(0))))

    def statistics(self) -> Statistics:
        scores = np.concatenate([each.scores[each.matched] for each in self.segments])
        total, squares = float(scores.sum()), float(np.einsum("i,i", scores, scores))
        return Statistics(
            *self._scorer.mean_and_std(), total / self._size, squares / self._size, *self._weighed[0]
        )


@dataclass(frozen=True)
class _Candidates:
    scorer: DenseScorer | SparseScorer
    live: LiveSegment
    allowed: Flags | None
    scores: Doubles
    """Every record's BM25 score; empty if the query has no terms."""

    def nearest(self, metric: Metric, k: int) -> Offsets:
        return self.scorer.nearest(self.live, self.allowed, metric, k)

    @cached_property
    def matched(self) -> Offsets:
        """The records that hold a term, whether or not they are allowed."""
        return (self.scores > 0).nonzero()[0]

    def matching(self, k: int | None) -> Offsets:
        matched = self.matched if self.allowed is None else self.matched[self.allowed[self.matched]]
        return matched if k is None else matched[top_k(self.scores[matched], k)]

    def cosines(self, records: Offsets) -> Doubles:
        return self.scorer.cosines(self.live.segment, records)

    def passages(self, records: Offsets) -> Passages:
        return self.scorer.passages(self.live.segment, records)

    def bm25(self, records: Offsets) -> Doubles:
        return self.scores[records]

    def keys(self, records: Offsets) -> Offsets:
        return self.live.segment.keys[records]
