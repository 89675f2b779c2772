"""One record at a time, as an operator edits it: what they do not change stays, and so does its source."""

import base64
import hmac
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from textkin.errors import ConflictError, InputError, NotFoundError
from textkin.files.entries import is_answer
from textkin.indexer import writing
from textkin.indexer.backend import Meta, RecordSource, Transaction
from textkin.indexer.collection import Collection
from textkin.indexer.encoders import packed_state
from textkin.indexer.ingest.edits import is_edited, stamped
from textkin.indexer.ingest.read import UPLOAD, file_and_sheet
from textkin.indexer.records import Record, Row, check_ids, check_record
from textkin.runtime.cache import digest

_SAMPLE = 20


@dataclass(frozen=True)
class Entry:
    record: Record
    version: str
    """Give it with an edit, which is then refused if the record has changed meanwhile."""
    files: list[str]
    """The names of those that gave it."""
    is_document: bool
    """Whether it is a whole file, whose text cannot be edited."""
    is_edited: bool
    """Whether it differs from its row in a table."""


@dataclass(frozen=True)
class Edit:
    """What is None stays as it is."""

    text: str | None = None
    variants: Sequence[str] | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """The fields to set."""
    remove: Sequence[str] = ()


def read_entry(collection: Collection, id_: str) -> Entry:
    with collection.reading() as transaction:
        return _entry(*_stored(transaction, id_))


def usual_fields(collection: Collection) -> dict[str, Any]:
    """The fields of some of the records, each with one of its values."""
    found: dict[str, Any] = {}
    with collection.reading() as transaction:
        for row in transaction.page("", _SAMPLE):
            for name, value in orjson.loads(row.metadata).items():
                if found.get(name) is None:
                    found[name] = value
    return found


def answer_field(*fields: Mapping[str, Any]) -> str:
    """The name under which the first of these that has an answer holds it."""
    names = (name for each in fields for name, value in each.items() if isinstance(value, str | None))
    return next(filter(is_answer, names), "answer")


def add_entry(collection: Collection, id_: str | None, edit: Edit) -> Entry:
    """Never replaces a record. Without an id it gets one that no sheet's numbering will reach."""
    if not collection.info().encoder:
        raise InputError(t"{collection.name} holds your own vectors. Write the record with its vector.")
    [id_] = check_ids([id_ or secrets.token_hex(8)])
    row = _edited(Row(id_, "", "{}"), edit, needs_text=True)
    while not (stored := _write(collection, None, row, [])):
        if id_ in collection:
            raise _taken(id_)
    return _entry(stored, [])


def edit_entry(collection: Collection, id_: str, edit: Edit, version: str | None = None) -> Entry:
    while True:
        with collection.reading() as transaction:
            (old, claims), has_encoder = _stored(transaction, id_), bool(transaction.meta.spec)
        entry = _entry(old, claims)
        if version not in (None, entry.version):
            raise ConflictError(
                "The record has changed since it was opened. Nothing was written. Open it again.",
                param="version",
            )
        if entry.is_document and edit.text not in (None, old.text):
            raise InputError(
                "An edit would lose this document's headings and pages. Change its file, and index it again.",
                param="text",
            )
        new = _edited(old, edit, needs_text=has_encoder)
        claims = [stamped(claim, old, new) for claim in claims]
        if stored := _write(collection, old, new, claims):
            return _entry(stored, claims)


def delete_entry(collection: Collection, id_: str) -> str:
    """Returns all that was stored of it, for `restore_entry`. The store keeps nothing."""
    with collection.writing() as transaction:
        row, claims = _stored(transaction, id_)
        transaction.write(deleting=[id_])
        meta = transaction.meta
    blobs = [base64.b64encode(each or b"").decode() for each in row[5:]]
    content = orjson.dumps([row[:5], blobs, [*map(tuple, claims)]]).decode()
    return f"{_signature(meta, content)} {content}"


def restore_entry(collection: Collection, undo: str) -> Entry:
    signature, _, content = undo.partition(" ")
    with collection.writing() as transaction:
        # What is signed came from this collection under this encoder, so its vectors and offsets are sound.
        if not hmac.compare_digest(signature.encode(), _signature(transaction.meta, content).encode()):
            raise ConflictError(
                "This record was not deleted from the collection as it now is. Add it again.", param="undo"
            )
        fields, blobs, sources = orjson.loads(content)
        spans, vectors, entry = map(base64.b64decode, blobs)
        row = Row(*fields)._replace(spans=spans or None, vectors=vectors, entry=entry)
        claims = [RecordSource(*each) for each in sources]
        if transaction.get([row.id]):
            raise _taken(row.id)
        writing.put(transaction, [row], claims, force=True)
    return _entry(row, claims)


def _stored(transaction: Transaction, id_: str) -> tuple[Row, list[RecordSource]]:
    if row := transaction.get(check_ids([id_]), vectors=True).get(id_):
        return row, transaction.sources([id_])
    name = transaction.meta.name
    raise NotFoundError(t"The collection {name!r} has no record {id_!r}. Check the id.", param="id")


def _entry(row: Row, claims: Sequence[RecordSource]) -> Entry:
    tables, outline = [file_and_sheet(claim.origin)[0] for claim in claims], row.read_outline()
    files = [(name or row.id).removeprefix(UPLOAD).rpartition("/")[2] for name in tables]
    is_document = not all(tables) or bool(outline.pages or outline.lines)
    return Entry(row.record(), digest(row[:4]), files, is_document, any(map(is_edited, claims)))


def _edited(old: Row, edit: Edit, *, needs_text: bool) -> Row:
    before = old.record()
    kept = {name: value for name, value in before.metadata.items() if name not in edit.remove}
    fields = {
        "id": old.id,
        "text": old.text if edit.text is None else edit.text,
        "metadata": {**kept, **edit.metadata},
        "variants": before.variants if edit.variants is None else edit.variants,
    }
    try:
        new = check_record(fields, needs_text)
    except InputError as error:
        raise InputError(t"The record cannot be saved: {error}") from None
    # A new wording is stored as an added one, which outlasts the next version of the file.
    wanted, given = new.variant_texts(), orjson.loads(old.variants)
    variants = orjson.dumps([each for each in given if each in wanted]).decode()
    return new._replace(variants=variants, outline=old.outline if new.text == old.text else "").adding(wanted)


def _write(collection: Collection, old: Row | None, new: Row, claims: Sequence[RecordSource]) -> Row | None:
    """None, and nothing written, if the stored row or the encoder is no longer the one that was read."""
    meta, encoder = collection.bind()
    if encoder:
        known: dict[object, Row] = {old.content(): old} if old else {}
        [new], encoder = writing.encoded_rows([new], encoder, meta.passage_tokens, known, fit=not meta.fitted)
    elif old:
        new = new._replace(vectors=old.vectors)
    with collection.writing() as transaction:
        if transaction.meta.token != meta.token or transaction.get([new.id], vectors=True).get(new.id) != old:
            return None
        if encoder and not (transaction.meta.fitted or transaction.freeze(packed_state(encoder))):
            return None
        writing.put(transaction, [new], claims, force=True)
    return new


def _taken(id_: str) -> ConflictError:
    return ConflictError(t"Another record has the id {id_!r}. Nothing was written.", param="id")


def _signature(meta: Meta, content: str) -> str:
    return hmac.digest(meta.token.encode(), content.encode(), "sha256").hex()
