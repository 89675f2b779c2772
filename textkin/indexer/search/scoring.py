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
from textkin.indexer.search import confidence
from textkin.indexer.search.bm25 import Weights
from textkin.indexer.search.entries import Space, units
from textkin.indexer.search.query import Metric, Query
from textkin.runtime.network import Doubles, Floats
from textkin.text.folding import Flags, Offsets

ROUNDING = 4e-6
"""Generous for a float32 product of unit vectors. Whatever it leaves in doubt is measured in float64."""
SAMPLE = 512
"""This many vectors stand for a collection when a query's cosines are standardised."""

_LEAST_COSINE_STD = 1e-3
_FEW_RECORDS = 10
_RESCORED = 20
"""How many records of a segment, at least, are compared as whole entries."""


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

    def entry_vectors(self, records: Offsets) -> tuple[Floats, Offsets]:
        """Each one's entry vector or else its passages' vectors, and where its first stands among them."""

    def keys(self, records: Offsets) -> Offsets:
        """Their numbers in the whole retrieval."""


class Retrieval(Protocol):
    """A back end's answer to one query."""

    @property
    def segments(self) -> Sequence[Candidates]: ...

    @property
    def weights(self) -> Weights | None:
        """None if the query has no terms."""

    def has_entries(self) -> bool:
        """Whether any record may have an entry vector."""

    def space(self) -> Space: ...

    def sparse_cosines(self) -> tuple[float, float]:
        """Under tfidf, the mean and deviation of the query's cosines, whatever the filter."""

    def rows(self, keys: list[int]) -> list[Row]: ...

    def first_by_id(self, keys: list[int], count: int) -> list[int]:
        """The `count` of these keys whose ids sort first."""


class _Fusion:
    """How far a record stands out from the collection by its meaning, and what its keywords add to that."""

    def __init__(self, query: Query, retrieval: Retrieval) -> None:
        self.mean, self._std, self.is_adapted, self._weights = 0.0, 1.0, False, retrieval.weights
        self.by_entries = query.rank_by == "hybrid" and query.vector is not None and retrieval.has_entries()
        self._background, self._size = 0.0, SAMPLE
        if query.tfidf:
            self.mean, self._std = retrieval.sparse_cosines()
        elif query.vector is not None:
            self._space = space = retrieval.space()
            self.is_adapted = self.by_entries and space.transform is not None
            self._point = space.project(query.vector) if self.is_adapted else units(query.vector)
            cosines = np.vecdot(
                space.adapted_sample if self.is_adapted else space.sample, self._point
            ).astype(np.float64)
            self.mean = float(cosines.sum()) / max(len(cosines), 1)
            self._std = math.sqrt(max(float(cosines @ cosines) / max(len(cosines), 1) - self.mean**2, 0))
            self._size = len(cosines)
            # A few records may all be near the query, and would then make it look ordinary.
            self._background = self.mean * len(cosines) / (len(cosines) + _FEW_RECORDS)

    def entry_cosines(self, segment: Candidates, records: Offsets) -> Doubles:
        vectors, firsts = segment.entry_vectors(records)
        cosines = np.vecdot(self._space.project(vectors), self._point)
        return np.asarray(np.maximum.reduceat(cosines, firsts), np.float64)

    def parts(self, cosines: Doubles, bm25: Doubles) -> tuple[Doubles, Doubles]:
        factor = self._weights.deviations / self._weights.perfect if self._weights else 0.0
        return (cosines - self.mean) / max(self._std, _LEAST_COSINE_STD), bm25 * factor

    def features(self, cosines: Doubles, bm25: Doubles) -> Doubles:
        perfect, length = self._weights[1:] if self._weights else (1.0, 0.0)
        return confidence.features(
            cosines, bm25 / perfect, self._background, length, self.is_adapted, self._size
        )


class _Scored(NamedTuple):
    """Records, with the figures of each one's best passage."""

    key: Offsets
    bm25: Doubles
    cosine: Doubles
    euclidean: Doubles
    known: Flags
    passage: Offsets
    meaning: Doubles
    """The cosine or, where whole entries are compared, theirs."""

    def take(self, places: NDArray[Any]) -> _Scored:
        return _Scored._make(column[places] for column in self)


def top_hits(query: Query, retrieval: Retrieval) -> list[Hit]:
    """Best first, and ties by id."""
    if not (segments := retrieval.segments):
        return []
    fusion = _Fusion(query, retrieval) if query.calibration or query.rank_by == "hybrid" else None
    hybrid = fusion if query.rank_by == "hybrid" else None
    chosen = ((each, *_shortlist(query, each, hybrid)) for each in segments)
    if not (parts := [_score(query, *each) for each in chosen if len(each[1])]):
        return []
    scored = parts[0] if len(parts) == 1 else _Scored._make(map(np.concatenate, zip(*parts, strict=True)))
    both = np.array(hybrid.parts(scored.meaning, scored.bm25)).T if hybrid else np.empty((len(scored.key), 0))
    plain = scored.bm25 if query.rank_by == "bm25" else scored.cosine
    scores = both.sum(axis=1) if hybrid else 0.0 - scored.euclidean if query.rank_by == "euclidean" else plain
    best = _break_ties(retrieval, scored.key, scores, query.depth)
    rows, losses = retrieval.rows(scored.key[best].tolist()), (-scores[best]).tolist()
    order = sorted(range(len(rows)), key=lambda place: (losses[place], rows[place].id))
    rows, best = [rows[place] for place in order], best[order]
    scored, chances = scored.take(best), [None] * len(rows)
    if fusion and query.calibration and rows:
        chances = confidence.confidences(
            query.calibration, fusion.features(scored.meaning, scored.bm25)
        ).tolist()
    return _hits(query, rows, scored, scores[best].tolist(), both[best].tolist(), chances)


def finished(query: Query, hits: list[Hit]) -> list[Hit]:
    """The sure enough hits, reranked if that was asked for."""
    if query.min_confidence is not None:
        hits = [hit for hit in hits if (hit.confidence or 0) >= query.min_confidence]
    if query.rerank and hits:
        passages = [hit.variant or hit.text[slice(*hit.passage)] for hit in hits]
        scores = load_reranker(query.rerank)(query.text or "", passages).tolist()
        hits = [replace(hit, score=score) for hit, score in zip(hits, scores, strict=True)]
        hits.sort(key=lambda hit: (-hit.score, hit.id))
    return hits[: query.k]


def _hits(
    query: Query, rows: list[Row], scored: _Scored, scores: list[float], both: list[Any], chances: list[Any]
) -> list[Hit]:
    terms, has_vector = query.terms, _has_vector(query)
    spans = [row.passages()[place] for row, place in zip(rows, scored.passage.tolist(), strict=True)]
    passages = [span if span[0] >= 0 else row.passages()[0] for row, span in zip(rows, spans, strict=True)]
    matches = terms.matches([row.text for row in rows], passages) if terms else [[] for _ in rows]
    columns = rows, spans, passages, matches, scores, both, chances, *(each.tolist() for each in scored[1:5])
    return [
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
            row.variant_texts()[span[1]] if span[0] < 0 else None,
            chance,
        )
        for row, span, passage, matched, score, parts, chance, bm25, cosine, euclidean, known in zip(
            *columns, strict=True
        )
    ]


def top_k(scores: NDArray[np.floating], k: int, slack: float | NDArray[np.floating] = 0.0) -> Offsets:
    """The places that may be among the `k` highest, if each score may be off by `slack`."""
    if len(scores) <= k:
        return np.arange(len(scores))
    least = scores - slack
    least.partition(len(scores) - k)
    return np.flatnonzero(scores + slack >= least[len(scores) - k])


def _has_vector(query: Query) -> bool:
    return query.vector is not None or query.tfidf is not None


def _shortlist(query: Query, segment: Candidates, fusion: _Fusion | None) -> tuple[Offsets, Doubles | None]:
    """Records that include the segment's best and, where whole entries are compared, their cosines."""
    if not fusion:
        return _best_by_one(query, segment), None
    k, least, doubtful = query.depth, query.min_cosine, 0
    depth = max(k, _RESCORED) if fusion.by_entries else k
    # A record outside the nearest can overtake them only by its keywords.
    found = np.union1d(
        segment.matching(None if query.exact else 200 + 4 * k), segment.nearest("cosine", depth)
    )
    cosines = segment.cosines(found)
    if least is not None:
        found, cosines = found[kept := cosines >= least - ROUNDING], cosines[kept]
        doubtful = int(np.count_nonzero(cosines < least + ROUNDING))  # These may yet fail, once measured.
    scores = np.add(*fusion.parts(cosines, segment.bm25(found)))
    best = top_k(scores, depth + doubtful, ROUNDING / _LEAST_COSINE_STD)
    found = found[best]
    if not (fusion.by_entries and len(found)):
        return found, None
    # A query that is all but one of the wordings finds its entry, however unlike the others that one is.
    cosines = np.maximum(fusion.entry_cosines(segment, found), 4 * cosines[best].round(5) - 3)
    best = top_k(np.add(*fusion.parts(cosines, segment.bm25(found))), k + doubtful)
    return found[best], cosines[best]


def _best_by_one(query: Query, segment: Candidates) -> Offsets:
    k, least = query.depth, query.min_cosine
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


def _score(query: Query, segment: Candidates, records: Offsets, meaning: Doubles | None = None) -> _Scored:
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
    scored = _Scored(
        segment.keys(records),
        bm25,
        cosine,
        euclidean,
        known,
        best - firsts,
        cosine if meaning is None else meaning,
    )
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
