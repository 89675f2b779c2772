"""The four rankings: from each segment's candidates to a collection's best hits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import orjson

from textkin.embeddings.encoder import Span
from textkin.indexer.bm25 import KeywordProbe
from textkin.indexer.columns import Mask
from textkin.indexer.database import Row, Table
from textkin.indexer.filters import Filter
from textkin.indexer.records import Hit
from textkin.indexer.segment import Rows
from textkin.indexer.space import ROUNDING, Measured, Metric, Probe, leaders
from textkin.indexer.view import Live, View
from textkin.runtime.network import Doubles

RankBy = Literal["hybrid", "cosine", "euclidean", "bm25"]

_KEYWORD_CANDIDATES = 200


@dataclass(frozen=True)
class Request:
    k: int
    rank_by: RankBy
    where: Filter | None
    exact: bool
    min_cosine: float | None
    all_terms: bool


@dataclass(frozen=True)
class Ranker:
    """One query. `vectors` is None without a vector, and `keywords` where the text plays no part."""

    table: Table
    view: View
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
        rank_by = self.request.rank_by
        metric: Metric = "euclidean" if rank_by == "euclidean" else "cosine"
        parts = self._standardiser() if rank_by == "hybrid" else None
        found = []
        for live, allowed in masks.items():
            records = self._candidates(live, allowed, metric, parts)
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
        measured = Measured(*columns)
        both = parts(measured.cosine, bm25) if parts else ()
        scores = (
            np.add(*both)
            if both
            else {"cosine": measured.cosine, "bm25": bm25}.get(rank_by, 0.0 - measured.euclidean)
        )
        places = _best(self.table, keys, scores, self.request.k)
        return self._describe([column[places].tolist() for column in (keys, scores, bm25, *measured, *both)])

    def _standardiser(self) -> Callable[[Doubles, Doubles], tuple[Doubles, Doubles]]:
        centre, deviation = self.vectors.spread() if self.vectors else (0.0, 0.0)
        mean, factor = self.keywords.standardiser() if self.keywords else (0.0, 0.0)
        return lambda cosines, bm25: ((cosines - centre) / max(deviation, 1e-3), (bm25 - mean) * factor + 0.0)

    def _candidates(
        self,
        live: Live,
        allowed: Mask | None,
        metric: Metric,
        parts: Callable[[Doubles, Doubles], tuple[Doubles, Doubles]] | None,
    ) -> Rows:
        request, vectors = self.request, self.vectors
        if vectors and (self.keywords is None or request.rank_by in ("cosine", "euclidean")):
            return vectors.nearest(live, allowed, metric, request.k, request.exact)
        bm25 = self.keywords.scores[live.segment] if self.keywords else np.empty(0)
        matched = np.flatnonzero(bm25 > 0 if allowed is None else (bm25 > 0) & allowed)
        if not (vectors and parts):
            return matched[leaders(bm25[matched], request.k)]
        # A record outside the nearest k can overtake them only by its keywords.
        if not request.exact:
            matched = matched[leaders(bm25[matched], _KEYWORD_CANDIDATES + 4 * request.k)]
        union = np.union1d(matched, vectors.nearest(live, allowed, "cosine", request.k, request.exact))
        return union[
            leaders(np.add(*parts(vectors.cosines(live, union), bm25[union])), request.k, ROUNDING / 1e-3)
        ]

    def _describe(self, columns: list[list[Any]]) -> list[Hit]:
        by_key = self.table.by_keys(columns[0])
        rows = [by_key[key] for key in columns[0]]
        passages = [spans(row)[passage] for row, passage in zip(rows, columns[5], strict=True)]
        matches = (
            self.keywords.matches([row.text for row in rows], passages)
            if self.keywords
            else [[] for _ in rows]
        )
        hits = []
        for row, passage, matched, (_, score, bm25, cosine, euclidean, _, known, *both) in zip(
            rows, passages, matches, zip(*columns, strict=True), strict=True
        ):
            cosine, euclidean = (cosine, euclidean) if self.vectors else (None, None)
            parts = {"cosine": both[0], "bm25": both[1]} if both else None
            metadata = orjson.loads(row.metadata)
            hits.append(
                Hit(
                    row.id,
                    row.text,
                    metadata,
                    score,
                    cosine,
                    euclidean,
                    known,
                    passage,
                    bm25 if self.keywords else None,
                    parts,
                    matched,
                )
            )
        return sorted(hits, key=lambda hit: (-hit.score, hit.id))


def spans(row: Row) -> list[Span]:
    if row.spans is None:
        return [(0, len(row.text))]
    return [(start, end) for start, end in np.frombuffer(row.spans, "<i4").reshape(-1, 2).tolist()]


def _best(table: Table, keys: Rows, scores: Doubles, k: int) -> Rows:
    """The places of the `k` highest scores, in no order. A tie for the last places goes by id."""
    places = leaders(scores, k)
    if len(places) <= k:
        return places
    is_tied = scores[places] == scores[places].min()
    sure, tied = places[~is_tied], places[is_tied]
    chosen = table.first_by_id(keys[tied].tolist(), k - len(sure))
    return np.concatenate([sure, tied[np.isin(keys[tied], chosen)]])
