"""From what a caller asks to a ranking: checking options, encoding queries, and reranking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.reranker import load_reranker
from textkin.embeddings.tfidf import TfidfEncoder
from textkin.errors import InputError
from textkin.indexer.backend import Head, Table
from textkin.indexer.bm25 import QueryTerms
from textkin.indexer.filters import Where, parse_filter
from textkin.indexer.ranking import Question, RankBy, Request
from textkin.indexer.records import Hit, check_vectors
from textkin.runtime.network import Floats
from textkin.text.checks import check_count, text_fault

_RERANKED = 50
_QUICK_HITS = 100
_QUICK_CHARACTERS = 500


class Refinements(TypedDict, total=False):
    exact: bool
    """Scan every record, however large the collection."""
    min_cosine: float | None
    all_terms: bool
    """Only records that hold every word of the query."""
    rerank: str | None
    """A cross-encoder, by hub name or folder, that scores the best candidates again."""


@dataclass(frozen=True)
class Query:
    text: str | None
    vector: ArrayLike | None

    @staticmethod
    def of(query: str | ArrayLike, vector: ArrayLike | None = None, name: str = "The query") -> Query:
        if query is None:
            raise InputError(f"{name} is None. Give a text or a vector.", param="query")
        if not isinstance(query, str):
            if vector is not None:
                raise InputError(
                    "`vector` goes with a text query. Give one of the two as text, or leave it out.",
                    param="vector",
                )
            return Query(None, query)
        if fault := text_fault(query):
            raise InputError(f"{name} {fault}", param="query")
        return Query(query, vector)


class Search:
    """Checked options, ready to be put to any back end."""

    def __init__(self, k: int, rank_by: RankBy | None, where: Where | None, refinements: Refinements) -> None:
        if unknown := refinements.keys() - Refinements.__annotations__:
            raise InputError(
                f"A search has no option {unknown.pop()!r}. Use {', '.join(Refinements.__annotations__)}."
            )
        if rank_by not in (None, *get_args(RankBy)):
            raise InputError(
                f"Unknown ranking {rank_by!r}. Use {', '.join(get_args(RankBy))}.", param="rank_by"
            )
        least = refinements.get("min_cosine")
        if least is not None and not (
            isinstance(least, int | float | np.floating) and -1 <= float(least) <= 1
        ):
            raise InputError(f"min_cosine is {least!r}. Give a number from -1 to 1.", param="min_cosine")
        self.k, self._rank_by, self._rerank = check_count(k, "k"), rank_by, refinements.get("rerank")
        depth = max(self.k, _RERANKED) if self._rerank else self.k
        exact, all_terms = refinements.get("exact", False), refinements.get("all_terms", False)
        self._request = Request(depth, "hybrid", parse_filter(where), exact, least, all_terms)

    def question(
        self, query: Query, head: Head, encoded: Floats | None, tfidf: TfidfEncoder | None
    ) -> Question:
        request = self._settled(query, has_vector=bool(head.spec) or query.vector is not None, dim=head.dim)
        vector = encoded if query.vector is None else check_vectors(query.vector, (head.dim,), "query")
        needs_terms = request.all_terms or request.rank_by in ("hybrid", "bm25")
        terms = (
            QueryTerms(query.text, phrases=request.rank_by == "hybrid")
            if query.text and needs_terms
            else None
        )
        return Question(request, query.text, vector, terms, tfidf)

    def is_quick(self, query: Query) -> bool:
        """Whether other searches can afford to wait for this one."""
        request = self._request
        plain = not request.exact and request.min_cosine is None and request.k <= _QUICK_HITS
        return plain and len(query.text or "") <= _QUICK_CHARACTERS

    def finish(self, query: Query, hits: list[Hit]) -> list[Hit]:
        """Reranks, which is slow and so runs after the transaction."""
        if not self._rerank or not hits:
            return hits[: self.k]
        scores = load_reranker(self._rerank)(
            query.text or "", [hit.text[slice(*hit.passage)] for hit in hits]
        )
        rescored = [
            replace(hit, score=score) for hit, score in zip(hits, np.asarray(scores).tolist(), strict=True)
        ]
        return sorted(rescored, key=lambda hit: (-hit.score, hit.id))[: self.k]

    def _settled(self, query: Query, *, has_vector: bool, dim: int) -> Request:
        request = self._request
        rank_by = self._rank_by or ("cosine" if query.text is None else "hybrid" if has_vector else "bm25")
        if query.text is None and (rank_by in ("hybrid", "bm25") or request.all_terms or self._rerank):
            raise InputError(
                "hybrid, bm25, all_terms and rerank need words. "
                "Give a text query, or rank by cosine or euclidean.",
                param="rank_by",
            )
        if not has_vector and (rank_by != "bm25" or request.min_cosine is not None):
            raise InputError(
                "This collection holds your own vectors, so a text has no cosine. "
                "Give `vector` too, or rank by bm25.",
                param="rank_by",
            )
        if query.vector is not None and not dim:
            raise InputError("A tfidf collection is searched by text. Give the query as text.", param="query")
        return replace(request, rank_by=rank_by)


Asked = tuple[Search, Query]


def questions(table: Table, asked: Sequence[Asked], encoder: Callable[[Table], Encoder]) -> list[Question]:
    """The texts are all encoded at once."""
    head = table.head
    texts = [query.text for _, query in asked if query.text and query.vector is None and head.spec]
    model = encoder(table) if texts else None
    # Until its encoder is fitted, a collection has no records.
    encoded = iter(model.embed(texts, "query").comparable() if model and head.dim and head.fitted else ())
    tfidf = model if isinstance(model, TfidfEncoder) else None
    return [
        search.question(query, head, next(encoded, None) if query.vector is None else None, tfidf)
        for search, query in asked
    ]
