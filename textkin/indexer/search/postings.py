"""An inverted index of passages with raw counts, so that any weighting can be applied at query time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from textkin.indexer.records import Row
from textkin.indexer.search.bm25 import MEAN_NORM, pair_analyser, record_analyser
from textkin.indexer.search.selection import run_starts
from textkin.runtime.batching import chunk_texts
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import Counts, Whole, count_terms, find
from textkin.text.folding import Flags, Offsets

_FIELD_WEIGHTS = np.array([1, 0.25, 1])
"""What a term counts in a passage's own text, in an answer, and in the headings above it, as in BM25F."""
_NONE_INHERITED = np.zeros(0, np.bool_)


class Matches(NamedTuple):
    """The entries of a query's terms: each one's place in the index, row, term and count."""

    places: Offsets
    rows: Offsets
    terms: Offsets
    counts: Whole

    def bm25(self, weights: Doubles, norms: Doubles, named: Sequence[int] = ()) -> Doubles:
        """Every row's score, from each term's weight and each row's length norm.

        The `named` terms ignore length, or a product's name in a title would favour its shortest passage.
        """
        counts, lengths = self.counts.astype(np.float64, copy=False), norms.take(self.rows)
        for term in named:
            lengths[slice(*self.terms.searchsorted([term, term + 1]))] = MEAN_NORM
        gains = weights.take(self.terms) * counts / (counts + lengths)
        return np.bincount(self.rows, gains, len(norms)).astype(np.float64, copy=False)

    def doc_freqs(self, terms: int) -> Doubles:
        """How many rows hold each of that many terms."""
        bounds = self.terms.searchsorted(np.arange(terms + 1))
        return (bounds[1:] - bounds[:-1]).astype(np.float64)

    def by_record(self, owners: Offsets) -> Matches:
        """With the entries of each record's passages joined."""
        records = owners.take(self.rows)
        firsts = run_starts(self.terms * len(owners) + records)
        counts: Any = np.add.reduceat(self.counts, firsts, dtype=np.float64)
        return Matches(self.places[firsts], records[firsts], self.terms[firsts], counts)


@dataclass(frozen=True)
class Postings:
    """Term `ids[t]` occurs in passages `rows[starts[t]:starts[t + 1]]`, ascending, `counts` times each."""

    ids: Ids
    starts: Offsets
    rows: Whole
    counts: Whole
    inherited: Flags
    """For each entry, whether the term stands only in the headings above; empty if none does."""
    lengths: Floats

    @staticmethod
    def build(
        analyser: Analyser, blocks: Iterable[tuple[Sequence[int], Sequence[Row]]], size: int
    ) -> Postings:
        """From blocks of rows, with the number of each one's first passage."""
        lengths, pieces = np.zeros(size, np.float32), []
        for firsts, block in blocks:
            numbers, fields = _fields(firsts, block, analyser in (record_analyser(), pair_analyser()))
            for chunk in chunk_texts([*map("".join, zip(*fields, strict=True))] if fields[1:] else fields[0]):
                rows = np.array(numbers[chunk], np.int32)
                found, inherited = _counts(analyser, [field[chunk] for field in fields])
                lengths[rows] = np.bincount(found.texts, found.counts, len(rows))
                sizes = np.bincount(found.terms).astype(np.int32)
                pieces.append((found.ids, sizes, rows[found.texts], found.counts, inherited))
        ids = np.unique(np.concatenate([np.empty(0, np.uint64), *(piece[0] for piece in pieces)]))
        totals, places = np.zeros(len(ids), np.int64), [ids.searchsorted(piece[0]) for piece in pieces]
        for place, piece in zip(places, pieces, strict=True):
            totals[place] += piece[1]
        starts = np.concatenate([[0], totals.cumsum()])
        # Each piece is in term order already, so its entries go straight to their places without a sort.
        rows = np.empty(starts[-1], np.int32)
        counts = np.empty(starts[-1], np.result_type(np.uint8, *{piece[3].dtype for piece in pieces}))
        inherited = np.zeros(starts[-1] * any(piece[4].any() for piece in pieces), np.bool_)
        free = starts[:-1].copy()
        for place, (_, sizes, piece_rows, piece_counts, flags) in zip(places, pieces, strict=True):
            targets = np.arange(len(piece_rows)) + (free[place] - (sizes.cumsum() - sizes)).repeat(sizes)
            rows[targets], counts[targets] = piece_rows, piece_counts
            inherited[targets[flags.nonzero()]] = True
            free[place] += sizes
        return Postings(ids, starts, rows, counts, inherited, lengths)

    def matches(self, ids: Ids, alive: Flags | None = None) -> Matches:
        found, present = find(self.ids, ids)
        starts = self.starts[found]
        sizes = (self.starts[found + 1] - starts) * present
        places = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
        rows, terms = self.rows.take(places).astype(np.intp), np.arange(len(ids)).repeat(sizes)
        if alive is not None:
            kept = alive[rows]
            places, rows, terms = places[kept], rows[kept], terms[kept]
        return Matches(places, rows, terms, self.counts.take(places))

    def doc_freqs(self, owners: Offsets, alive: Flags | None) -> Doubles:
        """How many records hold each term. `owners` are the passages' records, and `alive` is by record."""
        if not len(self.ids):
            return np.empty(0)
        records, is_first = owners.astype(np.int32)[self.rows], np.ones(len(self.rows), np.bool_)
        is_first[1:] = records[1:] != records[:-1]
        is_first[self.starts[:-1]] = True
        counted = is_first if alive is None else is_first & alive[records]
        return np.add.reduceat(counted, self.starts[:-1], dtype=np.float64)

    def holding(self, matches: Matches) -> Flags:
        """The passages in whose own text one of these terms stands."""
        found = np.zeros(len(self.lengths), np.bool_)
        found[matches.rows[~self.inherited[matches.places]] if len(self.inherited) else matches.rows] = True
        return found

    @cached_property
    def terms(self) -> Whole:
        """Each entry's place in `ids`."""
        return np.arange(len(self.ids), dtype=np.int32).repeat(np.diff(self.starts))


def _fields(firsts: Sequence[int], block: Sequence[Row], answers: bool) -> tuple[list[int], list[list[str]]]:
    """The passages' numbers, and their texts, answers and headings, less the last fields if they are empty.

    A record's variants, answer and title count as its first passage's own.
    """
    numbers, fields = list[int](), [list[str]() for _ in _FIELD_WEIGHTS]
    for first, row in zip(firsts, block, strict=True):
        (above, own), *others = row.passage_texts()
        numbers.append(first)
        fields[0].append(
            above + own if row.variants == "[]" else "\n".join([above + own, *row.variant_texts()])
        )
        fields[1].append(row.answer() if answers else "")
        fields[2].append("")
        if others:
            numbers += range(first + 1, first + 1 + len(others))
            fields[0] += [own for _, own in others]
            fields[1] += [""] * len(others)
            fields[2] += [above for above, _ in others]
    return numbers, fields[: 3 if any(fields[2]) else 2 if any(fields[1]) else 1]


def _counts(analyser: Analyser, fields: list[list[str]]) -> tuple[Counts, Flags]:
    """In the narrowest type, and which entries are inherited."""
    found = count_terms(
        analyser, [*chain.from_iterable(zip(*fields, strict=True))] if fields[1:] else fields[0]
    )
    counts: Any = found.counts
    inherited = _NONE_INHERITED
    if fields[1:]:
        (texts, kinds), size = np.divmod(found.texts, len(fields)), len(fields[0])
        firsts = np.flatnonzero(np.diff(found.terms * size + texts, prepend=-1))
        counts, inherited = np.add.reduceat(_FIELD_WEIGHTS[kinds] * counts, firsts), kinds[firsts] == 2
        found = Counts(size, found.ids, found.terms[firsts], texts[firsts], counts)
    kind = np.float32 if fields[1:] and any(fields[1]) else np.min_scalar_type(int(counts.max(initial=0)))
    return replace(found, counts=counts.astype(kind)), inherited
