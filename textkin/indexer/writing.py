"""Records into rows: passages, fitting and encoding, all before the write lock is taken."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from textkin.embeddings.encoder import Encoder, Span
from textkin.embeddings.similarity import measure
from textkin.errors import InputError
from textkin.indexer.backend import Claim, NewRow, Row, Table
from textkin.indexer.records import Checked, Written
from textkin.runtime.network import Floats
from textkin.text.checks import has_content

Encode = Callable[[Encoder, Iterator[list[Checked]]], Iterable[Sequence[NewRow]]]
"""Gives what `encode_batch` does for every record: in any order and any batches, and even twice.

It may take batches from the iterator on another thread, and as far ahead as it likes.
"""
Reusable = Mapping[str, tuple[bytes | None, bytes]]
"""Spans and vectors, by the text that they were made from."""


def reusable(table: Table, records: Sequence[Checked]) -> Reusable:
    """What is already stored for those records whose text has not changed."""
    stored = table.by_ids([record.id for record in records])
    same = [row for record in records if (row := stored.get(record.id)) and row.text == record.text]
    vectors = table.vectors([row.key for row in same])
    return {row.text: (row.spans, vectors[row.key]) for row in same}


def encoded_rows(
    records: Sequence[Checked], encoder: Encoder, reuse: Reusable, *, fit: bool
) -> tuple[list[NewRow], Encoder]:
    if encoder.sparse:
        return [NewRow(*record, None, b"") for record in records], encoder
    texts = list(dict.fromkeys(record.text for record in records if record.text not in reuse))
    all_spans = encoder.passages(texts)
    passages = [text[start:end] for text, spans in zip(texts, all_spans, strict=True) for start, end in spans]
    if fit:
        encoder = encoder.fit(passages)
    vectors = encoder.embed(passages).comparable().astype("<f4", copy=False)
    made, start = {**reuse}, 0
    for text, spans in zip(texts, all_spans, strict=True):
        end = start + len(spans)
        made[text] = packed_spans(text, spans), vectors[start:end].tobytes()
        start = end
    return [NewRow(*record, *made[record.text]) for record in records], encoder


def encode_batch(encoder: Encoder, records: Sequence[Checked]) -> list[NewRow]:
    """A fitted encoder's passages and vectors for these records. It needs no store, so it runs anywhere."""
    return encoded_rows(records, encoder, {}, fit=False)[0]


def encode_here(encoder: Encoder, batches: Iterator[list[Checked]]) -> Iterator[list[NewRow]]:
    return (encode_batch(encoder, batch) for batch in batches)


def packed_spans(text: str, spans: list[Span]) -> bytes | None:
    return None if spans == [(0, len(text))] else np.array(spans, "<i4").tobytes()


def as_encoded(encoder: Encoder, records: Sequence[Checked], vectors: Floats) -> Floats:
    """Vectors made beforehand are trusted if the shortest texts' agree with the encoder's own."""
    places = heapq.nsmallest(3, range(len(records)), key=lambda place: len(records[place].text))
    made = encoder.embed([records[place].text for place in places])
    gaps = measure(made.vectors, vectors[places])[1]
    if (gaps > 0.15 * np.linalg.norm(made.vectors, axis=1)).any():
        raise InputError(
            f"These vectors are not what {encoder.spec.name} gives for their texts. "
            "Leave them out, or create a collection with encoder=None.",
            param="vectors",
        )
    return np.where([[has_content(record.text)] for record in records], vectors, np.float32(0))


def given_rows(records: Sequence[Checked], vectors: Floats) -> list[NewRow]:
    blobs = map(np.ndarray.tobytes, vectors.astype("<f4", copy=False))
    return [NewRow(*record, None, blob) for record, blob in zip(records, blobs, strict=True)]


def put(
    table: Table, rows: Sequence[NewRow], *, text_decides_vectors: bool, claims: Sequence[Claim] = ()
) -> Written:
    stored = table.by_ids([row.id for row in rows])
    changed = [row for row in rows if not (text_decides_vectors and _same(stored.get(row.id), row))]
    replaced = [stored[row.id].key for row in changed if row.id in stored]
    table.write(changed, replaced)
    _settle_claims(table, [*stored.keys() - {row.id for row in changed}], claims)
    return Written(len(changed) - len(replaced), len(replaced), len(rows) - len(changed))


def _settle_claims(table: Table, unchanged: list[str], claims: Sequence[Claim]) -> None:
    """A record that a program wrote, before or after a file gave the very same, stays the program's."""
    held = table.claims(unchanged)
    claimed = {claim.id for claim in claims}
    table.release(claim for claim in held if claim.id not in claimed)
    unowned, known = set(unchanged) - {claim.id for claim in held}, set(held)
    table.claim(claim for claim in claims if claim.id not in unowned and claim not in known)


def _same(old: Row | None, new: NewRow) -> bool:
    return old is not None and (old.text, old.metadata) == (new.text, new.metadata)
