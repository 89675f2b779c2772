"""Editing one record at a time, without losing what the request does not name."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from textkin.indexer import editing
from textkin.indexer.editing import Edit, Entry
from textkin.indexer.records import MAX_VARIANTS
from textkin.server.api import Routes
from textkin.server.schemas import MAX_BODY_BYTES, MAX_ITEMS, QueryString, Request
from textkin.server.service import service

route = Routes("entries", "/v1/collections")


class Chosen(QueryString):
    id: str | None = None
    """Left out, there is no `entry`, as for a record that is about to be added."""


class Content(Request):
    variants: Annotated[list[str], Field(max_length=MAX_VARIANTS)] | None = None
    metadata: dict[str, Any] = {}
    """The fields to set."""


class NewEntry(Content):
    text: str
    id: str | None = None
    """Left out, one is made up."""


class Change(Content):
    id: str
    text: str | None = None
    remove: Annotated[list[str], Field(max_length=MAX_ITEMS)] = []
    """The fields to remove."""
    version: str | None = None
    """The entry's when it was read. If it now has another, nothing is written."""


class EntryId(Request):
    id: str


class Undo(Request):
    undo: str


@dataclass(frozen=True)
class Form:
    entry: Entry | None
    answer_field: str
    """The field that holds the answer, or would."""
    usual_fields: dict[str, Any]
    """Those that other records have, each with a value that shows its type."""


@dataclass(frozen=True)
class Undoable:
    undo: str | None
    """Restores the record, and holds its text. Null if it is too large to be sent back."""


@route("GET", "/<name>/entry")
def read_entry(name: str, query: Chosen) -> Form:
    """Read a record for editing: with its version, its files and the collection's usual fields."""
    collection = service().store[name]
    entry = None if query.id is None else editing.read_entry(collection, query.id)
    usual = editing.usual_fields(collection)
    return Form(entry, editing.answer_field(entry.record.metadata if entry else {}, usual), usual)


@route("POST", "/<name>/entry", access="write", heavy=True, status=201)
def add_entry(name: str, body: NewEntry) -> Entry:
    """Add a record, unless its id is taken."""
    return editing.add_entry(service().store[name], body.id, Edit(body.text, body.variants, body.metadata))


@route("POST", "/<name>/entry/edit", access="write", heavy=True)
def edit_entry(name: str, body: Change) -> Entry:
    """Change a record's text, variants or fields. The change outlasts the next version of its table."""
    edit = Edit(body.text, body.variants, body.metadata, body.remove)
    return editing.edit_entry(service().store[name], body.id, edit, body.version)


@route("DELETE", "/<name>/entry", access="write", heavy=True)
def delete_entry(name: str, body: EntryId) -> Undoable:
    """Delete a record, and get what restores it."""
    undo = editing.delete_entry(service().store[name], body.id)
    # Written as JSON once more, it can be twice as long.
    return Undoable(undo if 2 * len(undo.encode()) < MAX_BODY_BYTES else None)


@route("POST", "/<name>/entry/restore", access="write", heavy=True)
def restore_entry(name: str, body: Undo) -> Entry:
    """Put a deleted record back whole, with its vectors and its source, unless its id is taken."""
    return editing.restore_entry(service().store[name], body.undo)
