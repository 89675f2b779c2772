"""From a back end's candidates to hits: fusion, the best passages, and their order."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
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
from textkin.indexer.search.selection import count_hits, distinct, top_k, top_passages, within_cap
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
_KEYWORD_CAP = 20
"""Under hybrid, how many passages of one record may be candidates by their keywords, at least."""


class Measures(NamedTuple):
    """The true figures of every vector of some passages, and where each passage's first stands.

    A passage has one vector and, if it is its record's first, one for each variant.
    """

    cosine: Doubles
    euclidean: Doubles
    known: Flags
    firsts: Offsets

    @staticmethod
    def of(blocks: Iterable[Floats], query: Floats, firsts: Offsets) -> Measures:
        parts = []
        for block in blocks:
            cosine, euclidean = measure(block, query[None])
            # Only a cosine of 0 can be a zero vector's.
            known = cosine != 0
            if np.count_nonzero(known) < len(known):
                known = block.any(axis=1) & query.any()
            parts.append((cosine, euclidean, known))
        cosine, euclidean, known = _joined(parts)
        return Measures(cosine, euclidean, known, firsts)


class Candidates(Protocol):
    """The passages of one segment that may be hits, known by their numbers in it, record by record."""

    def nearest(self, metric: Metric, k: int, cap: int) -> Offsets:
        """Passages, ascending, that include what `top_passages` would pick."""

    def matching(self, k: int | None, cap: int) -> Offsets:
        """Likewise by BM25, among those that score. With None, all of those."""

    def cosines(self, passages: Offsets) -> Doubles:
        """Of each one's likest vector, to within ROUNDING."""

    def measures(self, passages: Offsets) -> Measures: ...

    def bm25(self, passages: Offsets) -> Doubles: ...

    def entry_vectors(self, passages: Offsets) -> tuple[Floats, Offsets]:
        """Each one's entry vector or else its own vectors, and where its first stands among them."""

    def keys(self, passages: Offsets) -> Offsets:
        """Their records' numbers in the whole retrieval."""

    def positions(self, passages: Offsets) -> Offsets:
        """Their numbers in their records."""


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
    """How far a passage stands out from the collection by its meaning, and what its keywords add to that."""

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

    def entry_cosines(self, segment: Candidates, passages: Offsets) -> Doubles:
        vectors, firsts = segment.entry_vectors(passages)
        cosines = np.vecdot(self._space.project(vectors), self._point)
        return np.asarray(np.maximum.reduceat(cosines, firsts), np.float64)

    def parts(self, cosines: Doubles, bm25: Doubles) -> tuple[Doubles, Doubles]:
        factor = self._weights.deviations / self._weights.perfect if self._weights else 0.0
        return (cosines - self.mean) / max(self._std, _LEAST_COSINE_STD), bm25 * factor

    def features(self, cosines: Doubles, bm25: Doubles, hits: int) -> Doubles:
        """From the figures of that many hits, best first, and then of the first one's rival, if any."""
        perfect, length = self._weights[1:3] if self._weights else (1.0, 0.0)
        return confidence.features(
            cosines, bm25 / perfect, hits, self._background, length, self.is_adapted, self._size
        )


class _Scored(NamedTuple):
    """Passages, with the figures of each one's best vector."""

    key: Offsets
    position: Offsets
    bm25: Doubles
    cosine: Doubles
    euclidean: Doubles
    known: Flags
    variant: Offsets
    """The number of the variant that those figures describe, or -1."""
    meaning: Doubles
    """The cosine or, where whole entries are compared, theirs."""

    def take(self, places: NDArray[Any]) -> _Scored:
        return _Scored._make(column[places] for column in self)


def top_hits(query: Query, retrieval: Retrieval) -> list[Hit]:
    """Best first, and ties by id and then by position."""
    if not (segments := retrieval.segments):
        return []
    fusion = _Fusion(query, retrieval) if query.calibration or query.rank_by == "hybrid" else None
    hybrid = fusion if query.rank_by == "hybrid" else None
    chosen = ((each, *_shortlist(query, each, hybrid)) for each in segments)
    if not (parts := [_score(query, *each) for each in chosen if len(each[1])]):
        return []
    scored = _Scored._make(_joined(parts))
    both = hybrid.parts(scored.meaning, scored.bm25) if hybrid else ()
    plain = scored.bm25 if query.rank_by == "bm25" else scored.cosine
    scores = np.add(*both) if both else 0.0 - scored.euclidean if query.rank_by == "euclidean" else plain
    best, rows = _ranked(query, retrieval, scored, scores)
    if not rows:
        return []
    chances = [None] * len(rows)
    if fusion and query.calibration:
        compared = np.concatenate([best, _rival(scored, scores, best)])
        features = fusion.features(scored.meaning[compared], scored.bm25[compared], len(best))
        chances = confidence.confidences(query.calibration, features).tolist()
        if retrieval.weights and len(retrieval.weights.identifiers):
            excerpt = rows[0].text[slice(*rows[0].passage(int(scored.position[best[0]])))]
            chances[0] = max(chances[0], confidence.by_identifier(retrieval.weights, excerpt))
    return _hits(query, rows, chances, *(each[best].tolist() for each in (*scored[1:7], scores, *both)))


def finished(query: Query, hits: list[Hit]) -> list[Hit]:
    """The sure enough hits, reranked if that was asked for."""
    if query.min_confidence is not None:
        hits = [hit for hit in hits if (hit.confidence or 0) >= query.min_confidence]
    if query.rerank and hits:
        passages = [hit.variant or _with_headings(hit) for hit in hits]
        scores = load_reranker(query.rerank)(query.text or "", passages).tolist()
        reranked = [replace(hit, score=score) for hit, score in zip(hits, scores, strict=True)]
        hits, seen = [], Counter[str]()
        for hit in sorted(reranked, key=lambda hit: (-hit.score, hit.id)):
            seen[hit.id] += 1
            hits += [hit] * (seen[hit.id] <= query.per_record)
    return [replace(hit, text="") for hit in hits[: query.k]] if query.omit_text else hits[: query.k]


def _with_headings(hit: Hit) -> str:
    return "\n".join([*(each for each in hit.headings if each not in hit.excerpt), hit.excerpt])


def _ranked(
    query: Query, retrieval: Retrieval, scored: _Scored, scores: Doubles
) -> tuple[Offsets, list[Row]]:
    """The places of the hits in order, and their rows."""
    best = np.arange(len(scores))
    if np.count_nonzero(scored.position):
        best = best[within_cap(scores, scored.key, query.cap)]
    if len(best) > query.depth:
        best = best[_break_ties(retrieval, scored.key[best], scores[best], query.depth)]
    rows, losses = retrieval.rows(scored.key[best].tolist()), (-scores[best]).tolist()
    places = zip(losses, [row.id for row in rows], scored.position[best].tolist(), count(), strict=False)
    order = [place[-1] for place in sorted(places)[: query.depth]]
    return best[order], [rows[place] for place in order]


def _rival(scored: _Scored, scores: Doubles, best: Offsets) -> Offsets:
    """The next best passage, if any: of the first hit's own record too, but not one that goes on from it."""
    is_own = scored.key == scored.key[best[0]]
    if np.count_nonzero(is_own) == 1:
        return best[1:2]
    others = np.flatnonzero(~is_own | (np.abs(scored.position - scored.position[best[0]]) > 1))
    return others[np.argsort(-scores[others], kind="stable")[:1]]


def _hits(
    query: Query, rows: list[Row], chances: list[Any], positions: list[int], *figures: list[Any]
) -> list[Hit]:
    """`figures` are `_Scored`'s from `bm25` to `variant`, the scores and, under hybrid, their two parts."""
    terms, has_vector, hits = query.terms, _has_vector(query), []
    spans = [*map(Row.passage, rows, positions, strict=True)]
    matches = terms.matches([row.text for row in rows], spans) if terms else [[] for _ in rows]
    for row, span, matched, chance, bm25, cosine, euclidean, known, variant, score, *parts in zip(
        rows, spans, matches, chances, *figures, strict=True
    ):
        (start, end), outline = span, row.read_outline() if row.outline else None
        # A frozen dataclass's constructor makes a call for each field, which a quick search would feel.
        hits.append(hit := object.__new__(Hit))
        vars(hit).update(
            id=row.id,
            text=row.text,
            metadata=orjson.loads(row.metadata),
            score=score,
            cosine=cosine if has_vector else None,
            euclidean=euclidean if has_vector else None,
            known=known,
            passage=span,
            bm25=bm25 if terms else None,
            parts={"cosine": parts[0], "bm25": parts[1]} if parts else None,
            matches=matched,
            variant=row.variant_texts()[variant] if variant >= 0 else None,
            confidence=chance,
            excerpt=row.text[start:end],
            # A passage may open with several headings, and lies under them all.
            headings=list(outline.headings_at(end - 1)) if outline else [],
            page=outline and outline.page_at(start),
            line=outline and outline.line_at(start),
        )
    return hits


def _joined(parts: Sequence[Sequence[NDArray[Any]]]) -> Iterable[NDArray[Any]]:
    """Each column of these parts, end to end."""
    return parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))


def _has_vector(query: Query) -> bool:
    return query.vector is not None or query.tfidf is not None


def _shortlist(query: Query, segment: Candidates, fusion: _Fusion | None) -> tuple[Offsets, Doubles | None]:
    """Passages that include the segment's best and, where whole entries are compared, their cosines."""
    if not fusion:
        return _best_by_one(query, segment), None
    k, cap, least, doubtful = query.depth, query.cap, query.min_cosine, 0
    depth = max(k, _RESCORED) if fusion.by_entries else k
    # A passage outside the nearest can overtake them only by its keywords.
    matching = segment.matching(None if query.exact else 200 + 4 * k, max(2 * cap, _KEYWORD_CAP))
    found = distinct(np.concatenate([matching, segment.nearest("cosine", depth, cap)]))
    cosines = segment.cosines(found)
    if least is not None:
        found, cosines = found[kept := cosines >= least - ROUNDING], cosines[kept]
        doubtful = int(np.count_nonzero(cosines < least + ROUNDING))  # These may yet fail, once measured.
    scores, cap = np.add(*fusion.parts(cosines, segment.bm25(found))), cap + doubtful
    best = top_passages(scores, segment.keys(found), depth + doubtful, cap, ROUNDING / _LEAST_COSINE_STD)
    found = found[best]
    if not (fusion.by_entries and len(found)):
        return found, None
    # A query that is all but one of the wordings finds its entry, however unlike the others that one is.
    cosines = np.maximum(fusion.entry_cosines(segment, found), 4 * cosines[best].round(5) - 3)
    scores = np.add(*fusion.parts(cosines, segment.bm25(found)))
    best = top_passages(scores, segment.keys(found), k + doubtful, cap)
    return found[best], cosines[best]


def _best_by_one(query: Query, segment: Candidates) -> Offsets:
    k, least = query.depth, query.min_cosine

    def best(cap: int) -> Offsets:
        return segment.matching(k, cap) if query.rank_by == "bm25" else segment.nearest(query.metric, k, cap)

    if least is None or query.rank_by == "cosine":
        return best(query.cap)
    # Look deeper, until enough passages pass min_cosine or all that can have been seen.
    while len(found := best(k)) >= k:
        if count_hits(_score(query, segment, found).key, query.cap) >= query.depth:
            break
        near = segment.nearest("cosine", k, k)
        if len(near) < k or segment.cosines(near).min() < least - ROUNDING:
            return near[segment.bm25(near) > 0] if query.rank_by == "bm25" else near
        k *= 8
    return found


def _score(query: Query, segment: Candidates, passages: Offsets, meaning: Doubles | None = None) -> _Scored:
    """Those of the passages that pass min_cosine."""
    if _has_vector(query):
        cosine, euclidean, known, firsts = segment.measures(passages)
    else:
        (cosine, euclidean), known = np.zeros((2, len(passages))), np.ones(len(passages), np.bool_)
        firsts = np.arange(len(passages))
    best = firsts
    if len(cosine) > len(firsts):
        owners = np.arange(len(firsts)).repeat(np.diff(firsts, append=len(cosine)))
        best = np.lexsort((-cosine if query.metric == "cosine" else euclidean, owners))[firsts]
        cosine, euclidean, known = cosine[best], euclidean[best], known[best]
    scored = _Scored(
        segment.keys(passages),
        segment.positions(passages),
        segment.bm25(passages) if query.terms else np.zeros(len(passages)),
        cosine,
        euclidean,
        known,
        best - firsts - 1,
        cosine if meaning is None else meaning,
    )
    return scored if query.min_cosine is None else scored.take(cosine >= query.min_cosine)


def _break_ties(retrieval: Retrieval, keys: Offsets, scores: Doubles, k: int) -> Offsets:
    """The places of the `k` highest scores or a few more, in no order. A tie for the last goes by id."""
    places = top_k(scores, k)
    if len(places) <= k:
        return places
    is_tied = scores[places] == scores[places].min()
    sure, tied = places[~is_tied], places[is_tied]
    chosen = set(retrieval.first_by_id(listed := keys[tied].tolist(), k - len(sure)))
    return np.concatenate([sure, tied[[key in chosen for key in listed]]])
