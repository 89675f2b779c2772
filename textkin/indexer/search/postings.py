"""An inverted index of raw counts, so that any weighting can be applied at query time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from textkin.indexer.records import Row
from textkin.indexer.search.bm25 import pair_analyser, record_analyser
from textkin.runtime.batching import chunk_texts
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import Counts, Whole, count_terms, find
from textkin.text.folding import Flags, Offsets

_ANSWER_WEIGHT = 0.25


class Matches(NamedTuple):
    """The entries of a query's terms: each one's place in the index, record, term and count."""

    places: Offsets
    records: Offsets
    terms: Offsets
    counts: Whole

    def bm25(self, weights: Doubles, norms: Doubles) -> Doubles:
        """Every record's score, from each term's weight and each record's length norm."""
        gains = weights[self.terms] * self.counts / (self.counts + norms[self.records])
        return np.bincount(self.records, gains, len(norms)).astype(np.float64, copy=False)


@dataclass(frozen=True)
class Postings:
    """Term `ids[t]` occurs in records `rows[starts[t]:starts[t + 1]]`, ascending, `counts` times each."""

    ids: Ids
    starts: Offsets
    rows: Whole
    counts: Whole
    lengths: Floats

    @staticmethod
    def build(
        analyser: Analyser, blocks: Iterable[tuple[Sequence[int], Sequence[Row]]], size: int
    ) -> Postings:
        """From blocks of record numbers and their rows. Only the analysers of BM25 read answers."""
        lengths, pieces = np.zeros(size, np.float32), []
        reads_answers = analyser in (record_analyser(), pair_analyser())
        for numbers, block in blocks:
            texts = [row.wordings() for row in block]
            answers = [row.answer() for row in block] if reads_answers else []
            for chunk in chunk_texts(
                [*map(str.__add__, texts, answers, strict=True)] if any(answers) else texts
            ):
                rows, found = (
                    np.array(numbers[chunk], np.int32),
                    _counts(analyser, texts[chunk], answers[chunk]),
                )
                lengths[rows] = np.bincount(found.texts, found.counts, len(rows))
                pieces.append(
                    (found.ids, np.bincount(found.terms).astype(np.int32), rows[found.texts], found.counts)
                )
        ids = np.unique(np.concatenate([np.empty(0, np.uint64), *(piece[0] for piece in pieces)]))
        totals, places = np.zeros(len(ids), np.int64), [ids.searchsorted(piece[0]) for piece in pieces]
        for place, (_, sizes, _, _) in zip(places, pieces, strict=True):
            totals[place] += sizes
        starts = np.concatenate([[0], totals.cumsum()])
        # Each piece is in term order already, so its entries go straight to their places without a sort.
        rows = np.empty(starts[-1], np.int32)
        counts = np.empty(starts[-1], np.result_type(np.uint8, *{piece[3].dtype for piece in pieces}))
        free = starts[:-1].copy()
        for place, (_, sizes, piece_rows, piece_counts) in zip(places, pieces, strict=True):
            targets = np.arange(len(piece_rows)) + (free[place] - (sizes.cumsum() - sizes)).repeat(sizes)
            rows[targets], counts[targets] = piece_rows, piece_counts
            free[place] += sizes
        return Postings(ids, starts, rows, counts, lengths)

    def matches(self, ids: Ids, alive: Flags | None = None) -> Matches:
        found, present = find(self.ids, ids)
        starts = self.starts[found]
        sizes = (self.starts[found + 1] - starts) * present
        places = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
        records, terms = self.rows[places].astype(np.intp), np.arange(len(ids)).repeat(sizes)
        if alive is not None:
            kept = alive[records]
            places, records, terms = places[kept], records[kept], terms[kept]
        return Matches(places, records, terms, self.counts[places])

    def doc_freqs(self, alive: Flags | None) -> Doubles:
        if alive is None or not len(self.ids):
            return np.diff(self.starts).astype(np.float64)
        return np.add.reduceat(alive[self.rows], self.starts[:-1], dtype=np.float64)

    def have_all(self, ids: Ids) -> Flags:
        held = np.bincount(self.matches(ids).records, minlength=len(self.lengths))
        return np.asarray(held == max(len(ids), 1))

    @cached_property
    def terms(self) -> Whole:
        """Each entry's place in `ids`."""
        return np.arange(len(self.ids), dtype=np.int32).repeat(np.diff(self.starts))


def _counts(analyser: Analyser, texts: list[str], answers: list[str]) -> Counts:
    """In the narrowest type. A term in an answer counts as a fraction of one, as in BM25F."""
    if not any(answers):
        found = count_terms(analyser, texts)
        return replace(found, counts=found.counts.astype(np.min_scalar_type(found.counts.max(initial=0))))
    both = count_terms(analyser, [*chain.from_iterable(zip(texts, answers, strict=True))])
    firsts = np.flatnonzero(np.diff(both.terms * len(texts) + both.texts // 2, prepend=-1))
    counts: Any = np.add.reduceat(np.where(both.texts % 2, _ANSWER_WEIGHT, 1) * both.counts, firsts)
    return Counts(
        len(texts), both.ids, both.terms[firsts], both.texts[firsts] // 2, counts.astype(np.float32)
    )
