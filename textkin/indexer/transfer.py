"""Whole collections: export, import and re-encoding. A new one takes its name only once complete."""

import base64
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from safetensors import SafetensorError

from textkin.embeddings.encoder import Encoder
from textkin.errors import ConflictError, InputError
from textkin.files.output import replacing
from textkin.files.source import Source
from textkin.indexer import snapshots, writing
from textkin.indexer.binding import Encoders, fingerprint, packed_state, portable, stored_width
from textkin.indexer.collection import Collection
from textkin.indexer.database import Database, NewRow, Row
from textkin.indexer.ranking import spans
from textkin.indexer.records import MAX_DIM, Checked, check_record, check_vectors

EXPORT_FORMAT = 1
_BATCH = 4096
_DRAFT = ".draft"
"""No user's collection can have this name."""


def export_collection(database: Database, name: str, path: Path) -> int:
    if Source(path, str(path)).plain_name.name != path.name:
        raise InputError(f"An export is not compressed. Name it {path.stem}, and compress it afterwards.")
    with database.reading() as transaction:
        table = transaction.table(name)
        head, state = table.head, table.state()
        header = {
            "textkin": EXPORT_FORMAT,
            "encoder": head.spec,
            "fingerprint": head.fingerprint,
            "dim": head.dim,
            "state": state and base64.b64encode(state).decode(),
            "records": head.records,
        }
        with replacing(path) as file:
            file.write(orjson.dumps(header) + b"\n")
            for rows in table.rows(0, 512):
                vectors = table.vectors([row.key for row in rows])
                for row in rows:
                    passages = spans(row)
                    matrix = np.frombuffer(vectors[row.key], "<f4").reshape(len(passages), head.dim)
                    record = {
                        "id": row.id,
                        "text": row.text,
                        "metadata": orjson.Fragment(row.metadata),
                        "passages": passages,
                        "vectors": matrix,
                    }
                    file.write(
                        orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
                    )
    return head.records


def import_collection(database: Database, encoders: Encoders, name: str, path: Path) -> None:
    source = Source(path, str(path), "utf-8")
    lines = ((number, line) for number, line in enumerate(source.lines(), 1) if line.strip())
    with _blaming(source, 1):
        header = orjson.loads(next(lines, (1, ""))[1])
        if header["textkin"] != EXPORT_FORMAT:
            raise InputError(
                f"its format is {header['textkin']}, and this textkin reads {EXPORT_FORMAT}. Upgrade textkin."
            )
        spec, dim, promised = (
            header["encoder"] and str(header["encoder"]),
            int(header["dim"]),
            int(header["records"]),
        )
        identity, state = header["fingerprint"], header["state"] and base64.b64decode(header["state"])
        if not (0 if spec else 1) <= dim <= MAX_DIM or (spec and not orjson.loads(identity).keys()):
            raise ValueError
        if state:
            snapshots.unpack(state)
    with database.reading() as transaction:
        if name in [head.name for head in transaction.heads()]:
            raise ConflictError(
                f"The collection {name!r} exists. Drop it, or import under another name.", param="name"
            )
    with _drafting(database, encoders, spec, identity, dim) as draft:
        while batch := [_imported_row(source, *line, dim) for line in islice(lines, _BATCH)]:
            with database.writing() as transaction:
                writing.put(
                    transaction.table(_DRAFT),
                    list({row.id: row for row in batch}.values()),
                    text_decides_vectors=False,
                )
        if len(draft) != promised:
            raise source.fault(None, f"it has {len(draft):,} of its {promised:,} records. Export it again.")
        draft.optimize()
        with database.writing() as transaction:
            table = transaction.table(_DRAFT)
            if promised or state:
                table.freeze(state)
            table.rename(name)


def reencode_collection(
    database: Database, encoders: Encoders, name: str, encoder: Encoder, advance: Callable[[int], None]
) -> None:
    with database.reading() as transaction:
        number = transaction.table(name).head.number
    with _drafting(
        database, encoders, portable(encoder.spec), fingerprint(encoder), stored_width(encoder)
    ) as draft:
        fitted, start = bool(encoder.state()), 0

        def encode(rows: list[Row]) -> list[NewRow]:
            nonlocal encoder, fitted, start
            if blank := next((row for row in rows if not row.text), None):
                raise InputError(
                    f"The record {blank.id!r} has no text to encode. Give it some, or delete it."
                )
            records = [Checked(row.id, row.text, row.metadata) for row in rows]
            made, encoder = writing.encoded_rows(records, encoder, {}, fit=not fitted)
            fitted, start = True, rows[-1].key + 1
            advance(len(rows))
            return made

        while True:
            with database.reading() as transaction:
                rows = next(transaction.table(name).rows(start, _BATCH), [])
            if rows:
                made = encode(rows)
                with database.writing() as transaction:
                    writing.put(transaction.table(_DRAFT), made, text_decides_vectors=False)
            if len(rows) < _BATCH // 16:
                break
        draft.optimize()
        # Writers wait only while the last few changes are carried over.
        with database.writing() as transaction:
            old, new = transaction.table(name), transaction.table(_DRAFT)
            if old.head.number != number:
                raise ConflictError(f"The collection {name!r} was replaced meanwhile. Re-encode it again.")
            for rows in old.rows(start, _BATCH):
                writing.put(new, encode(rows), text_decides_vectors=False)
            new.write(deleting=new.keys_missing_from(old))
            new.copy_claims(old)
            if fitted:
                new.freeze(packed_state(encoder))
            old.drop()
            new.rename(name)


@contextmanager
def _drafting(
    database: Database, encoders: Encoders, spec: str | None, identity: str | None, dim: int
) -> Iterator[Collection]:
    def discard() -> None:
        with database.writing() as transaction:
            transaction.discard(_DRAFT)

    with database.file_lock("draft.lock"):
        discard()  # A killed process may have left one.
        with database.writing() as transaction:
            transaction.create(_DRAFT, spec, identity, dim)
        try:
            yield Collection(database, encoders, _DRAFT)
        finally:
            discard()


@contextmanager
def _blaming(source: Source, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise source.fault(line, str(error)) from None
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, SafetensorError):
        raise source.fault(
            line, "this is not as `collections export` writes it. For other files, use `textkin index`."
        ) from None


def _imported_row(source: Source, number: int, line: str, dim: int) -> NewRow:
    with _blaming(source, number):
        item: dict[str, Any] = orjson.loads(line)
        record = check_record({field: item[field] for field in ("id", "text", "metadata")}, needs_text=False)
        passages = [(int(start), int(end)) for start, end in item["passages"]]
        if not passages or not all(0 <= start <= end <= len(record.text) for start, end in passages):
            raise InputError("its passages lie outside its text. Export it again.")
        vectors = check_vectors(item["vectors"], (len(passages), dim), "vectors")
        return NewRow(*record, writing.packed_spans(record.text, passages), vectors.astype("<f4").tobytes())
