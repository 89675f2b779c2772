"""A query's candidates and statistics, from a snapshot's segments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from textkin.indexer.embedded.dense import DenseScorer, fit_space
from textkin.indexer.embedded.snapshot import Entries, LiveSegment, Snapshot
from textkin.indexer.embedded.sparse import SparseScorer
from textkin.indexer.embedded.transaction import FolderTransaction
from textkin.indexer.search.bm25 import QueryTerms, Weights, length_norms, record_analyser
from textkin.indexer.search.entries import Space
from textkin.indexer.search.filters import Filter
from textkin.indexer.search.postings import Postings
from textkin.indexer.search.query import Metric, Query
from textkin.indexer.search.scoring import Passages, top_k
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
                (live, str(analyser.fingerprint)), partial(postings.doc_freqs, live.alive)
            )
            total += look_up(postings.ids, counts, ids)
        return total, self.meta.records

    def entries(self) -> dict[LiveSegment, Entries]:
        lives = self.snapshot.segments
        return self.snapshot.memo("entries", lambda: {live: live.entries(self.transaction) for live in lives})

    def postings(self, analyser: Analyser) -> tuple[dict[LiveSegment, tuple[Postings, Doubles]], float]:
        """Each segment's postings and length norms, and the mean length."""

        def load() -> tuple[dict[LiveSegment, tuple[Postings, Doubles]], float]:
            found = {live: live.postings(self.transaction, analyser) for live in self.snapshot.segments}
            total = sum(
                float(each.lengths.sum(dtype=np.float64, where=live.alive is None or live.alive))
                for live, each in found.items()
            )
            average = max(total, 1) / max(self.meta.records, 1)
            return {
                live: (each, length_norms(each.lengths, average)) for live, each in found.items()
            }, average

        return self.snapshot.memo(analyser, load)


class _Retrieval:
    def __init__(self, searcher: FolderSearcher, query: Query) -> None:
        transaction, snapshot, self._size = searcher.transaction, searcher.snapshot, searcher.meta.records
        self.rows, self.first_by_id = transaction.rows, transaction.first_by_id
        self._searcher, self.segments = searcher, list[_Candidates]()
        self.weights: Weights | None = None
        if not self._size:
            return
        self._scorer = (
            SparseScorer(query.tfidf, transaction, snapshot, query.text or "")
            if query.tfidf
            else DenseScorer(snapshot, query.vector, query.exact, searcher.want_ann)
        )
        bm25 = self._bm25(query.terms) if query.terms else {}
        for live in (live for live in snapshot.segments if live.count):
            allowed = live.allowed(transaction, query.filter)
            if query.all_terms and query.terms:
                complete = searcher.postings(record_analyser())[0][live][0].have_all(query.terms.needed)
                allowed = complete if allowed is None else complete & allowed
            self.segments.append(
                _Candidates(searcher, self._scorer, live, allowed, bm25.get(live, np.empty(0)))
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

    def _bm25(self, terms: QueryTerms) -> dict[LiveSegment, Doubles]:
        matches, doc_freqs, scores = {}, {}, dict[LiveSegment, Doubles]()
        for analyser, (ids, _) in terms.fields.items():
            indexes = self._searcher.postings(analyser)[0].items()
            matches[analyser] = [
                (live, postings.matches(ids, live.alive), norms) for live, (postings, norms) in indexes
            ]
            found = np.concatenate([each.terms for _, each, _ in matches[analyser]])
            doc_freqs[analyser] = np.bincount(found, minlength=len(ids)).astype(np.float64)
        self.weights = terms.weigh(doc_freqs, self._size, self._searcher.postings(record_analyser())[1])
        for analyser, weights in self.weights.by_analyser.items():
            for live, each, norms in matches[analyser]:
                own = each.bm25(weights, norms)
                scores[live] = np.add(own, scores[live], out=own) if live in scores else own
        return scores


@dataclass(frozen=True)
class _Candidates:
    searcher: FolderSearcher
    scorer: DenseScorer | SparseScorer
    live: LiveSegment
    allowed: Flags | None
    scores: Doubles
    """Every record's BM25 score; empty if the query has no terms."""

    def nearest(self, metric: Metric, k: int) -> Offsets:
        return self.scorer.nearest(self.live, self.allowed, metric, k)

    def matching(self, k: int | None) -> Offsets:
        matched = (self.scores > 0).nonzero()[0]
        matched = matched if self.allowed is None else matched[self.allowed[matched]]
        return matched if k is None else matched[top_k(self.scores[matched], k)]

    def cosines(self, records: Offsets) -> Doubles:
        return self.scorer.cosines(self.live.segment, records)

    def passages(self, records: Offsets) -> Passages:
        return self.scorer.passages(self.live.segment, records)

    def bm25(self, records: Offsets) -> Doubles:
        return self.scores[records]

    def entry_vectors(self, records: Offsets) -> tuple[Floats, Offsets]:
        segment, entries = self.live.segment, self.searcher.entries()[self.live]
        places = entries.rows.searchsorted(records).clip(max=len(entries.rows) - 1)
        has_one = entries.rows[places] == records if len(entries.rows) else np.zeros(len(records), np.bool_)
        if has_one.all():
            return entries.vectors[places].astype(np.float32), np.arange(len(records))
        passages, firsts = segment.passages_of(records)
        vectors, owners = (
            segment.vectors(passages),
            np.arange(len(records)).repeat(np.diff(firsts, append=len(passages))),
        )
        vectors[has_one[owners]] = entries.vectors[places[owners[has_one[owners]]]]
        return vectors, firsts

    def keys(self, records: Offsets) -> Offsets:
        return self.live.segment.keys[records]
