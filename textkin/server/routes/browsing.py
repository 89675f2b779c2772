"""Looking through a collection: records by filter, the fields to filter by, and a record a part at a time."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from textkin.indexer import browsing
from textkin.indexer.browsing import FieldValues, Spellings
from textkin.indexer.excerpts import Part, read_part
from textkin.indexer.records import Record
from textkin.indexer.search.filters import parse_filter
from textkin.server.api import Routes
from textkin.server.protocol import within_limit
from textkin.server.routes.collections import Annotations, annotations
from textkin.server.schemas import MAX_K, QueryString, Request, Text
from textkin.server.service import service

route = Routes("collections", "/v1/collections")

Offset = Annotated[int, Field(ge=0, le=2**31)]


class Listing(Request):
    where: dict[str, Any] | None = None
    offset: Offset = 0
    limit: Annotated[int, Field(ge=1, le=MAX_K)] = 100
    characters: Offset | None = None
    """Cut each text to this length."""


class Typed(Request):
    field: Text
    value: Text


class Span(QueryString):
    id: str
    start: Offset = 0
    end: Offset | None = None
    """By default, 20,000 characters after the start."""


class Listed(Annotations):
    records: list[Record]
    total: int | None
    """How many pass the filter; null on Milvus."""


@dataclass(frozen=True)
class Fields:
    fields: list[FieldValues]


@route("POST", "/<name>/list")
def list_records(name: str, body: Listing) -> Listed:
    """List the records that pass a filter, by id."""
    collection = service().store[name]
    rows, total = browsing.listed(collection.backend, name, parse_filter(body.where), body.offset, body.limit)
    records = [replace(row.record(), text=row.text[: body.characters]) for row in rows]
    listed = within_limit(records, "Ask for fewer records at a time.")
    return {"records": listed, "total": total, **annotations(collection, body.where, records)}


@route("GET", "/<name>/fields")
def list_fields(name: str) -> Fields:
    """List the fields of a sample of the records, each with its commonest values."""
    return Fields(browsing.common_values(service().store[name].backend, name))


@route("POST", "/<name>/spellings")
def find_spellings(name: str, body: Typed) -> Spellings:
    """Find how the records spell a field and a value that someone typed."""
    return browsing.spellings(service().store[name].backend, name, body.field, body.value)


@route("GET", "/<name>/text")
def read_text(name: str, query: Span) -> Part:
    """Read a part of a record's text, with its headings and pages."""
    end = query.start + 20_000 if query.end is None else query.end
    return read_part(service().store[name].backend, name, query.id, query.start, end)
