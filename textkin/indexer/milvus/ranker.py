"""From Milvus's proposals to the best hits.

Records are read in the order that Milvus ranks them and judged here, until no unread one could win.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from textkin.embeddings.similarity import measure
from textkin.errors import InputError
from textkin.indexer.backend import NewRow
from textkin.indexer.columns import passing
from textkin.indexer.milvus.connection import MAX_RESULTS, in_blocks, listed
from textkin.indexer.milvus.entities import HEADS, Stored, matrix_of, units_of, widened
from textkin.indexer.milvus.filtering import expression
from textkin.indexer.milvus.keywords import Counted, Keywords, Profile, count_holders
from textkin.indexer.milvus.records import Records
from textkin.indexer.ranking import ROUNDING, Fusion, Measured, Metric, Question, hits_of, scores_of
from textkin.indexer.records import Hit
from textkin.runtime.network import Floats

MAX_SCANNED = 200_000

_FIRST_LIMIT = 200
_CROWD = 16
"""A record with this many passages among the results is left out of the next search."""
_TIED = 1000
"""How deep a tie is followed, so that it goes by id."""


def answer(
    records: Records, profile: Callable[[], Profile], questions: Sequence[Question]
) -> list[list[Hit]]:
    """The questions differ only in their queries."""
    terms = [question.terms for question in questions if question.terms]
    holders = count_holders(records, profile(), terms) if terms else {}
    judges = [_Judge(records, profile, holders, question) for question in questions]
    if judges and questions[0].request.exact:
        for keys in scanned(records, expression(questions[0].request.where, HEADS)):
            block = _Block(records.read(keys), records.dim)
            for judge in judges:
                judge.weigh(block)
    else:
        for judge in judges:
            judge.search()
    return [judge.hits() for judge in judges]


def scanned(records: Records, among: str) -> Iterator[list[str]]:
    if (count := records.count(among)) > MAX_SCANNED:
        raise InputError(
            f"This would read {count:,} records out of Milvus, and the limit is {MAX_SCANNED:,}. "
            "Narrow the filter, or leave out exact, all_terms or the collection as a corpus."
        )
    return records.key_pages(among)


class _Block:
    def __init__(self, stored: list[Stored], dim: int) -> None:
        self.rows, self._dim = [each.row for each in stored], dim
        self.keys = [each.version.key for each in stored]
        self.texts = Counted([row.text for row in self.rows])

    @cached_property
    def _vectors(self) -> list[Floats]:
        return [matrix_of(row, self._dim) for row in self.rows]

    def measure(self, query: Floats | None, metric: Metric) -> Measured:
        if query is None:
            return Measured.nothing(len(self.rows))
        vectors, sizes = np.concatenate(self._vectors), np.array(list(map(len, self._vectors)))
        known = np.asarray(vectors.any(axis=1) & query.any())
        return Measured.best(*measure(vectors, query[None]), known, sizes.cumsum() - sizes, metric)


class _Stream:
    """Records, best first by one field of Milvus's. Its scores are products, or minus squared distances."""

    def __init__(self, records: Records, field: str, query: Any, among: str) -> None:
        self._records, self._field, self._query, self._among = records, field, query, among
        self.scores: dict[str, float] = {}
        self._waiting: list[str] = []
        self._crowded: set[str] = set()
        self._limit, self._floor = 0, math.inf
        self._ended, self._at_limit = not len(query), False

    @property
    def is_drained(self) -> bool:
        return self._ended and not self._waiting

    @property
    def is_stuck(self) -> bool:
        """There is more, but past what Milvus returns."""
        return self._at_limit and not self._ended and not self._waiting

    @property
    def ceiling(self) -> float:
        """No record that has not been taken scores higher."""
        return self.scores[self._waiting[0]] if self._waiting else 0.0 if self._ended else self._floor

    def take(self, count: int) -> list[str]:
        while len(self._waiting) <= count and not (self._ended or self._at_limit):
            self._widen(count)
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    def _widen(self, count: int) -> None:
        self._limit = min(max(_FIRST_LIMIT, 4 * self._limit, 2 * count), MAX_RESULTS)
        uncrowded = f"owner not in {listed(self._crowded)}" if self._crowded else ""
        among = expression(None, self._among, uncrowded)
        [hits] = self._records.search(self._field, [self._query], self._limit, among, owners=True)
        hits = [
            (key, -score if self._field == "vector" else score)
            for key, score in hits
            if score > 0 or self._field != "terms"
        ]
        fresh = {key: score for key, score in reversed(hits) if key not in self.scores}
        crowded = {key for key, rows in Counter(key for key, _ in hits).items() if rows >= _CROWD}
        self.scores |= fresh
        self._crowded |= crowded
        self._waiting = sorted([*self._waiting, *fresh], key=lambda key: (-self.scores[key], key))
        self._ended, self._at_limit = len(hits) < self._limit, self._limit == MAX_RESULTS and not crowded
        self._floor = hits[-1][1] if hits else 0.0


class _Finalist(NamedTuple):
    loss: float
    id: str
    row: NewRow
    bm25: float
    figures: tuple[Any, ...]


class _Judge:
    def __init__(
        self, records: Records, profile: Callable[[], Profile], holders: dict[int, float], question: Question
    ) -> None:
        self._records, self._question, self._request = records, question, question.request
        self._keywords = Keywords(records, profile(), holders, question.terms) if question.terms else None
        self._fusion: Fusion | None = None
        if self._request.rank_by == "hybrid" and self._keywords and question.vector is not None:
            cosines = profile().units @ units_of(question.vector[None])[0]
            spread = (float(cosines.mean()), float(cosines.std())) if len(cosines) else (0.0, 0.0)
            self._fusion = Fusion(*spread, *self._keywords.standardiser())
        self._best: list[_Finalist] = []
        self._read: set[str] = set()

    def hits(self) -> list[Hit]:
        if not self._best:
            return []
        _, _, rows, bm25, figures = zip(*self._best, strict=True)
        measured = Measured._make(map(np.array, zip(*figures, strict=True)))
        return hits_of(self._question, rows, measured, np.array(bm25), self._fusion)

    def weigh(self, block: _Block) -> dict[str, float]:
        """Keeps the block's records that are among the best so far. Returns their BM25 scores."""
        request, keywords, rows = self._request, self._keywords, block.rows
        if not rows:
            return {}
        measured = block.measure(self._question.vector, request.metric)
        bm25 = keywords.scores(block.texts) if keywords else np.zeros(len(rows))
        admitted = passing(request.where, [row.metadata for row in rows])
        if request.min_cosine is not None:
            admitted &= measured.cosine >= request.min_cosine
        if request.all_terms and keywords:
            admitted &= keywords.have_every_word(block.texts)
        if request.rank_by == "bm25":
            admitted &= bm25 > 0
        scores = scores_of(request.rank_by, measured, bm25, self._fusion)
        self._best += [
            _Finalist(-scores[at], rows[at].id, rows[at], bm25[at], tuple(column[at] for column in measured))
            for at in np.flatnonzero(admitted & (scores >= self._bar)).tolist()
        ]
        self._best = sorted(self._best, key=lambda finalist: finalist[:2])[: request.k]
        return dict(zip(block.keys, bm25.tolist(), strict=True))

    def search(self) -> None:
        request, streams = self._request, self._streams()
        by_cosine, by_distance, by_bm25, by_rarest = map(
            streams.get, ("by_cosine", "by_distance", "by_bm25", "by_rarest")
        )
        count, depth, stretch = request.k + 4, 0, 1.0
        while True:
            bm25 = self._weigh_unread([key for stream in streams.values() for key in stream.take(count)])
            depth, count = depth + count, 2 * count
            # Stored gains assume an earlier average length, so Milvus's scores may run low.
            proposed = by_bm25.scores if by_bm25 else {}
            stretch = max([stretch, *(bm25[key] / proposed[key] for key in bm25.keys() & proposed.keys())])
            if any(
                stream and stream.is_drained for stream in (by_rarest, request.rank_by == "bm25" and by_bm25)
            ):
                return
            least = request.min_cosine
            if (
                by_cosine
                and least is not None
                and not by_cosine.is_drained
                and by_cosine.ceiling + ROUNDING < least
            ):
                return
            if any(stream and stream.is_drained for stream in (by_cosine, by_distance)):
                if len(self._best) == request.k:
                    return
                break  # A filtered graph search can end before it has met every record.
            low, high = (
                self._ceiling(by_cosine, by_distance, by_bm25, stretch, side * ROUNDING) for side in (-1, 1)
            )
            enough = request.rank_by == "hybrid" and depth >= request.keyword_candidates
            if (
                self._bar > high
                or (self._bar >= low and depth >= _TIED)
                or (enough and self._bar > -math.inf and not by_rarest)
            ):
                return
            if all(stream.is_stuck or stream.is_drained for stream in streams.values()):
                break
        for keys in scanned(self._records, expression(request.where, HEADS)):
            self._weigh_unread(keys)

    @property
    def _bar(self) -> float:
        return -self._best[-1].loss if len(self._best) == self._request.k else -math.inf

    def _streams(self) -> dict[str, _Stream]:
        request, vector, keywords = self._request, self._question.vector, self._keywords
        queries: dict[str, tuple[str, Any]] = {}
        if vector is not None and (request.rank_by in ("hybrid", "cosine") or request.min_cosine is not None):
            queries["by_cosine"] = "unit", units_of(widened(vector[None]))[0]
        if vector is not None and request.rank_by == "euclidean":
            queries["by_distance"] = "vector", widened(vector[None])[0]
        if keywords and request.rank_by in ("hybrid", "bm25"):
            queries["by_bm25"] = "terms", keywords.query
        if keywords and request.all_terms:
            queries["by_rarest"] = "terms", keywords.rarest()
        return {
            name: _Stream(self._records, *query, expression(request.where)) for name, query in queries.items()
        }

    def _weigh_unread(self, keys: list[str]) -> dict[str, float]:
        unread, bm25 = [key for key in dict.fromkeys(keys) if key not in self._read], dict[str, float]()
        self._read.update(unread)
        for block in in_blocks(unread):
            bm25 |= self.weigh(_Block(self._records.read(block), self._records.dim))
        return bm25

    def _ceiling(
        self,
        by_cosine: _Stream | None,
        by_distance: _Stream | None,
        by_bm25: _Stream | None,
        stretch: float,
        slack: float,
    ) -> float:
        """The score of a record that would come next in every stream, if Milvus rounded by `slack`."""
        best, vector = Measured.nothing(1), self._question.vector
        if by_cosine:
            best.cosine[0] = by_cosine.ceiling + slack
        if by_distance and vector is not None:
            # Distances may be worked out from products, whose error grows with the vectors' lengths.
            scale = (2 * math.hypot(*vector.tolist()) + math.sqrt(abs(by_distance.ceiling))) ** 2
            best.euclidean[0] = math.sqrt(max(-by_distance.ceiling - slack * scale, 0))
        bm25 = np.array([by_bm25.ceiling * stretch * (1 + slack) if by_bm25 else 0.0])
        return float(scores_of(self._request.rank_by, best, bm25, self._fusion)[0])
