"""Writing a load's batches, with what their stored versions still have to give them."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError, ModelError
from textkin.indexer.backend import RecordSource
from textkin.indexer.collection import Collection
from textkin.indexer.ingest.read import DOCUMENT
from textkin.indexer.ingest.rewording import is_reworded
from textkin.indexer.ingest.spool import Batch
from textkin.indexer.passages import cut
from textkin.indexer.records import Row, Written
from textkin.indexer.writing import Encode, reusable
from textkin.messages import Text
from textkin.progress import Advance
from textkin.runtime.batching import chunk_texts

log = logging.getLogger(__name__)

_STEP = 1024, 100_000
"""Records and characters."""


def write_batches(
    collection: Collection,
    batches: Iterator[Batch],
    predecessors: Mapping[str, str],
    encode: Encode | None,
    advance: Advance,
) -> Written:
    meta, encoder = collection.bind()
    if encoder is None:
        raise InputError(
            t"{collection.name} holds your own vectors, which files do not give. Use another collection."
        )
    waiting: dict[str, RecordSource | None] = {}
    totals: list[Written] = []

    def earlier(rows: Iterable[Row]) -> list[str]:
        return [predecessors[row.id] for row in rows if row.id in predecessors] if predecessors else []

    def take(batch: Batch) -> list[Row]:
        waiting.update({row.id: source for row, source in batch})
        with collection.reading() as transaction:
            stored = transaction.get([row.id for row, _ in batch] + earlier(row for row, _ in batch))
        rows = [_updated(stored[row.id], row, source) if row.id in stored else row for row, source in batch]
        return _with_added_variants(rows, stored, predecessors)

    def write(given: Sequence[Row], *, is_encoded: bool = False) -> None:
        rows = list({row.id: row for row in given if row.id in waiting}.values())
        sources = [source for row in rows if (source := waiting.pop(row.id))]
        totals.append(collection.write(rows, None, sources, meta if is_encoded else None, earlier(rows)))
        advance(len(rows))

    def to_encode() -> Iterator[list[Row]]:
        for rows in map(take, batches):
            with collection.reading() as transaction:
                known = reusable(transaction, rows, earlier(rows))
            # What is stored in whole or in part is encoded here, where its vectors are.
            long = {old.id for old in known.values() if len(old.passages()) > 1}
            write([row for row in rows if row.content() in known or row.id in long])
            if fresh := [row for row in rows if row.content() not in known and row.id not in long]:
                yield cut(fresh, fitted or encoder, meta.passage_tokens)

    # The first batch fits the encoder here, and tfidf has nothing to encode.
    for batch in islice(batches, not meta.fitted) if encode and meta.dim else batches:
        for step in _steps(take(batch), encoder):
            write(step)
    (meta, fitted), needed = collection.bind(), to_encode()
    if encode and (first := next(needed, None)):  # Workers are not started for nothing.
        for rows in encode(fitted or encoder, chain([first], needed)):
            write(rows, is_encoded=True)
    if next(batches, None) is not None or waiting:
        raise ModelError("Some records never came back from encoding. Index the files again to finish.")
    return sum(totals, Written())


def _steps(rows: list[Row], encoder: Encoder) -> list[list[Row]]:
    """A transformer's batch in parts of a few seconds, so that progress shows and a cancelled job stops soon.

    It stays whole where an encoder may be fitted on it, and where added variants may be moving between ids.
    """
    if type(encoder).fit is not Encoder.fit or any(row.added_variants() for row in rows):
        return [rows]
    return [rows[part] for part in chunk_texts([row.text for row in rows], *_STEP)]


def _updated(old: Row, new: Row, source: RecordSource | None) -> Row:
    # A document that is named alone keeps the folder that it was first indexed under.
    if source and source.origin == DOCUMENT and new.metadata == "{}":
        new = new._replace(metadata=old.metadata)
    return new


def _with_added_variants(
    rows: list[Row], stored: dict[str, Row], predecessors: Mapping[str, str]
) -> list[Row]:
    """Added variants follow their question, since a sheet's ids may be renumbered. If the question was
    reworded, they stay with its id, unless that is now another entry."""
    if all(row.variants == "[]" for row in stored.values()):
        return rows
    by_text, texts = {row.text: row for row in stored.values()}, {row.text for row in rows}

    def earlier(new: Row) -> Row | None:
        old = stored.get(predecessors.get(new.id, new.id))
        if old and old.text == new.text:
            return old
        goes_on = old and old.added_variants() and old.text not in texts and is_reworded(old, new)
        if old and not goes_on and old.text not in texts and (lost := old.added_variants()):
            log.warning(
                Text(
                    t"{old.text[:60]!r} has become another entry, so its added variants are gone: "
                    t"{' | '.join(lost)}. If they still fit, add them to the record {new.id!r} again."
                )
            )
        return by_text.get(new.text) or (old if goes_on else None)

    return [row.adding(old.added_variants()) if (old := earlier(row)) else row for row in rows]
