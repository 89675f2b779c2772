"""Each row's best partners in another list, by meaning and by shared terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from textkin.embeddings.encoder import Encoder, Matrix
from textkin.errors import InputError, Option
from textkin.indexer.neighbours import known_rows, nearest, row_products
from textkin.indexer.search.confidence import SURE
from textkin.lists.items import Input, Items, Reading, read_items, read_second
from textkin.lists.rating import Rater
from textkin.lists.results import Rows
from textkin.lists.vectors import encode, term_vectors
from textkin.progress import Progress, unwatched
from textkin.runtime.network import Doubles, Floats
from textkin.text.checks import check_count, check_number
from textkin.text.codes import codes, numbers_conflict
from textkin.text.contrasts import other_things
from textkin.text.folding import Offsets
from textkin.text.weights import top_entries

MAX_PARTNERS = 100

_TERM_WEIGHT = 0.4
_SPARE = 7
"""Candidates by meaning, beyond those asked for."""
_BY_TERMS = 4
_RARE = 30
"""A term that at most this many partners hold can propose them, whatever their meaning."""
_SAME_WORDING = 0.3
"""Texts that share this much, and differ in a number, are like Mate 50 and Mate 60: never a sure pair."""
_ONE_TO_ONE = 16
_BLOCK_PAIRS = 8192


@dataclass(frozen=True)
class Match:
    id: str
    text: str
    match_id: str | None
    """None, as are the next three, for a row without a partner."""
    match_text: str | None
    cosine: float | None
    confidence: float | None
    metadata: dict[str, Any]
    match_metadata: dict[str, Any]


@dataclass(frozen=True)
class Matched(Rows[Match]):
    """A row for each partner, best first, and one for each row that has none."""

    unmatched: int


class _Partners(NamedTuple):
    """For each row, its candidates, best first; -1 where there are no more."""

    places: Offsets
    scores: Floats
    cosines: Floats
    confidences: Doubles


def match(
    rows: Input,
    partners: Input,
    k: int = 1,
    *,
    min_confidence: float | None = None,
    min_cosine: float | None = None,
    one_to_one: bool = False,
    exact: bool = False,
    encoder: str | Encoder | None = None,
    match_text_fields: Sequence[str] | None = None,
    match_id_field: str | None = None,
    match_sheet: str | None = None,
    progress: Progress = unwatched,
    **reading: Unpack[Reading],
) -> Matched:
    """The best `k` of the `partners` for each row, up to 100. Each is a list, a file or a collection.

    No partner is given below `min_confidence` or `min_cosine`. With `one_to_one` the closest pairs are
    settled first, and no partner is used twice. `exact` compares every pair, even where both lists are long.
    The `match_` options say how to read the partners' file, where it differs from the rows'. The `encoder` is
    a collection's own, or else granite.
    """
    k = check_count(k, "k", most=MAX_PARTNERS)
    if min_confidence is not None:
        check_number(min_confidence, "min_confidence", 0, 1)
    if min_cosine is not None:
        check_number(min_cosine, "min_cosine", -1, 1)
    if one_to_one and k > 1:
        raise InputError(
            t"{Option('one_to_one')} gives a row one partner. Leave out {Option('k')}.", param="k"
        )
    ours = read_items(rows, reading)
    theirs = read_second(
        partners,
        reading,
        "match",
        Reading(text_fields=match_text_fields, id_field=match_id_field, sheet=match_sheet),
    )
    spec, (queries, documents) = encode([ours, theirs], ["query", "document"], encoder, progress)
    depth = _ONE_TO_ONE if one_to_one else k
    with progress("Searching", len(ours)) as advance:
        near = nearest(queries, documents, min(depth + _SPARE, len(theirs)), exact, advance)
    with progress("Scoring", len(ours)) as advance:
        blocks = []
        for block in _ranked(ours, theirs, queries, documents, near, depth, min_cosine, spec):
            blocks.append(block)
            advance(len(block.places))
    found = _Partners._make(map(np.concatenate, zip(*blocks, strict=True)))
    found.places[found.confidences < (min_confidence or 0)] = -1
    if one_to_one:
        _settle(found)
    return Matched([*_rows(ours, theirs, found)], int((found.places.max(axis=1) < 0).sum()))


def _ranked(
    ours: Items,
    theirs: Items,
    queries: Matrix,
    documents: Matrix,
    near: Offsets,
    depth: int,
    min_cosine: float | None,
    spec: str | None,
) -> Iterator[_Partners]:
    terms = term_vectors(["\n".join([each.text, *each.variants]) for each in ours.records + theirs.records])
    asked, held = terms[: len(ours)], terms[len(ours) :]
    rare = held.copy()
    rare.data *= np.bincount(held.indices)[held.indices] <= _RARE
    rare.eliminate_zeros()
    rare = rare.T.tocsr()
    rater = Rater(spec, len(theirs), held.nnz / len(theirs))
    means = np.asarray(queries @ np.asarray(documents.mean(axis=0)).ravel())
    is_asking, is_offered, step = known_rows(queries), known_rows(documents), _BLOCK_PAIRS // near.shape[1]
    for block in (slice(start, start + step) for start in range(0, len(ours), step)):
        places = np.sort(np.hstack([near[block], _best_columns(asked[block] @ rare, _BY_TERMS)]), axis=1)
        owners = np.arange(block.start, block.start + len(places)).repeat(places.shape[1])
        cosines, shared = (
            row_products(left[owners], right[places.ravel()]).reshape(places.shape)
            for left, right in ((queries, documents), (asked, held))
        )
        # Where the encoder knows nothing in a text, its terms can still match.
        is_candidate = (shared > 0) | (is_asking[block, None] & is_offered[places] & (cosines != 0))
        is_candidate &= np.diff(places, axis=1, prepend=-1) > 0
        scores = np.where(is_candidate, cosines + _TERM_WEIGHT * shared, -np.inf)
        order = np.arange(len(places))[:, None], np.argsort(-scores, axis=1, kind="stable")
        places, scores = np.where(is_candidate, places, -1)[order], scores[order]
        cosines, shared = (cosines.clip(-1, 1) * is_candidate)[order], (shared * is_candidate)[order]
        rated = slice(None if min_cosine is not None else depth + 1)
        chances = rater.rate(cosines[:, rated], shared[:, rated], means[block])
        if min_cosine is not None:
            places[cosines < min_cosine - 1e-6] = -1
        kept = order[0], np.argsort(places < 0, axis=1, kind="stable")[:, :depth]
        places, chances = places[kept], chances[kept]
        for row, rank in np.argwhere((shared[kept] > _SAME_WORDING) & (places >= 0)).tolist():
            own, other = ours.records[block.start + row].text, theirs.records[places[row, rank]].text
            if own.casefold() == other.casefold():
                chances[row, rank] = 1
            elif numbers_conflict(own, other) or _letters_conflict(own, other) or other_things(own, other):
                chances[row, rank] *= SURE
        yield _Partners(places, scores[kept], cosines[kept], chances)


def _letters_conflict(first: str, second: str) -> bool:
    """Whether each has a lone letter that the other lacks, as size M and size L have."""
    if not (own := set(filter(str.isalpha, codes(first)))):
        return False
    other = set(filter(str.isalpha, codes(second)))
    return bool(own - other and other - own)


def _best_columns(scores: Any, k: int) -> Offsets:
    """Of each row of a sparse matrix, padded with -1."""
    rows = np.arange(scores.shape[0]).repeat(np.diff(scores.indptr))
    best = np.sort(top_entries(scores.data, rows, k))
    found = np.full((scores.shape[0], k), -1)
    found[rows[best], np.arange(len(best)) - rows[best].searchsorted(rows[best])] = scores.indices[best]
    return found


def _settle(found: _Partners) -> None:
    """Leaves each row, and each partner, in one pair at most."""
    rows, ranks = np.nonzero(found.places >= 0)
    order = np.argsort(-found.scores[rows, ranks], kind="stable")
    rows, ranks = rows[order], ranks[order]
    partners, settled, taken = found.places[rows, ranks].tolist(), set(), set()
    found.places[:] = -1
    for row, rank, partner in zip(rows.tolist(), ranks.tolist(), partners, strict=True):
        if row not in settled and partner not in taken:
            settled.add(row)
            taken.add(partner)
            found.places[row, rank] = partner


def _rows(ours: Items, theirs: Items, found: _Partners) -> Iterator[Match]:
    shown = found.places >= 0
    shown[:, 0] |= ~shown.any(axis=1)
    figures = (
        each[shown].astype(np.float64).round(4).tolist() for each in (found.cosines, found.confidences)
    )
    for row, place, cosine, chance in zip(
        shown.nonzero()[0].tolist(), found.places[shown].tolist(), *figures, strict=True
    ):
        own, other = ours.records[row], theirs.records[place]
        if place < 0:
            yield Match(own.id, own.text, None, None, None, None, own.metadata, {})
        else:
            yield Match(own.id, own.text, other.id, other.text, cosine, chance, own.metadata, other.metadata)
