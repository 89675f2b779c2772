"""Whole collections: export and import. A new one takes its name only once complete."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from safetensors import SafetensorError

from textkin.errors import InputError
from textkin.files.output import replacing
from textkin.files.source import Source
from textkin.indexer import writing
from textkin.indexer.backend import Backend, Identity
from textkin.indexer.records import MAX_DIM, Row, check_record, check_vectors

EXPORT_FORMAT = 1
_BATCH = 4096
_SPARE = 12
_OPENING = b'{"textkin":'


def export_collection(backend: Backend, name: str, path: Path) -> int:
    if Source(path, str(path)).plain_name.name != path.name:
        raise InputError(f"An export is not compressed. Name it {path.stem}, and compress it afterwards.")
    if _holds_other_data(path):
        raise InputError(f"{path} exists, and is no earlier export. Name a new file.", param="path")
    with backend.reading(name) as transaction:
        meta, state = transaction.meta, transaction.state()
        header = {
            "textkin": EXPORT_FORMAT,
            "encoder": meta.spec,
            "fingerprint": meta.fingerprint,
            "dim": meta.dim,
            "state": state and base64.b64encode(state).decode(),
            "records": transaction.count(),
        }
        with replacing(path, backend.copy_mode()) as file:
            first, count = orjson.dumps(header) + b" " * _SPARE, 0
            file.write(first + b"\n")
            for row in chain.from_iterable(transaction.blocks()):
                record: dict[str, Any] = {
                    "id": row.id,
                    "text": row.text,
                    "metadata": orjson.Fragment(row.metadata),
                }
                record |= {"passages": row.passages(), "vectors": row.matrix(meta.dim)}
                if row.entry or row.variants != "[]":
                    record |= {
                        "variants": orjson.Fragment(row.variants),
                        "entry": np.frombuffer(row.entry, "<f2").tolist(),
                    }
                file.write(
                    orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
                )
                count += 1
            if count != header["records"]:  # Milvus has no snapshot, and others may have written meanwhile.
                file.seek(0)
                file.write(orjson.dumps(header | {"records": count}).ljust(len(first)))
    return count


def _holds_other_data(path: Path) -> bool:
    if not path.is_file():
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
            safetensors.numpy.load(state)
    with backend.drafting(name, Identity(spec, identity, dim)) as writing_draft:
        for batch in batched((_imported_row(source, *line, dim) for line in lines), _BATCH, strict=False):
            with writing_draft() as transaction:
                writing.put(transaction, list({row.id: row for row in batch}.values()), force=True)
        with writing_draft() as transaction:
            if (count := transaction.count()) != promised:
                raise source.fault(None, f"it has {count:,} of its {promised:,} records. Export it again.")
            if promised or state:
                transaction.freeze(state)


@contextmanager
def _blaming(source: Source, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise source.fault(line, t"{error}") from None
    except AttributeError, KeyError, TypeError, ValueError, OverflowError, SafetensorError:
        raise source.fault(
            line, "this is not as `collections export` writes it. For other files, use `textkin index`."
        ) from None


def _imported_row(source: Source, number: int, line: str, dim: int) -> Row:
    with _blaming(source, number):
        item: dict[str, Any] = orjson.loads(line)
        listed = item.get("variants", [])
        fields = {name: item[name] for name in ("id", "text", "metadata")}
        flat = [each if isinstance(each, str) else each[0] for each in listed]
        record = check_record(fields | {"variants": flat}, needs_text=False)._replace(
            variants=orjson.dumps(listed).decode()
        )
        passages = [(int(start), int(end)) for start, end in item["passages"]]
        inside = [
            0 <= start <= end <= len(record.text) or (start == -1 and 0 <= end < len(flat))
            for start, end in passages
        ]
        if not (passages and all(inside) and passages[0][0] >= 0):
            raise InputError("its passages lie outside its text. Export it again.")
        entry = check_vectors(item["entry"], (dim,), "entry").clip(-1, 1) if item.get("entry") else ()
        return record.encoded(
            passages, check_vectors(item["vectors"], (len(passages), dim), "vectors"), entry
        )
