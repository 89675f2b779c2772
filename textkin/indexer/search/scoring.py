"""From a back end's candidates to hits: the best passage of each, fusion, and the order."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson
from numpy.typing import NDArray

from textkin.embeddings.reranker import load_reranker
from textkin.embeddings.similarity import measure
from textkin.indexer.records import Hit, Row
from textkin.indexer.search.query import Metric, Query
from textkin.runtime.network import Doubles, Floats
from textkin.text.folding import Flags, Offsets

ROUNDING = 4e-6
"""Generous for a float32 product of unit vectors. Whatever it leaves in doubt is measured in float64."""
SAMPLE = 512
"""This many vectors stand for a collection when a query's cosines are standardised."""

_LEAST_COSINE_STD = 1e-3
_LEAST_BM25_STD = 0.02
"""As a share of a perfect score. In a large collection hardly any record matches, so without this floor
one stray term would stand hundreds of deviations high."""


class Passages(NamedTuple):
    """The true figures of every passage of some records, and where each record's first stands."""

    cosine: Doubles
    euclidean: Doubles
    known: Flags
    firsts: Offsets

    @staticmethod
    def of(blocks: Iterable[Floats], query: Floats, firsts: Offsets) -> Passages:
        parts = [(*measure(block, query[None]), block.any(axis=1) & query.any()) for block in blocks]
        cosine, euclidean, known = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        return Passages(cosine, euclidean, np.asarray(known), firsts)


class Statistics(NamedTuple):
    """A query's scores over the whole collection, whatever the filter, and its words' weights."""

    cosine_mean: float
    cosine_std: float
    bm25_mean: float
    bm25_mean_square: float
    weights: Doubles
    doc_freqs: Doubles


class Candidates(Protocol):
    """The records of one segment that pass a query's filter and `all_terms`, known by their numbers in it."""

    def nearest(self, metric: Metric, k: int) -> Offsets:
        """Records that include the nearest `k` and whatever ties with them."""

    def matching(self, k: int | None) -> Offsets:
        """Likewise by BM25, among those that hold a term. With None, all of those."""

    def cosines(self, records: Offsets) -> Doubles:
        """Of each one's likest passage, to within ROUNDING."""

    def passages(self, records: Offsets) -> Passages: ...

    def bm25(self, records: Offsets) -> Doubles: ...

    def keys(self, records: Offsets) -> Offsets:
        """Their numbers in the whole retrieval."""


class Retrieval(Protocol):
    """A back end's answer to one query."""

    @property
    def segments(self) -> Sequence[Candidates]: ...

    def statistics(self) -> Statistics: ...

    def rows(self, keys: list[int]) -> list[Row]: ...

    def first_by_id(self, keys: list[int], count: int) -> list[int]:
        """The `count` of these keys whose ids sort first."""


class _Fusion:
    """Puts cosines and BM25 scores on one scale, where they can be added."""

    def __init__(self, seen: Statistics) -> None:
        self._seen, self._bm25_factor = seen, 0.0
        # The keywords count for less when the collection lacks them, as it does in another language.
        if findable := float(seen.weights[seen.doc_freqs > 0].sum()):
            perfect, variance = float(seen.weights.sum()), max(seen.bm25_mean_square - seen.bm25_mean**2, 0)
            self._bm25_factor = findable / perfect / math.sqrt(variance + (_LEAST_BM25_STD * perfect) ** 2)

    def parts(self, cosines: Doubles, bm25: Doubles) -> tuple[Doubles, Doubles]:
        by_meaning = (cosines - self._seen.cosine_mean) / max(self._seen.cosine_std, _LEAST_COSINE_STD)
        return by_meaning, (bm25 - self._seen.bm25_mean) * self._bm25_factor + 0.0


class _Scored(NamedTuple):
    """Records, with the figures of each one's best passage."""

    key: Offsets
    bm25: Doubles
    cosine: Doubles
    euclidean: Doubles
    known: Flags
    passage: Offsets

    def take(self, places: NDArray[Any]) -> _Scored:
        return _Scored._make(column[places] for column in self)


def top_hits(query: Query, retrieval: Retrieval) -> list[Hit]:
    """Best first, and ties by id."""
    segments = retrieval.segments
    fusion = _Fusion(retrieval.statistics()) if segments and query.rank_by == "hybrid" else None
    chosen = ((each, _shortlist(query, each, fusion)) for each in segments)
    if not (parts := [_score(query, each, records) for each, records in chosen if len(records)]):
        return []
    scored = parts[0] if len(parts) == 1 else _Scored._make(map(np.concatenate, zip(*parts, strict=True)))
    both: tuple[Doubles, ...] = fusion.parts(scored.cosine, scored.bm25) if fusion else ()
    plain = scored.bm25 if query.rank_by == "bm25" else scored.cosine
    scores = np.add(*both) if both else 0.0 - scored.euclidean if query.rank_by == "euclidean" else plain
    if len(scores) > query.depth:
        best = _break_ties(retrieval, scored.key, scores, query.depth)
        scored, scores, both = scored.take(best), scores[best], tuple(part[best] for part in both)

    rows, terms, has_vector = retrieval.rows(scored.key.tolist()), query.terms, _has_vector(query)
    passages = [row.passages()[place] for row, place in zip(rows, scored.passage.tolist(), strict=True)]
    matches = terms.matches([row.text for row in rows], passages) if terms else [[] for _ in rows]
    columns = (each.tolist() for each in (scores, *scored[1:5], *both))
    hits = [
        Hit(
            row.id,
            row.text,
            orjson.loads(row.metadata),
            score,
            cosine if has_vector else None,
            euclidean if has_vector else None,
            known,
            passage,
            bm25 if terms else None,
            {"cosine": parts[0], "bm25": parts[1]} if parts else None,
            matched,
        )
        for row, passage, matched, score, bm25, cosine, euclidean, known, *parts in zip(
            rows, passages, matches, *columns, strict=True
        )
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))


def reranked(query: Query, hits: list[Hit]) -> list[Hit]:
    if not (query.rerank and hits):
        return hits
    scores = load_reranker(query.rerank)(query.text or "", [hit.text[slice(*hit.passage)] for hit in hits])
    rescored = [replace(hit, score=score) for hit, score in zip(hits, scores.tolist(), strict=True)]
    return sorted(rescored, key=lambda hit: (-hit.score, hit.id))[: query.k]


def top_k(scores: NDArray[np.floating], k: int, slack: float | NDArray[np.floating] = 0.0) -> Offsets:
    """The places that may be among the `k` highest, if each score may be off by `slack`."""
    if len(scores) <= k:
        return np.arange(len(scores))
    least = scores - slack
    least.partition(len(scores) - k)
    return np.flatnonzero(scores + slack >= least[len(scores) - k])


def _has_vector(query: Query) -> bool:
    return query.vector is not None or query.tfidf is not None


def _shortlist(query: Query, segment: Candidates, fusion: _Fusion | None) -> Offsets:
    """Records that include the segment's best."""
    k, least = query.depth, query.min_cosine
    if fusion:
        # A record outside the nearest k can overtake them only by its keywords.
        found = np.union1d(
            segment.matching(None if query.exact else 200 + 4 * k), segment.nearest("cosine", k)
        )
        cosines = segment.cosines(found)
        if least is not None:
            found, cosines = found[kept := cosines >= least - ROUNDING], cosines[kept]
            k += int(np.count_nonzero(cosines < least + ROUNDING))  # These may yet fail, once measured.
        scores = np.add(*fusion.parts(cosines, segment.bm25(found)))
        return found[top_k(scores, k, ROUNDING / _LEAST_COSINE_STD)]
    while True:
        found = segment.matching(k) if query.rank_by == "bm25" else segment.nearest(query.metric, k)
        if least is None or query.rank_by == "cosine" or len(found) < k:
            return found
        # Look deeper, until enough records pass min_cosine or all that can have been seen.
        if len(_score(query, segment, found).key) >= query.depth:
            return found
        near = segment.nearest("cosine", k)
        if len(near) < k or segment.cosines(near).min() < least - ROUNDING:
            return near[segment.bm25(near) > 0] if query.rank_by == "bm25" else near
        k *= 8


def _score(query: Query, segment: Candidates, records: Offsets) -> _Scored:
    """Those of the records that pass min_cosine."""
    if _has_vector(query):
        cosine, euclidean, known, firsts = segment.passages(records)
    else:
        (cosine, euclidean), known = np.zeros((2, len(records))), np.ones(len(records), np.bool_)
        firsts = np.arange(len(records))
    best = firsts
    if len(cosine) > len(firsts):
        owners = np.arange(len(firsts)).repeat(np.diff(firsts, append=len(cosine)))
        best = np.lexsort((-cosine if query.metric == "cosine" else euclidean, owners))[firsts]
        cosine, euclidean, known = cosine[best], euclidean[best], known[best]
    bm25 = segment.bm25(records) if query.terms else np.zeros(len(records))
    scored = _Scored(segment.keys(records), bm25, cosine, euclidean, known, best - firsts)
    return scored if query.min_cosine is None else scored.take(cosine >= query.min_cosine)


def _break_ties(retrieval: Retrieval, keys: Offsets, scores: Doubles, k: int) -> Offsets:
    """The places of the `k` highest scores, in no order. A tie for the last places goes by id."""
    places = top_k(scores, k)
    if len(places) <= k:
        return places
    is_tied = scores[places] == scores[places].min()
    sure, tied = places[~is_tied], places[is_tied]
    chosen = retrieval.first_by_id(keys[tied].tolist(), k - len(sure))
    return np.concatenate([sure, tied[np.isin(keys[tied], chosen)]])
