"""From each segment's candidates to a collection's best hits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from textkin.indexer.columns import Mask
from textkin.indexer.embedded.database import Table
from textkin.indexer.embedded.dense import DenseProbe
from textkin.indexer.embedded.keywords import KeywordProbe
from textkin.indexer.embedded.segment import Rows
from textkin.indexer.embedded.space import Probe, leaders
from textkin.indexer.embedded.sparse import SparseProbe
from textkin.indexer.embedded.view import Live, View
from textkin.indexer.ranking import (
    LEAST_DEVIATION,
    ROUNDING,
    Fusion,
    Measured,
    Metric,
    Question,
    Request,
    hits_of,
    scores_of,
)
from textkin.indexer.records import Hit
from textkin.runtime.network import Doubles


def answer(table: Table, view: View, question: Question, ask_for: Callable[[Metric], None]) -> list[Hit]:
    if not table.head.records:
        return []
    vectors: Probe | None = None
    if question.tfidf:
        vectors = SparseProbe(question.tfidf, table, view, question.text or "")
    elif question.vector is not None:
        vectors = DenseProbe(view, question.vector, ask_for)
    keywords = KeywordProbe(table, view, question.terms) if question.terms else None
    return _Ranker(table, view, question, question.request, vectors, keywords).hits()


@dataclass(frozen=True)
class _Ranker:
    table: Table
    view: View
    question: Question
    request: Request
    vectors: Probe | None
    keywords: KeywordProbe | None

    def hits(self) -> list[Hit]:
        request, masks = self.request, {live: self._allowed(live) for live in self.view.lives if live.count}
        hits, least = self._rank(masks), request.min_cosine
        if least is None:
            return hits
        if request.rank_by != "cosine" and any((hit.cosine or 0) < least for hit in hits):
            # Records that ranked lower may still be near enough, so rank those that are.
            hits = self._rank({live: self._near_enough(live, mask, least) for live, mask in masks.items()})
        return [hit for hit in hits if (hit.cosine or 0) >= least]

    def _allowed(self, live: Live) -> Mask | None:
        mask = live.allowed(self.table, self.request.where)
        if not (self.request.all_terms and self.keywords):
            return mask
        complete = self.keywords.with_every_word(live.segment)
        return complete if mask is None else complete & mask

    def _near_enough(self, live: Live, allowed: Mask | None, least: float) -> Mask:
        mask, count = np.zeros(len(live.segment.keys), np.bool_), 2 * self.request.k
        while self.vectors:
            records = self.vectors.nearest(live, allowed, "cosine", count, self.request.exact)
            passing = self.vectors.cosines(live, records) >= least - ROUNDING
            near = records[passing]
            if self.request.rank_by == "euclidean":  # There a hit is its nearest passage, not its likest.
                near = near[self.vectors.measure(live, near, "euclidean").cosine >= least]
            mask[near] = True
            if len(records) < count or not passing.all():
                break
            count *= 8
        return mask

    def _rank(self, masks: dict[Live, Mask | None]) -> list[Hit]:
        rank_by, metric = self.request.rank_by, self.request.metric
        fusion = self._fusion() if rank_by == "hybrid" else None
        found = []
        for live, allowed in masks.items():
            records = self._candidates(live, allowed, metric, fusion)
            measured = (
                self.vectors.measure(live, records, metric)
                if self.vectors
                else Measured.nothing(len(records))
            )
            bm25 = self.keywords.scores[live.segment][records] if self.keywords else np.zeros(len(records))
            found.append((live.segment.keys[records], bm25, *measured))
        if not found:
            return []
        keys, bm25, *columns = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        if len(keys) > self.request.k:
            scores = scores_of(rank_by, Measured(*columns), bm25, fusion)
            places = _best(self.table, keys, scores, self.request.k)
            keys, bm25, columns = keys[places], bm25[places], [column[places] for column in columns]
        by_key = self.table.by_keys(chosen := keys.tolist())
        return hits_of(self.question, [by_key[key] for key in chosen], Measured(*columns), bm25, fusion)

    def _fusion(self) -> Fusion:
        return Fusion(
            *(self.vectors.spread() if self.vectors else (0.0, 0.0)),
            *(self.keywords.standardiser() if self.keywords else (0.0, 0.0)),
        )

    def _candidates(self, live: Live, allowed: Mask | None, metric: Metric, fusion: Fusion | None) -> Rows:
        request, vectors = self.request, self.vectors
        if vectors and (self.keywords is None or request.rank_by in ("cosine", "euclidean")):
            return vectors.nearest(live, allowed, metric, request.k, request.exact)
        bm25 = self.keywords.scores[live.segment] if self.keywords else np.empty(0)
        matched = np.flatnonzero(bm25 > 0 if allowed is None else (bm25 > 0) & allowed)
        if not (vectors and fusion):
            return matched[leaders(bm25[matched], request.k)]
        # A record outside the nearest k can overtake them only by its keywords.
        if not request.exact:
            matched = matched[leaders(bm25[matched], request.keyword_candidates)]
        union = np.union1d(matched, vectors.nearest(live, allowed, "cosine", request.k, request.exact))
        scores = np.add(*fusion.parts(vectors.cosines(live, union), bm25[union]))
        return union[leaders(scores, request.k, ROUNDING / LEAST_DEVIATION)]


def _best(table: Table, keys: Rows, scores: Doubles, k: int) -> Rows:
    """The places of the `k` highest scores, in no order. A tie for the last places goes by id."""
    places = leaders(scores, k)
    if len(places) <= k:
        return places
    is_tied = scores[places] == scores[places].min()
    sure, tied = places[~is_tied], places[is_tied]
    chosen = table.first_by_id(keys[tied].tolist(), k - len(sure))
    return np.concatenate([sure, tied[np.isin(keys[tied], chosen)]])
