"""The requests that the service accepts, and their limits."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from textkin.indexer.ranking import RankBy

MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_ITEMS = 10_000
MAX_K = 1000
MAX_PAIRS = 100_000
MAX_QUERIES = 1000
MAX_QUERY_CHARACTERS = 100_000

Text = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)]
Ids = Annotated[list[str], Field(max_length=MAX_ITEMS)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class NewCollection(Request):
    name: str
    encoder: str | None = None
    """Left out, the server's default; null, the client's own vectors."""
    dim: int | None = None


class Upsert(Request):
    records: Annotated[list[Any], Field(max_length=MAX_ITEMS)]
    vectors: list[list[float]] | None = None


class Deletion(Request):
    ids: Ids | None = None
    where: dict[str, Any] | None = None


class Page(Request):
    model_config = ConfigDict(strict=False)

    id: Ids | None = None
    after: str = ""
    limit: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = 100


class Ranking(Request):
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 10
    rank_by: RankBy | None = None
    where: dict[str, Any] | None = None
    exact: bool = False
    min_cosine: float | None = None
    all_terms: bool = False
    rerank: bool = False


class Search(Ranking):
    query: Text | list[float]
    vector: list[float] | None = None


class SearchMany(Ranking):
    queries: Annotated[list[Text | list[float]], Field(max_length=MAX_QUERIES)]


class Neighbours(Ranking):
    id: str


class Duplicates(Request):
    min_cosine: float = 0.95
    min_overlap: float = 0.6


class Pair(Request):
    text1: Text
    text2: Text
    encoder: str | None = None


class Compare(Request):
    text1: Text | None = None
    text2: Text | None = None
    pairs: Annotated[list[list[Text | float | bool | None]], Field(max_length=MAX_PAIRS)] | None = None
    encoders: Annotated[list[str], Field(min_length=1)] | None = None
    fit: bool = True
    report: bool = False


class NewWords(Request):
    texts: list[str]
    k: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = 100
    min_count: int = 5
    max_length: int = 6
    min_cohesion: float = 1.5
    min_entropy: float = 1.0
    unknown_only: bool = False
