"""Whole collections: export and import. A new one takes its name only once complete."""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from safetensors import SafetensorError

from textkin.errors import ConflictError, InputError
from textkin.files.output import replacing
from textkin.files.source import Source
from textkin.indexer import snapshots, writing
from textkin.indexer.backend import Backend, Identity, NewRow, Shelf, spans
from textkin.indexer.records import MAX_DIM, check_record, check_vectors

EXPORT_FORMAT = 1
_BATCH = 4096
_SPARE = 12
_OPENING = b'{"textkin":'


def export_collection(shelf: Shelf, path: Path, mode: int) -> int:
    if Source(path, str(path)).plain_name.name != path.name:
        raise InputError(f"An export is not compressed. Name it {path.stem}, and compress it afterwards.")
    if _holds_other_data(path):
        raise InputError(f"{path} exists, and is no earlier export. Name a new file.", param="path")
    with shelf.reading() as table:
        head, state = table.head, table.state()
        header = {
            "textkin": EXPORT_FORMAT,
            "encoder": head.spec,
            "fingerprint": head.fingerprint,
            "dim": head.dim,
            "state": state and base64.b64encode(state).decode(),
            "records": table.count(),
        }
        with replacing(path, mode) as file:
            first, count = orjson.dumps(header) + b" " * _SPARE, 0
            file.write(first + b"\n")
            for rows in table.blocks():
                count += len(rows)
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
            if count != header["records"]:  # Milvus has no snapshot, and others may have written meanwhile.
                file.seek(0)
                file.write(orjson.dumps(header | {"records": count}).ljust(len(first)))
    return count


def _holds_other_data(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if access is denied.)
        return False
    with Source(path, str(path)).binary() as file:
        return file.read(len(_OPENING)) not in (b"", _OPENING)


def import_collection(backend: Backend, name: str, path: Path) -> None:
    source = Source(path, str(path), "utf-8")
    lines = ((number, line) for number, line in enumerate(source.lines(), 1) if line.strip())
    _, first = next(lines, (1, ""))
    with _blaming(source, 1):
        header = orjson.loads(first)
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
    if name in backend.names():
        raise ConflictError(
            f"The collection {name!r} exists. Drop it, or import under another name.", param="name"
        )
    with backend.drafting(name, Identity(spec, identity, dim)) as draft:
        while batch := [_imported_row(source, *line, dim) for line in islice(lines, _BATCH)]:
            with draft.writing() as table:
                writing.put(table, list({row.id: row for row in batch}.values()), text_decides_vectors=False)
        with draft.writing() as table:
            if (count := table.count()) != promised:
                raise source.fault(None, f"it has {count:,} of its {promised:,} records. Export it again.")
            if promised or state:
                table.freeze(state)


@contextmanager
def _blaming(source: Source, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise source.fault(line, str(error)) from None
    except AttributeError, KeyError, TypeError, ValueError, OverflowError, SafetensorError:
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
