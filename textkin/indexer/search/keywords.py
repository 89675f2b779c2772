"""A query's keywords among some records' passages: each passage's score, and which may be hits."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from textkin.indexer.search.bm25 import Weights, length_norms, record_analyser
from textkin.indexer.search.postings import Matches, Postings
from textkin.indexer.search.query import Query
from textkin.indexer.search.selection import distinct, floor_of, run_starts, top_k
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids
from textkin.text.folding import Flags, Offsets

RECORD_SHARE = 0.4


class Field(NamedTuple):
    """One analyser's postings, with the length norms of the passages and, if any is cut, of the records."""

    postings: Postings
    norms: Doubles
    record_norms: Doubles | None
    firsts: Offsets
    """Each record's first passage."""

    @staticmethod
    def of(postings: Postings, owners: Offsets, length: float, passages_a_record: float) -> Field:
        """`length` is the mean number of terms in a passage of the collection."""
        norms, firsts = length_norms(postings.lengths, length), run_starts(owners)
        if passages_a_record == 1 and len(firsts) == len(owners):
            return Field(postings, norms, None, firsts)
        lengths = np.bincount(owners, postings.lengths)
        return Field(postings, norms, length_norms(lengths, length * passages_a_record), firsts)


class Keywords:
    def __init__(
        self, query: Query, fields: Mapping[Analyser, Field], owners: Offsets, alive: Flags | None = None
    ) -> None:
        """`owners` has each passage's record, counted from 0, and `alive` is by passage."""
        assert query.terms
        self._query, self._terms, self._fields, self._owners = query, query.terms, fields, owners
        self._firsts = fields[record_analyser()].firsts
        self.matches: dict[Analyser, Matches] = {
            each: fields[each].postings.matches(ids, alive) for each, (ids, _) in query.terms.fields.items()
        }

    def scores(self, weights: Weights) -> Doubles:
        """A record's best passage gets a share of the whole record's score, and its others move along."""
        own, wholes = list[Doubles](), list[Doubles]()
        for analyser, matches in self.matches.items():
            field, factors = self._fields[analyser], weights.by_analyser[analyser]
            own.append(matches.bm25(factors, field.norms, weights.named * (analyser is record_analyser())))
            if field.record_norms is not None:
                wholes.append(matches.by_record(self._owners).bm25(factors, field.record_norms))
        total = reduce(np.add, own)
        if not wholes:
            return total
        support = RECORD_SHARE * (reduce(np.add, wholes) - np.maximum.reduceat(total, self._firsts))
        moved = support.repeat(np.diff(self._firsts, append=len(total)))
        moved += total
        total *= 1 - RECORD_SHARE
        return np.maximum(moved, total, out=moved)

    def scoring(self, scores: Doubles, allowed: Flags | None, k: int | None) -> Offsets:
        """The allowed passages that score, ascending: all, or enough of them to include the best `k`."""
        matches = self.matches[record_analyser()]
        is_cut = self._fields[record_analyser()].record_norms is not None
        if k is None or is_cut or len(matches.rows) > len(scores) // 8:
            scores = scores if allowed is None else scores * allowed
            least = floor_of(np.maximum.reduceat(scores, self._firsts), k) if k and is_cut else 0
            return (scores >= least if least > 0 else scores > 0).nonzero()[0]
        # Reading the matches is quicker than reading every score. Each lists a passage once for each term.
        rows = matches.rows if allowed is None else matches.rows[allowed[matches.rows]]
        return distinct(rows[top_k(scores.take(rows), k * len(self._terms.ids))])

    def narrowed(self, allowed: Flags | None) -> Flags | None:
        """Under `all_terms` and `bm25`, a passage that is a hit holds what matched."""
        field = self._fields[record_analyser()]
        if self._query.all_terms:
            kept = self._fullest(field.postings, self._terms.needed)
        elif self._query.rank_by == "bm25" and field.record_norms is not None:
            kept = field.postings.holding(self.matches[record_analyser()])
        else:
            return allowed
        return kept if allowed is None else kept & allowed

    def _fullest(self, postings: Postings, ids: Ids) -> Flags:
        """Of each record that has all of these terms, the passages that have the most."""
        owners, matches = self._owners, postings.matches(ids)
        held = np.bincount(matches.rows, minlength=len(owners)) * postings.holding(matches)
        most = np.maximum.reduceat(held, self._firsts)
        is_complete = np.bincount(matches.by_record(owners).rows, minlength=len(most)) == len(ids)
        return np.asarray(held == np.where(is_complete & (most > 0), most, -1)[owners])
