"""A query and its options. The command's flags and the service's fields are made from this declaration."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:  # `textkin --help` reads this module, and must not wait for NumPy.
    from textkin.embeddings.tfidf import TfidfEncoder
    from textkin.indexer.search.bm25 import QueryTerms
    from textkin.indexer.search.filters import Filter

RankBy = Literal["hybrid", "cosine", "euclidean", "bm25"]
Metric = Literal["cosine", "euclidean"]

RERANKED = 50


@dataclass(kw_only=True)
class Query:
    k: int = field(default=10, doc="How many hits.")
    rank_by: RankBy | None = field(default=None, doc="By default hybrid for a text, and cosine for a vector.")
    where: dict[str, Any] | None = field(
        default=None, doc='A filter, such as {"year": {"$gte": 2020}}.', metadata={"metavar": "JSON"}
    )
    per_record: int = field(default=1, doc="How many passages of one record may be hits.")
    min_cosine: float | None = field(default=None, doc="Leave out hits that are less alike than this.")
    min_confidence: float | None = field(default=None, doc="Leave out hits that are less sure than this.")
    all_terms: bool = field(default=False, doc="Only records with every word of the query.")
    exact: bool = field(default=False, doc="Scan every record, however large the collection.")
    rerank: str | None = field(
        default=None, doc="Score the best hits again with a cross-encoder.", metadata={"metavar": "MODEL"}
    )
    omit_text: bool = field(default=False, doc="Leave each record's whole text out; the excerpt stays.")

    text: str | None = None
    vector: Any = None
    # The rest is derived on the way to the back end.
    filter: Filter | None = None
    terms: QueryTerms | None = None
    tfidf: TfidfEncoder | None = None
    """Stands in for the vector, since its weights depend on the records."""
    calibration: str | None = None
    """The model that gives its hits a confidence."""
    is_record: bool = False
    """Whether it is a stored record, and no one's question."""

    @property
    def depth(self) -> int:
        """How many hits the first stage gives. A hit's confidence depends on its lead, so at least two."""
        return max(self.k, RERANKED if self.rerank else 2 if self.text else 1)

    @property
    def cap(self) -> int:
        """How many of those may be one record's. A cross-encoder gets a choice, and still `k` records."""
        return max(self.per_record, self.depth // self.k if self.rerank else 1)

    @property
    def metric(self) -> Metric:
        return "euclidean" if self.rank_by == "euclidean" else "cosine"


OPTIONS = {option.name: option for option in fields(Query) if option.doc}
