"""The four rankings: how a record's figures become its score, and its hit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from textkin.embeddings.tfidf import TfidfEncoder
from textkin.indexer.backend import NewRow, Row, spans
from textkin.indexer.bm25 import QueryTerms
from textkin.indexer.columns import Mask
from textkin.indexer.filters import Filter
from textkin.indexer.records import Hit
from textkin.runtime.network import Doubles, Floats

RankBy = Literal["hybrid", "cosine", "euclidean", "bm25"]
Metric = Literal["cosine", "euclidean"]

ROUNDING = 4e-6
"""Generous for a float32 product of unit vectors. Whatever it leaves in doubt is measured in float64."""
LEAST_DEVIATION = 1e-3
SAMPLE = 512
"""This many vectors stand for a collection when a query's cosines are standardised."""


@dataclass(frozen=True)
class Request:
    k: int
    rank_by: RankBy
    where: Filter | None
    exact: bool
    min_cosine: float | None
    all_terms: bool

    @property
    def metric(self) -> Metric:
        return "euclidean" if self.rank_by == "euclidean" else "cosine"

    @property
    def keyword_candidates(self) -> int:
        return 200 + 4 * self.k


class Question(NamedTuple):
    """One query, checked and encoded. `terms` is None where keywords play no part."""

    request: Request
    text: str | None
    vector: Floats | None
    terms: QueryTerms | None
    tfidf: TfidfEncoder | None
    """Stands in for the vector, since its weights depend on the records."""


class Measured(NamedTuple):
    """The true figures of each record's best passage."""

    cosine: Doubles
    euclidean: Doubles
    passage: NDArray[np.int64]
    """Counted within the record."""
    known: Mask

    @staticmethod
    def nothing(count: int) -> Measured:
        return Measured(np.zeros(count), np.zeros(count), np.zeros(count, np.int64), np.ones(count, np.bool_))

    @staticmethod
    def best(
        cosine: Doubles, euclidean: Doubles, known: Mask, firsts: NDArray[np.int64], metric: Metric
    ) -> Measured:
        """From every passage's figures, and where each record's first stands among them."""
        best = firsts
        if len(cosine) > len(firsts):
            owners = np.arange(len(firsts)).repeat(np.diff(firsts, append=len(cosine)))
            best = np.lexsort((-cosine if metric == "cosine" else euclidean, owners))[firsts]
        return Measured(cosine[best], euclidean[best], best - firsts, known[best])


class Fusion(NamedTuple):
    """Puts cosines and BM25 scores on one scale, where they can be added."""

    centre: float
    deviation: float
    mean: float
    factor: float

    def parts(self, cosines: Doubles, bm25: Doubles) -> tuple[Doubles, Doubles]:
        by_meaning = (cosines - self.centre) / max(self.deviation, LEAST_DEVIATION)
        return by_meaning, (bm25 - self.mean) * self.factor + 0.0


def scores_of(rank_by: RankBy, measured: Measured, bm25: Doubles, fusion: Fusion | None) -> Doubles:
    if fusion:
        return np.add(*fusion.parts(measured.cosine, bm25))
    return measured.cosine if rank_by == "cosine" else bm25 if rank_by == "bm25" else 0.0 - measured.euclidean


def hits_of(
    question: Question,
    rows: Sequence[Row | NewRow],
    measured: Measured,
    bm25: Doubles,
    fusion: Fusion | None,
) -> list[Hit]:
    """Best first, and ties by id."""
    terms, has_vector = question.terms, question.vector is not None or question.tfidf is not None
    passages = [spans(row)[place] for row, place in zip(rows, measured.passage.tolist(), strict=True)]
    matches = terms.matches([row.text for row in rows], passages) if terms else [[] for _ in rows]
    both = fusion.parts(measured.cosine, bm25) if fusion else ()
    scores = np.add(*both) if both else scores_of(question.request.rank_by, measured, bm25, None)
    columns = (
        each.tolist() for each in (scores, bm25, measured.cosine, measured.euclidean, measured.known, *both)
    )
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
            keywords if terms else None,
            {"cosine": parts[0], "bm25": parts[1]} if parts else None,
            matched,
        )
        for row, passage, matched, score, keywords, cosine, euclidean, known, *parts in zip(
            rows, passages, matches, *columns, strict=True
        )
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))
