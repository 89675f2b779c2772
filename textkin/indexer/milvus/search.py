"""A query's candidates and statistics from Milvus. Its indexes only propose: each record is then read."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain, groupby, islice, pairwise, takewhile
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from textkin.indexer.milvus.catalogue import Entry
from textkin.indexer.milvus.client import MAX_RESULTS, in_blocks, listed
from textkin.indexer.milvus.filters import expression
from textkin.indexer.milvus.keywords import dimensions, first_passages
from textkin.indexer.milvus.schema import HEADS, Stored, units_of, widened
from textkin.indexer.records import Row
from textkin.indexer.search.bm25 import Weights, record_analyser
from textkin.indexer.search.columns import passing
from textkin.indexer.search.entries import Space
from textkin.indexer.search.keywords import Field, Keywords
from textkin.indexer.search.postings import Postings
from textkin.indexer.search.query import Metric, Query
from textkin.indexer.search.scoring import ROUNDING, Measures
from textkin.indexer.search.selection import ranges_of
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import look_up
from textkin.text.folding import Flags, Offsets

_FIRST_LIMIT = 200
_CROWD = 16
"""A record with this many passages among the results is left out of the next search."""
_TIED = 1000
"""How deep a tie is followed, so that it goes by id."""


class _Block:
    """Records that were read together."""

    def __init__(self, stored: list[Stored]) -> None:
        self.rows, self.keys = [each.row for each in stored], [each.version.key for each in stored]
        *self.firsts, size = bounds = first_passages(self.rows)
        self.owners = np.arange(len(stored)).repeat(np.diff(bounds))
        self.postings = cache(partial(Postings.build, blocks=[(self.firsts, self.rows)], size=size))


class _Passage(NamedTuple):
    record: int
    position: int
    bm25: float


class MilvusSearcher:
    def __init__(self, entry: Entry) -> None:
        self.meta, self.records, self.stats = entry.meta(), entry.records, cache(entry.stats)
        # Exact queries of one call read the collection once.
        self.read_all = cache(lambda among: [*map(_Block, self.records.read_all(among))])

    def retrieve(self, query: Query) -> _Retrieval:
        return _Retrieval(self, query)

    def doc_freqs(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        total, count = np.zeros(len(ids)), 0
        for block in map(_Block, self.records.read_all()):
            postings, count = block.postings(analyser), count + len(block.rows)
            total += look_up(postings.ids, postings.doc_freqs(block.owners, None), ids)
        return total, count


class _Retrieval:
    """The whole collection is one segment, whose records and passages are numbered as they are read."""

    def __init__(self, searcher: MilvusSearcher, query: Query) -> None:
        self._searcher, self._records, self._query = searcher, searcher.records, query
        self.segments = [self] if searcher.meta.fitted else []
        self._rows: list[Row] = []
        self._bm25: list[float] = []
        """Each record's best passage's."""
        self._passages: list[_Passage] = []
        """Those that may be hits. Record `r` has `_firsts[r]` up to `_firsts[r + 1]`."""
        self._firsts = [0]
        self._numbers: dict[str, int | None] = {}
        """By key, for every record that was read. None if it does not pass."""
        self.weights: Weights | None = None
        self._sparse: dict[int, float] = {}
        if query.terms and self.segments:
            stats, places = (
                searcher.stats(),
                {each: dimensions(ids) for each, (ids, _) in query.terms.fields.items()},
            )
            self._counts = counts = stats.doc_freqs(self._records, [*chain.from_iterable(places.values())])
            doc_freqs = {
                each: np.array([counts[place] for place in own], np.float64) for each, own in places.items()
            }
            # An estimate, or a write since the sample, can put a term in more passages than there are.
            size = max([stats.passages, *counts.values()])
            self.weights = query.terms.weigh(doc_freqs, size, stats.lengths[record_analyser()])
            for analyser, weights in self.weights.by_analyser.items():
                pairs = zip(places[analyser], weights.tolist(), strict=True)
                self._sparse |= {place: weight for place, weight in pairs if counts[place]}

    def has_entries(self) -> bool:
        return bool(self._searcher.meta.spec)

    def space(self) -> Space:
        return self._searcher.stats().space

    def sparse_cosines(self) -> tuple[float, float]:
        raise AssertionError("Milvus holds no tfidf collection.")

    def entry_vectors(self, passages: Offsets) -> tuple[Floats, Offsets]:
        return self._vectors(passages, entries=True)

    def nearest(self, metric: Metric, k: int, cap: int) -> Offsets:
        """The best `k` passages lie in the best `k` records, of which all passages are given."""
        vector = widened(self._query.vector[None])
        field, wanted = ("unit", units_of(vector)[0]) if metric == "cosine" else ("vector", vector[0])
        return self._passages_of(self._best(field, wanted, k))

    def matching(self, k: int | None, cap: int) -> Offsets:
        found = self._passages_of(
            self._best("terms", self._sparse, k or MAX_RESULTS) if self._sparse else np.arange(0)
        )
        return found[self.bm25(found) > 0]

    def cosines(self, passages: Offsets) -> Doubles:
        if not len(passages):
            return np.empty(0)
        figures = self.measures(passages)
        return np.maximum.reduceat(figures.cosine, figures.firsts)

    def measures(self, passages: Offsets) -> Measures:
        vectors, firsts = self._vectors(passages, entries=False)
        return Measures.of(np.array_split(vectors, len(vectors) // 4096 + 1), self._query.vector, firsts)

    def bm25(self, passages: Offsets) -> Doubles:
        return np.array([self._passages[each].bm25 for each in passages.tolist()], np.float64)

    def keys(self, passages: Offsets) -> Offsets:
        return np.array([self._passages[each].record for each in passages.tolist()], np.int64)

    def positions(self, passages: Offsets) -> Offsets:
        return np.array([self._passages[each].position for each in passages.tolist()], np.int64)

    def rows(self, keys: list[int]) -> list[Row]:
        return [self._rows[key] for key in keys]

    def first_by_id(self, keys: list[int], count: int) -> list[int]:
        return sorted(keys, key=lambda key: self._rows[key].id)[:count]

    def _passages_of(self, records: Offsets) -> Offsets:
        return ranges_of(np.array(self._firsts), np.unique(records))[0]

    def _vectors(self, passages: Offsets, *, entries: bool) -> tuple[Floats, Offsets]:
        """Theirs or, with `entries`, their entry's; and where each one's first stands among them."""
        found, dim = list[Floats](), self._records.dim
        for number, own in groupby(map(self._passages.__getitem__, passages.tolist()), attrgetter("record")):
            if (row := self._rows[number]).entry and entries:
                found.append(np.frombuffer(row.entry, "<f2").astype(np.float32)[None])
            else:
                matrix = row.matrix(dim)
                variants = len(matrix) - len(row.passages())
                found += [matrix[at + variants * bool(at) : at + variants + 1] for _, at, _ in own]
        sizes = np.array([*map(len, found)])
        return np.concatenate(found), sizes.cumsum() - sizes

    def _best(self, field: str, wanted: Any, k: int) -> Offsets:
        """Reads records in Milvus's order until `k` pass and none that is left could tie with them."""
        if self._query.exact:
            return self._everything()
        ranked, found = self._ranked(field, wanted, k), list[tuple[int, float]]()
        count, budget = k, self._rarest[1] if self._query.all_terms else math.inf
        while len(found) < k and count <= max(budget, k) and (hits := [*islice(ranked, count)]):
            found, count = found + self._read(hits), 2 * count
        if len(found) < k:
            # A filtered graph search can end before it has met every record; one by terms cannot.
            is_complete = field == "terms" and self._is_drained
            return np.array([number for number, _ in found], np.int64) if is_complete else self._everything()
        least = found[k - 1][1]
        if field == "terms":  # Stored gains assume an earlier average length, so Milvus's scores may run low.
            stretch = max(self._bm25[number] / score for number, score in found) * (1 + ROUNDING)
            least = sorted(self._bm25[number] for number, _ in found)[-k] / max(stretch, 1)
        else:  # Distances may be worked out from products, whose error grows with the vectors' lengths.
            least -= ROUNDING * (2 * math.hypot(*wanted.tolist()) + math.sqrt(abs(least))) ** 2
        found += self._read([*takewhile(lambda hit: hit[1] >= least, islice(ranked, _TIED))])
        return np.array([number for number, _ in found], np.int64)

    def _ranked(self, field: str, wanted: Any, k: int) -> Iterator[tuple[str, float]]:
        """Records and their scores, best first, for as far as Milvus will go."""
        limit, seen, crowded = min(max(_FIRST_LIMIT, 2 * k), MAX_RESULTS), set[str](), set[str]()
        self._is_drained = False
        while True:
            among = expression(self._query.filter, f"owner not in {listed(crowded)}" if crowded else "")
            [hits] = self._records.search(field, [wanted], limit, among, owners=True)
            fresh = {key: score for key, score in reversed(hits) if key not in seen}
            yield from sorted(fresh.items(), key=lambda hit: (-hit[1], hit[0]))
            more = {key for key, rows in Counter(key for key, _ in hits).items() if rows >= _CROWD}
            self._is_drained = len(hits) < limit
            if self._is_drained or (limit == MAX_RESULTS and not more):
                return
            limit, seen, crowded = min(4 * limit, MAX_RESULTS), seen | fresh.keys(), crowded | more

    @cached_property
    def _rarest(self) -> tuple[int | None, float]:
        """The needed term that fewest passages hold, and how many do."""
        places = dimensions(self._query.terms.needed_plainly) if self._query.terms else []
        return min(
            ((place, self._counts[place]) for place in places),
            key=lambda pair: pair[1],
            default=(None, math.inf),
        )

    def _everything(self) -> Offsets:
        """Every record that passes."""
        self._is_drained = False
        if self._query.all_terms and (rarest := self._rarest[0]):
            self._read([*self._ranked("terms", {rarest: 1.0}, _TIED)])
        if not self._is_drained:
            for block in self._searcher.read_all(expression(self._query.filter, HEADS)):
                self._admit(block)
        return np.arange(len(self._rows))

    def _read(self, hits: Sequence[tuple[str, float]]) -> list[tuple[int, float]]:
        """The numbers and scores of those that pass."""
        for keys in in_blocks(key for key, _ in hits if key not in self._numbers):
            self._admit(_Block(self._records.read(keys)))
        return [(number, score) for key, score in hits if (number := self._numbers.get(key)) is not None]

    def _admit(self, block: _Block) -> None:
        query, stats, scores = self._query, self._searcher.stats, np.zeros(len(block.owners))
        allowed: Flags | None = passing(query.filter, [row.metadata for row in block.rows])[block.owners]
        if query.terms and self.weights and block.rows:
            fields = {
                each: Field.of(
                    block.postings(each), block.owners, stats().lengths[each] or 1, stats().passages_a_record
                )
                for each in query.terms.fields
            }
            keywords = Keywords(query, fields, block.owners)
            allowed, scores = keywords.narrowed(allowed), keywords.scores(self.weights)
        assert allowed is not None
        bounds = pairwise([*block.firsts, len(scores)])
        for key, row, (first, end) in zip(block.keys, block.rows, bounds, strict=True):
            if key not in self._numbers:
                kept = allowed[first:end].nonzero()[0].tolist()
                self._numbers[key] = len(self._rows) if kept else None
                if kept:
                    own = [_Passage(len(self._rows), at, float(scores[first + at])) for at in kept]
                    self._passages += own
                    self._firsts.append(len(self._passages))
                    self._rows.append(row)
                    self._bm25.append(max(each.bm25 for each in own))
