"""Collections, their records and search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import Annotated, Any, TypedDict

from pydantic import Field, SkipValidation, create_model

from textkin.errors import InputError
from textkin.files.entries import is_answer
from textkin.indexer.collection import Collection, Info
from textkin.indexer.duplicates import Duplicate
from textkin.indexer.ingest.sources import SourceInfo
from textkin.indexer.querying import check_query
from textkin.indexer.records import Hit, Record, Written
from textkin.indexer.search.filters import Where
from textkin.indexer.search.query import OPTIONS, Query
from textkin.server.api import Routes
from textkin.server.protocol import within_limit
from textkin.server.schemas import (
    MAX_ITEMS,
    MAX_K,
    MAX_QUERIES,
    QueryString,
    Request,
    Text,
    check_size,
    example,
)
from textkin.server.service import service

route = Routes("collections", "/v1/collections")

_READ_AT_ONCE = 256

Ids = Annotated[list[str], Field(max_length=MAX_ITEMS)]


class NewCollection(Request):
    model_config = example(name="notes")

    name: str
    encoder: str | None = None
    """Left out, the server's default; null, your own vectors."""
    dim: int | None = None
    passage_tokens: int | None = None
    """The most tokens in a passage; 256 by default."""


class NewRecord(Request):
    id: str
    text: str = ""
    metadata: dict[str, Any] | None = None
    variants: list[str] | None = None


class Upsert(Request):
    # The collection checks each record, and its messages name the one at fault.
    records: Annotated[list[SkipValidation[NewRecord]], Field(max_length=MAX_ITEMS)]
    vectors: list[list[float]] | None = None


class Deletion(Request):
    ids: Ids | None = None
    where: dict[str, Any] | None = None


class SourceName(Request):
    source: str


class Page(QueryString):
    id: list[str] = []
    """As many as fit an address of 64 KB."""
    after: str = ""
    limit: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = 100


_declared: dict[str, Any] = {
    name: (each.type, Field(each.default, description=each.doc)) for name, each in OPTIONS.items()
}


class Ranking(create_model("Options", __base__=Request, **_declared)):  # type: ignore[misc]
    """A query's options, but that k has a limit, and the operator chooses the cross-encoder."""

    k: Annotated[int, Field(ge=1, le=MAX_K, description=OPTIONS["k"].doc)] = Query.k
    rerank: Annotated[bool, Field(description=OPTIONS["rerank"].doc)] = False

    def arguments(self) -> dict[str, Any]:
        if self.rerank and not service().reranker:
            raise InputError(
                "No reranker is enabled here. Ask the operator to add `--reranker MODEL`.", param="rerank"
            )
        return {**vars(self), "rerank": service().reranker if self.rerank else None}


class Search(Ranking):
    model_config = example(query="forgot my login", k=3)

    query: Text | list[float]
    vector: list[float] | None = None
    """The text's own vector, in a collection of your own vectors."""
    draft: bool = False
    """The query may be half typed, so it is not kept as unanswered. This does not go with `vector`."""


class SearchMany(Ranking):
    queries: Annotated[list[Text | list[float]], Field(max_length=MAX_QUERIES)]


class Neighbours(Ranking):
    id: str


class Duplicates(Request):
    min_cosine: float = 0.95
    min_overlap: float = 0.6
    ignore_numbers: bool = False


@dataclass(frozen=True)
class Collections:
    collections: list[Info]


@dataclass(frozen=True)
class Dropped:
    dropped: str


@dataclass(frozen=True)
class Deleted:
    deleted: int


@dataclass(frozen=True)
class Hits:
    hits: list[Hit]


class Warned(TypedDict, total=False):
    warnings: list[str]
    """Only if the filter names a field that no record has."""


class Annotations(Warned, total=False):
    answer_fields: list[str]
    """Only if some of these records' fields hold answers."""


class Records(Annotations):
    records: list[Record]


class Found(Annotations):
    hits: list[Hit]


class ManyHits(Warned):
    results: list[Hits]


@dataclass(frozen=True)
class SourceList:
    sources: list[SourceInfo]


@dataclass(frozen=True)
class Groups:
    groups: list[list[Duplicate]]


@route("GET", "")
def list_collections() -> Collections:
    """List the collections."""
    return Collections(service().store.collections())


@route("POST", "", access="write", status=201)
def create_collection(body: NewCollection) -> Info:
    """Create a collection."""
    own_vectors = body.encoder is None and "encoder" in body.model_fields_set
    encoder = None if own_vectors else service().encoder(body.encoder)
    return service().store.create(body.name, encoder, body.dim, passage_tokens=body.passage_tokens).info()


@route("GET", "/<name>")
def describe_collection(name: str) -> Info:
    """Describe a collection."""
    return service().store[name].info()


@route("DELETE", "/<name>", access="write", heavy=True)
def drop_collection(name: str) -> Dropped:
    """Delete a collection and all of its records."""
    service().store.drop(name)
    return Dropped(name)


@route("POST", "/<name>/records", access="write", heavy=True)
def upsert_records(name: str, body: Upsert) -> Written:
    """Add records, replacing those with the same ids: all of them, or on an error none."""
    records: list[Any] = body.records
    return service().store[name].upsert(records, body.vectors)


@route("GET", "/<name>/records")
def read_records(name: str, query: Page) -> Records:
    """Read the records with the given ids, or the page that follows an id."""
    collection = service().store[name]

    def paged(after: str, left: int) -> Iterator[Record]:
        while left and (page := collection.page(after, min(left, _READ_AT_ONCE))):
            yield from page
            after, left = page[-1].id, left - len(page)

    chosen = chain.from_iterable(map(collection.get, batched(query.id, _READ_AT_ONCE, strict=False)))
    records = chosen if query.id else paged(query.after, query.limit)
    answers = set[str]()

    def noting(record: Record) -> Record:
        answers.update(filter(is_answer, record.metadata))
        return record

    page: Records = {"records": within_limit(map(noting, records), "Ask for fewer records at a time.")}
    return {**page, "answer_fields": sorted(answers)} if answers else page


@route("DELETE", "/<name>/records", access="write", heavy=True)
def delete_records(name: str, body: Deletion) -> Deleted:
    """Delete the records that have these ids, that pass this filter, or both."""
    return Deleted(service().store[name].delete(body.ids, body.where))


@route("GET", "/<name>/sources")
def list_sources(name: str) -> SourceList:
    """List the files, folders and uploads that the collection was indexed from."""
    return SourceList(service().store.sources(name))


@route("DELETE", "/<name>/sources", access="write", heavy=True)
def remove_source(name: str, body: SourceName) -> Deleted:
    """Forget a source, and delete the records that only it gave."""
    return Deleted(service().store.remove_source(name, body.source))


@route("POST", "/<name>/search")
def search(name: str, body: Search) -> Found:
    """Find the best records for a text or a vector."""
    collection, options = service().store.handle(name), body.arguments()
    if not options.pop("draft"):
        hits = collection.search(**options)
    elif options.pop("vector") is None:
        [hits] = collection.search_many([options.pop("query")], **options)
    else:
        raise InputError("`draft` does not go with `vector`. Leave one out.", param="draft")
    return {"hits": within_limit(hits, "Lower k."), **annotations(collection, body.where, hits)}


@route("POST", "/<name>/search-many", heavy=True)
def search_many(name: str, body: SearchMany) -> ManyHits:
    """Run several queries together."""
    check_size(body.queries, "queries")
    for position, query in enumerate(body.queries):
        check_query(query, {}, name=t"Query {position}")
    collection, options = service().store[name], body.arguments()
    blocks = batched(options.pop("queries"), MAX_K // body.k, strict=False)
    found = (Hits(hits) for block in blocks for hits in collection.search_many(block, **options))
    results = within_limit(found, "Lower k, or send fewer queries.")
    return {"results": results, **_warned(collection, body.where)}


def _warned(collection: Collection, where: Where | None, *, has_hits: bool = False) -> Warned:
    warnings = where and collection.filter_warnings(where, has_hits=has_hits)
    return {"warnings": warnings} if warnings else {}


def annotations(collection: Collection, where: Where | None, found: Sequence[Hit | Record]) -> Annotations:
    notes = Annotations()
    if warned := _warned(collection, where, has_hits=bool(found)):
        notes["warnings"] = warned["warnings"]
    if answers := sorted(filter(is_answer, {field for each in found for field in each.metadata})):
        notes["answer_fields"] = answers
    return notes


@route("POST", "/<name>/neighbours")
def neighbours(name: str, body: Neighbours) -> Found:
    """Find the other records most like a stored one."""
    hits = (collection := service().store[name]).neighbours(**body.arguments())
    return {"hits": within_limit(hits, "Lower k."), **annotations(collection, body.where, hits)}


@route("POST", "/<name>/duplicates", heavy=True)
def duplicates(name: str, body: Duplicates) -> Groups:
    """Find groups of near-duplicates."""
    return Groups(within_limit(service().store[name].duplicates(**vars(body)), "Run `textkin dedupe`."))
