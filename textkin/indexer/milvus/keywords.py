"""BM25 on Milvus's sparse vectors, with textkin's own terms.

A passage's row holds each term's gain, so a query of the terms' weights finds the best by inner product.
The gains assume the average length at the time of writing; a candidate's own score is worked out afresh.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from textkin.indexer.milvus.client import Entity, in_blocks
from textkin.indexer.milvus.records import Records
from textkin.indexer.milvus.schema import LOTS, NO_TERMS, PASSAGES, lots_under, units_of
from textkin.indexer.records import Row
from textkin.indexer.search.bm25 import length_norms, pair_analyser, record_analyser
from textkin.indexer.search.entries import Space
from textkin.indexer.search.postings import Postings
from textkin.indexer.search.scoring import SAMPLE
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids

Sparse = dict[int, float]

_MOST_WORDINGS = 64
"""A sampled record of more rows is not read, since it is likely a long document."""
_DEPTH = 512
_THINNING = 8
_QUERIES_A_CALL = 64
_KEPT_SECONDS = 10
_COMMON_KEPT_SECONDS = 600


@dataclass(frozen=True)
class _CommonTerms:
    """The document frequencies that cost the most to count and change the least."""

    doc_freqs: dict[int, float]
    passages: int
    expires: float


@dataclass(frozen=True)
class CollectionStats:
    """What scores need to know of a whole collection, from a sample."""

    passages: int
    passages_a_record: float
    space: Space
    lengths: dict[Analyser, float]
    """The average number of terms in a passage."""
    expires: float
    common: _CommonTerms

    @staticmethod
    def of(records: Records, earlier: CollectionStats | None) -> CollectionStats:
        count, now, common = records.count(PASSAGES), time.monotonic(), earlier and earlier.common
        if not common or count <= SAMPLE or now > common.expires or abs(count - common.passages) > count / 50:
            common = _CommonTerms({}, count, now + _COMMON_KEPT_SECONDS)
        keys = records.sample(SAMPLE, count, PASSAGES)
        rows = list(records.fetch(keys, "vector", "size", "lot", *_analysers()).values())
        vectors = np.array([row["vector"] for row in rows], np.float32).reshape(-1, max(records.dim, 2))
        lengths = {
            each: sum(row[name] for row in rows) / max(len(rows), 1) for name, each in _analysers().items()
        }
        # One write changes a small collection's figures noticeably, so those are not kept.
        expires = now + (_KEPT_SECONDS if count > SAMPLE else -1)
        heads = [row for row in rows if row["lot"] >= 0]
        ratio = count / max(records.count(), 1) if len(heads) < len(rows) else 1
        short = records.read([head["key"] for head in heads if 1 < head["size"] <= _MOST_WORDINGS])
        entries = [each.row.matrix(records.dim) for each in short if each.row.entry]
        space = Space.fit(units_of(vectors[:, : records.dim]), entries)
        return CollectionStats(count, ratio, space, lengths, expires, common)

    def doc_freqs(self, records: Records, places: Sequence[int]) -> dict[int, float]:
        known = self.common.doc_freqs
        counts, others = {place: known.get(place, 0.0) for place in places}, [*{*places} - known.keys()]
        for place, (_, stand_for) in zip(
            others, survey(records, [{each: 1.0} for each in others]), strict=True
        ):
            counts[place] = float(stand_for.sum())
            if counts[place] >= _DEPTH / _THINNING:
                known[place] = counts[place]
        return counts


def first_passages(rows: Sequence[Row]) -> list[int]:
    """The number of each row's first passage among them all, and then how many there are."""
    return [0, *accumulate(len(row.passages()) for row in rows)]


def keyword_fields(rows: list[Row], stats: CollectionStats) -> list[list[Entity]]:
    """For each passage of each of these rows, as they join the collection."""
    *firsts, size = first_passages(rows)
    fields = list[Entity]({"terms": {}} for _ in range(size))
    for name, analyser in _analysers().items():
        index = Postings.build(analyser, [(firsts, rows)], size)
        total = stats.passages * stats.lengths[analyser] + float(index.lengths.sum())
        norms = length_norms(index.lengths, total / (stats.passages + size) or 1)
        gains, places = index.counts / (index.counts + norms[index.rows]), dimensions(index.ids)
        for row, term, gain in zip(index.rows.tolist(), index.terms.tolist(), gains.tolist(), strict=True):
            fields[row]["terms"][places[term]] = gain
        for own, length in zip(fields, index.lengths.tolist(), strict=True):
            own[name] = round(length)
    fields = [own | {"terms": own["terms"] or NO_TERMS} for own in fields]
    return [fields[first:end] for first, end in pairwise([*firsts, size])]


def survey(records: Records, queries: list[Sparse]) -> Iterator[tuple[Doubles, Doubles]]:
    """For each query, scores of the passages that match, and how many passages each score stands for.

    The best few hundred stand for themselves. Beyond them, ever thinner samples are searched until one ends.
    """
    for batch in in_blocks(queries, _QUERIES_A_CALL):
        found: list[dict[str, tuple[float, int]]] = [{} for _ in batch]
        unended, thinning = list(range(len(batch))), 1
        while unended:
            among = lots_under(LOTS // thinning) if thinning > 1 else ""
            answers = records.search("terms", [batch[each] for each in unended], _DEPTH, among, owners=False)
            for each, hits in zip(unended, answers, strict=True):
                found[each] = {key: (score, thinning) for key, score in hits} | found[each]
            unended = [each for each, hits in zip(unended, answers, strict=True) if len(hits) == _DEPTH]
            thinning *= _THINNING
        for seen in found:
            table = np.array(list(seen.values()), np.float64).reshape(-1, 2)
            yield table[:, 0], table[:, 1]


def dimensions(ids: Ids) -> list[int]:
    """Milvus numbers them below 2**32 - 1, and 0 is for rows without terms."""
    return list(((ids * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % np.uint64(2**32 - 2) + 1).tolist())


def _analysers() -> dict[str, Analyser]:
    """By the field that holds a passage's number of terms."""
    return {"words": record_analyser(), "pairs": pair_analyser()}
