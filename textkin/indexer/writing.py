"""Encoding rows, which happens before the write lock is taken, and storing them."""

import heapq
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.similarity import measure
from textkin.errors import InputError
from textkin.indexer.backend import RecordSource, Transaction
from textkin.indexer.passages import cut
from textkin.indexer.records import Row, Written, check_vectors
from textkin.indexer.search.entries import entry_vector
from textkin.messages import Text
from textkin.runtime.network import Floats
from textkin.text.checks import has_content

log = logging.getLogger(__name__)

_ANSWER_CHARACTERS = 400
"""So much of an answer is encoded. All of it is indexed for keywords."""

Encode = Callable[[Encoder, Iterator[list[Row]]], Iterable[Sequence[Row]]]
"""Gives what `encode_batch` does for every record: in any order and any batches, and even twice.

It may take batches from the iterator on another thread, and as far ahead as it likes.
"""


def reusable(transaction: Transaction, rows: Sequence[Row], others: Sequence[str] = ()) -> dict[object, Row]:
    """The stored rows of these ids and of `others`, by their content, which tells if their vectors serve."""
    stored = transaction.get([*(row.id for row in rows), *others], vectors=True)
    return {old.content(): old for old in stored.values()}


def prepared(rows: Sequence[Row], encoder: Encoder, tokens: int, known: Mapping[object, Row]) -> list[Row]:
    """The rows with their spans and, if `known` has the same content, with its vectors."""
    ready, fresh = list(rows), []
    outlines = {old.text: old.outline for old in known.values() if old.outline}
    for place, row in enumerate(rows):
        old = known.get(row.content()) if known else None
        if old and row.outline in ("", old.outline):
            ready[place] = Row(*row[:4], *old[4:])
        else:
            fresh.append(place)
            if not row.outline and row.text in outlines:  # A program has written a document's text back.
                ready[place] = row._replace(outline=outlines[row.text])
    for place, row in zip(fresh, cut([ready[place] for place in fresh], encoder, tokens), strict=True):
        ready[place] = row
    return ready


def encoded_rows(
    rows: Sequence[Row], encoder: Encoder, tokens: int, known: Mapping[object, Row], *, fit: bool
) -> tuple[list[Row], Encoder]:
    """The rows with passages and vectors. A passage that a row's `known` version has is not encoded again."""
    ready = prepared(rows, encoder, tokens, known)
    edited = {row.id for row in ready if row.spans and not row.vectors} if known else ()
    earlier = {
        text: vector
        for old in known.values()
        if old.id in edited and old.vectors and old.spans
        for text, vector in zip(old.inputs(), old.matrix(encoder.dim), strict=True)
    }
    return _encoded(ready, encoder, earlier, fit=fit)


def _encoded(
    rows: Sequence[Row], encoder: Encoder, earlier: Mapping[str, Floats], *, fit: bool
) -> tuple[list[Row], Encoder]:
    """Gives vectors to the prepared rows that lack them."""
    ready, plans, texts = list(rows), [], list[str]()
    for place, row in enumerate(() if encoder.sparse else rows):
        if not row.vectors:
            inputs, answer, first = row.inputs(), row.answer(), len(texts)
            is_entry = (len(inputs) > 1 or bool(answer)) and len(row.passages()) == 1
            texts += inputs
            texts += [f"{row.text}\n{answer[:_ANSWER_CHARACTERS]}"] * bool(is_entry and answer)
            plans.append((place, is_entry, first, first + len(inputs), len(texts)))
    if not plans:
        return ready, encoder
    if fit:
        encoder = encoder.fit(text for *_, first, last, _ in plans for text in texts[first:last])
    if earlier:
        fresh = [text for text in texts if text not in earlier]
        made = iter(encoder.embed(fresh).comparable() if fresh else ())
        vectors = np.array([earlier[text] if text in earlier else next(made) for text in texts])
    else:
        vectors = encoder.embed(texts).comparable()
    for place, is_entry, first, last, end in plans:
        entry = entry_vector(vectors[first:last], vectors[last:end]) if is_entry else ()
        ready[place] = rows[place].with_vectors(vectors[first:last], entry)
    return ready, encoder


def encode_batch(encoder: Encoder, rows: Sequence[Row]) -> list[Row]:
    """A fitted encoder's vectors for these prepared rows. It needs no store, so it runs anywhere."""
    return _encoded(rows, encoder, {}, fit=False)[0]


def with_vectors(rows: Sequence[Row], given: ArrayLike, dim: int, encoder: Encoder | None) -> list[Row]:
    """An encoder's vectors made beforehand are trusted if the shortest texts' agree with its own."""
    if not dim:
        raise InputError("A tfidf collection counts its own terms. Leave out vectors.", param="vectors")
    vectors = check_vectors(given, (len(rows), dim), "vectors")
    if encoder and any(row.variants != "[]" for row in rows):
        raise InputError("Variants need vectors of their own. Leave out vectors.", param="vectors")
    if encoder:
        places = heapq.nsmallest(3, range(len(rows)), key=lambda place: len(rows[place].text))
        made = encoder.encode([rows[place].text for place in places])
        if (measure(made, vectors[places])[1] > 0.15 * np.linalg.norm(made, axis=1)).any():
            raise InputError(
                t"These vectors are not what {encoder.spec.name} gives for their texts. "
                t"Leave them out, or create a collection with encoder=None.",
                param="vectors",
            )
        vectors = np.where([[has_content(row.text)] for row in rows], vectors, np.float32(0))
    blobs = map(np.ndarray.tobytes, vectors.astype("<f4", copy=False))
    return [Row(*row[:5], None, blob) for row, blob in zip(rows, blobs, strict=True)]


def put(
    transaction: Transaction, rows: Sequence[Row], sources: Sequence[RecordSource] = (), *, force: bool
) -> Written:
    """Without `force`, a row whose text and metadata are stored already is left as it is."""
    stored = transaction.get([row.id for row in rows])
    same = set() if force else {row.id for row in rows if stored.get(row.id, ())[:5] == row[:5]}
    transaction.write([row for row in rows if row.id not in same], [*stored.keys() - same])
    # A record that a program wrote, before or after a file gave the very same, stays the program's.
    held, from_files = set(transaction.sources([*same])), {each.id for each in sources}
    unowned = same - {each.id for each in held}
    transaction.change_sources(
        [each for each in sources if each.id not in unowned and each not in held],
        [each for each in held if each.id not in from_files],
    )
    unknown = count_unknown(rows) if transaction.meta.spec else 0
    return Written(len(rows) - len(stored), len(stored) - len(same), len(same), unknown)


def count_unknown(rows: Sequence[Row]) -> int:
    return sum(bool(row.vectors) and not any(row.vectors) for row in rows)


def warn_of_unknown(name: str, unknown: int, total: int) -> None:
    """A few are to be expected, such as rows of nothing but punctuation."""
    if unknown > total / 20:
        log.warning(
            Text(
                t"The encoder of {name} knows nothing in {unknown:,} of these {total:,} records, "
                t"so only keywords will find them. "
                t"If they are in a language that it lacks, re-encode the collection with granite."
            )
        )
