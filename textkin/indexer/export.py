"""Whole collections: export and import. A new one takes its name only once complete."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched, pairwise
from operator import index
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from safetensors import SafetensorError

from textkin.errors import InputError
from textkin.files.outline import Heading, Outline
from textkin.files.output import replacing
from textkin.files.source import MAX_TEXT_CHARACTERS, Source
from textkin.indexer import writing
from textkin.indexer.backend import Backend, Identity, RecordSource, Transaction
from textkin.indexer.ingest.sources import KnownSource, Sources
from textkin.indexer.passages import PASSAGE_TOKENS, check_passage_tokens
from textkin.indexer.records import MAX_DIM, Row, check_record, check_vectors, packed_outline

EXPORT_FORMAT = 1
_BATCH = 4096
_SPARE = 12
_OPENING = b'{"textkin":'


def export_collection(backend: Backend, name: str, path: Path) -> int:
    if Source(path, str(path)).plain_name.name != path.name:
        raise InputError(t"An export is not compressed. Name it {path.stem}, and compress it afterwards.")
    if _holds_other_data(path):
        raise InputError(t"{path} exists, and is no earlier export. Name a new file.", param="path")
    known = Sources(backend, name).read()
    with backend.reading(name) as transaction:
        meta, state = transaction.meta, transaction.state()
        header = {
            "textkin": EXPORT_FORMAT,
            "encoder": meta.spec,
            "fingerprint": meta.fingerprint,
            "dim": meta.dim,
            "passage_tokens": meta.passage_tokens,
            "state": state and base64.b64encode(state).decode(),
            "records": transaction.count(),
            "sources": known,
        }
        with replacing(path, backend.copy_mode()) as file:
            first, count = orjson.dumps(header) + b" " * _SPARE, 0
            file.write(first + b"\n")
            for row, claims in _with_claims(transaction):
                record: dict[str, Any] = {
                    "id": row.id,
                    "text": row.text,
                    "metadata": orjson.Fragment(row.metadata),
                }
                record |= {"passages": row.all_spans(), "vectors": row.matrix(meta.dim)}
                if claims:
                    record["sources"] = claims
                if row.outline:
                    record["outline"] = orjson.Fragment(row.outline)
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


def _with_claims(transaction: Transaction) -> Iterator[tuple[Row, list[tuple[str, ...]]]]:
    for block in transaction.blocks():
        claims = defaultdict[str, list[tuple[str, ...]]](list)
        for claim in transaction.sources([row.id for row in block]):
            claims[claim.id].append(claim[1:])
        yield from ((row, claims[row.id]) for row in block)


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
                t"its format is {header['textkin']}, and this textkin reads {EXPORT_FORMAT}. Upgrade textkin."
            )
        spec, dim, promised = (
            header["encoder"] and str(header["encoder"]),
            int(header["dim"]),
            int(header["records"]),
        )
        identity, state = header["fingerprint"], header["state"] and base64.b64decode(header["state"])
        if not (0 if spec else 1) <= dim <= MAX_DIM or (spec and not orjson.loads(identity).keys()):
            raise ValueError
        tokens = check_passage_tokens(header.get("passage_tokens")) or PASSAGE_TOKENS
        known = _imported_sources(header.get("sources", []))
        if state:
            safetensors.numpy.load(state)
    with backend.drafting(name, Identity(spec, identity, dim, tokens)) as writing_draft:
        for batch in batched(
            (_imported_row(source, *line, spec, dim) for line in lines), _BATCH, strict=False
        ):
            with writing_draft() as transaction:
                rows = {row.id: (row, claims) for row, claims in batch}.values()
                claimed = [claim for _, claims in rows for claim in claims]
                writing.put(transaction, [row for row, _ in rows], claimed, force=True)
        with writing_draft() as transaction:
            if (count := transaction.count()) != promised:
                raise source.fault(None, t"it has {count:,} of its {promised:,} records. Export it again.")
            if promised or state:
                transaction.freeze(state)
    (sources := Sources(backend, name)).drop()
    sources.change(known)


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


def _imported_row(
    source: Source, number: int, line: str, spec: str | None, dim: int
) -> tuple[Row, list[RecordSource]]:
    with _blaming(source, number):
        item: dict[str, Any] = orjson.loads(line)
        listed = item.get("variants", [])
        fields = {name: item[name] for name in ("id", "text", "metadata")}
        flat = [each if isinstance(each, str) else each[0] for each in listed]
        record = check_record(fields | {"variants": flat}, needs_text=False)._replace(
            variants=orjson.dumps(listed).decode(), outline=_imported_outline(item.get("outline"))
        )
        spans = [(int(start), int(end)) for start, end in item["passages"]]
        variants = [(-1, number) for number in range(len(flat))] if spec and dim else []
        passages = spans[:1] + spans[1 + len(variants) :]
        is_inside = all(0 <= start <= end <= len(record.text) for start, end in passages)
        if not (passages and is_inside and spans[1 : 1 + len(variants)] == variants):
            raise InputError("its passages lie outside its text. Export it again.")
        entry = check_vectors(item["entry"], (dim,), "entry").clip(-1, 1) if item.get("entry") else ()
        vectors = check_vectors(item["vectors"], (len(spans), dim), "vectors")
        claims = [
            RecordSource(record.id, str(origin), str(stamp)) for origin, stamp in item.get("sources", [])
        ]
        return record.with_spans(spans).with_vectors(vectors, entry), claims


def _imported_sources(listed: object) -> list[KnownSource]:
    from pydantic import TypeAdapter

    return TypeAdapter(list[KnownSource]).validate_python(listed)


def _imported_outline(fields: Any) -> str:
    """Raises ValueError or TypeError for one that would fail in a search."""
    if fields is None:
        return ""
    given = Outline.from_json(fields)
    headings = tuple(Heading(index(start), bytes([level])[0], text) for start, level, text in given.headings)
    offsets = [[heading.start for heading in headings], given.blocks, given.pages, given.lines]
    if not all(isinstance(each, str) for each in (given.title or "", *(each.text for each in headings))):
        raise TypeError
    if not all(
        0 <= index(low) <= high for each in offsets for low, high in pairwise([*each, MAX_TEXT_CHARACTERS])
    ):
        raise ValueError
    return packed_outline(given)
