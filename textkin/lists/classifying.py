"""Labels from a few examples. Each label is an FAQ entry, and its examples are the wordings."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from textkin.chinese import CHINESE
from textkin.embeddings.encoder import Encoder, Matrix
from textkin.errors import InputError, Option
from textkin.files.entries import LABEL_NAMES
from textkin.files.rows import Column, find
from textkin.indexer.neighbours import as_dense, members, products, sums_by, unit_rows
from textkin.indexer.records import Record
from textkin.indexer.search.entries import Space, entry_vector
from textkin.lists.items import Input, Items, Reading, as_name, read_items, read_second
from textkin.lists.rating import Rater
from textkin.lists.results import Rows
from textkin.lists.vectors import encode, term_vectors
from textkin.messages import Text
from textkin.progress import Advance, Progress, unwatched
from textkin.runtime.network import Doubles, Floats
from textkin.text.checks import check_number
from textkin.text.folding import Flags, Offsets

log = logging.getLogger(__name__)

MAX_EXAMPLES, MAX_LABELS = 50_000, 2000

_NEAREST_SHARE = 0.25
"""Of a label's cosine, the share that comes from its nearest example and not from their mean."""
_TERM_WEIGHT, _CHINESE_TERM_WEIGHT = 0.25, 0.6
_MOST_FOLDS, _FEWEST_FOLDS, _FITTED_EXAMPLES = 40, 5, 40_000
_STEPS, _STEP, _SHARPNESS = 10, 0.5, 10
_CONFUSIONS = 10
_IN_SCOPE = 0.9
"""At least this share of the rows is taken to have one of the labels, as every example has."""
_PRIOR = 0.5
"""How firmly a search's confidence is held against the evidence of the examples."""
_BLOCK_CELLS = 4_000_000
_has_chinese = re.compile(f"[{CHINESE}]").search


@dataclass(frozen=True)
class Labelled:
    id: str
    text: str
    label: str | None
    """None for a blank row, and for one under `min_confidence`."""
    confidence: float | None
    """That of the likeliest label, even where it is withheld."""
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Confusion:
    label: str
    taken_for: str
    count: int
    example: str


@dataclass(frozen=True)
class Classified(Rows[Labelled]):
    accuracy: float | None
    """The share of the examples that get their own label when they are left out."""
    tested: int
    """How many that was measured on: a label's only example cannot be left out."""
    confusions: list[Confusion]
    """The commonest of those mistakes."""


class _Texts(NamedTuple):
    vectors: Floats
    terms: Matrix
    term_weights: Floats

    def take(self, rows: Offsets | Flags | slice) -> _Texts:
        return _Texts._make(each[rows] for each in self)


def classify(
    rows: Input,
    examples: Input,
    *,
    min_confidence: float | None = None,
    label_field: str | None = None,
    encoder: str | Encoder | None = None,
    examples_text_fields: Sequence[str] | None = None,
    examples_id_field: str | None = None,
    examples_sheet: str | None = None,
    progress: Progress = unwatched,
    **reading: Unpack[Reading],
) -> Classified:
    """A label for each row. Rows and examples are each a list, a file or a collection.

    In Python an example may be a (text, label) pair; otherwise `label_field` names its label, if that has no
    usual name. A label under `min_confidence` is withheld. The `examples_` options say how to read the
    examples' file, where it differs from the rows'.
    """
    if min_confidence is not None:
        check_number(min_confidence, "min_confidence", 0, 1)
    items = read_items(rows, reading)
    own = Reading(text_fields=examples_text_fields, id_field=examples_id_field, sheet=examples_sheet)
    given = read_second(examples, reading, "examples", own)
    taught, names, labels = _examples(given, label_field)
    # In one role, as both are texts of one kind.
    spec, vectors = encode([items, taught], ["query", "query"], encoder, progress)
    texts = items.texts + taught.texts
    weights = np.array([_CHINESE_TERM_WEIGHT if _has_chinese(each) else _TERM_WEIGHT for each in texts], "f4")
    terms, size = term_vectors(texts), len(items)
    asked = _Texts(as_dense(vectors[0]), terms[:size], weights[:size])
    known = _Texts(as_dense(vectors[1]), terms[size:], weights[size:])

    tested = np.flatnonzero(np.bincount(labels)[labels] > 1)
    with progress("Testing the examples", len(tested)) as advance:
        guesses, chances = _left_out(known, labels, tested, spec, advance)
    is_right = guesses == labels[tested]
    with progress("Classifying", size) as advance:
        best, raw = _predict(known, labels, asked, spec, advance)
    confidences = _shifted(raw, _correction(chances, is_right)).round(4).tolist()
    is_blank = (~asked.vectors.any(axis=1) & (np.diff(terms.indptr)[:size] == 0)).tolist()
    labelled = [
        Labelled(
            each.id,
            each.text,
            None if blank or chance < (min_confidence or 0) else names[label],
            None if blank else chance,
            each.metadata,
        )
        for each, label, chance, blank in zip(
            items.records, best.tolist(), confidences, is_blank, strict=True
        )
    ]
    mistakes: dict[tuple[str, str], list[str]] = {}
    for place, guess in zip(tested[~is_right].tolist(), guesses[~is_right].tolist(), strict=True):
        mistakes.setdefault((names[labels[place]], names[guess]), []).append(taught.records[place].text)
    commonest = Counter({pair: len(each) for pair, each in mistakes.items()}).most_common(_CONFUSIONS)
    confusions = [Confusion(*pair, count, mistakes[pair][0]) for pair, count in commonest]
    return Classified(labelled, float(is_right.mean()) if len(tested) else None, len(tested), confusions)


def _examples(given: Items, label_field: str | None) -> tuple[Items, list[str], Offsets]:
    """Each distinct wording of each label, in the labels' order; their names; and each wording's label."""
    columns = list(dict.fromkeys(name for record in given.records for name in record.metadata))
    is_faq = any(record.variants for record in given.records)
    if not columns and not is_faq:
        raise InputError(t"There are no labels in {given.name}. Add a column named label.", param="examples")
    try:
        wanted = Column("the label", LABEL_NAMES, t"{Option('label_field')}", label_field, not is_faq)
        column = columns[0] if len(columns) == 1 and not (label_field or is_faq) else find(wanted, columns)
    except InputError as error:
        raise InputError(t"{given.name}: {error}", param="label_field", **error.details) from None
    if column and not label_field:
        log.info(Text(t"{given.name}: the label is {column!r}. --label-field names another column."))
    wordings: dict[str, dict[str, None]] = {}
    for record in given.records:
        label = record.metadata.get(column) if column else _name_of(record)
        if isinstance(label, list | dict):
            raise InputError(t"The example {record.id!r} has several labels. Give it one.", param="examples")
        if record.text and (name := as_name(label).strip()):
            wordings.setdefault(name, {}).update(dict.fromkeys([record.text, *record.variants]))
    sizes = list(map(len, wordings.values()))
    if not 2 <= len(sizes) <= MAX_LABELS or sum(sizes) > MAX_EXAMPLES:
        raise InputError(
            t"Labelled examples in {given.name}: {sum(sizes):,}. Different labels: {len(sizes):,}. "
            t"Give from 2 to {MAX_LABELS:,} labels, and at most {MAX_EXAMPLES:,} examples.",
            param="examples",
        )
    records = [Record(name, text) for name, texts in wordings.items() for text in texts]
    return replace(given, records=records, vectors=None), [*wordings], np.arange(len(sizes)).repeat(sizes)


def _name_of(entry: Record) -> str:
    """Its id, unless that is only the hash that a row without one is given."""
    return entry.text if re.fullmatch("[0-9a-f]{16}", entry.id) else entry.id


def _predict(
    known: _Texts, labels: Offsets, asked: _Texts, spec: str | None, advance: Advance
) -> tuple[Offsets, Doubles]:
    """Each text's likeliest label, and a search's confidence in it. `labels` ascend, and skip no number."""
    groups = members(labels, count := int(labels[-1]) + 1)
    entries = [known.vectors[group] for group in groups]
    space = Space.fit(known.vectors, entries)
    centres = space.project(np.array([entry_vector(each, each[:0]) for each in entries]))
    centres = _set_apart(centres, space.adapted_sample, labels)
    terms = unit_rows(sums_by(labels, count, known.terms))
    rater = Rater(spec, len(labels), known.terms.size / count, space.transform is not None)
    firsts, size = [group[0] for group in groups], len(asked.vectors)
    best, chances, step = np.empty(size, np.int64), np.empty(size), min(_BLOCK_CELLS // len(labels), 2048)
    for block in (slice(start, start + step) for start in range(0, size, step)):
        part = asked.take(block)
        points = space.project(part.vectors)
        to_examples, shared = points @ space.adapted_sample.T, products(part.terms, terms)
        cosines = (1 - _NEAREST_SHARE) * points @ centres.T
        cosines += _NEAREST_SHARE * np.maximum.reduceat(to_examples, firsts, axis=1)
        scores = cosines + part.term_weights[:, None] * shared
        two = np.arange(len(points))[:, None], np.argsort(-scores, axis=1, kind="stable")[:, :2]
        best[block] = two[1][:, 0]
        chances[block] = rater.rate(cosines[two], shared[two], to_examples.mean(axis=1))[:, 0]
        advance(len(points))
    return best, chances


def _set_apart(centres: Floats, examples: Floats, labels: Offsets) -> Floats:
    """A few steps of softmax regression, which move each label away from the examples of its neighbours."""
    steps = (_STEP / np.bincount(labels)[labels, None]).astype(np.float32)
    for _ in range(_STEPS):
        errors = np.exp(_SHARPNESS * (examples @ centres.T))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(labels)), labels] -= 1
        errors *= steps
        centres = centres - errors.T @ examples
    return centres


def _left_out(
    known: _Texts, labels: Offsets, tested: Offsets, spec: str | None, advance: Advance
) -> tuple[Offsets, Doubles]:
    """`_predict` for each tested example, with all that is learnt fitted anew without it.

    Among many examples several are left out at once, spread evenly over the labels.
    """
    folds = min(len(tested), _MOST_FOLDS, max(_FITTED_EXAMPLES // len(labels), _FEWEST_FOLDS))
    guesses, chances = np.empty(len(tested), np.int64), np.empty(len(tested))
    for fold in range(folds):
        kept = np.delete(np.arange(len(labels)), out := tested[fold::folds])
        found = _predict(known.take(kept), labels[kept], known.take(out), spec, advance)
        guesses[fold::folds], chances[fold::folds] = found
    return guesses, chances


def _correction(chances: Doubles, is_right: Flags) -> float:
    """The least shift of the log odds that makes the left-out examples as sure as they are right.

    Broad labels lie further from their texts than an FAQ's entries do, and would all look unsure.
    """
    shifts = np.linspace(-4, 4, 161)
    sums = np.array([_shifted(chances, each).sum() + _PRIOR * each for each in shifts])
    least, most = np.interp(is_right.sum() * np.array([_IN_SCOPE, 1]), sums, shifts)
    return float(np.clip(0, least, most))


def _shifted(chances: Doubles, shift: float) -> Doubles:
    return np.asarray(chances / (chances + (1 - chances) * np.exp(-shift)))
