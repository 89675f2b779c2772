"""BM25 on Milvus's sparse vectors, with textkin's own terms.

A head holds each term's gain, so a query of the terms' weights finds the best records by inner product.
The gains assume the average length at the time of writing; a hit's own score is worked out afresh.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.indexer.bm25 import QueryTerms, half_gain, pair_analyser, rarity, record_analyser, standardiser
from textkin.indexer.columns import Mask
from textkin.indexer.milvus.connection import Entity, in_blocks
from textkin.indexer.milvus.entities import LOTS, NO_TERMS, units_of
from textkin.indexer.milvus.records import Records
from textkin.indexer.ranking import SAMPLE
from textkin.runtime.batching import chunk_texts
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Ids
from textkin.text.counts import Counts, count_terms, look_up

Sparse = dict[int, float]

_ANALYSERS = {"words": record_analyser, "pairs": pair_analyser}
_DEPTH = 512
_THINNING = 8
_QUERIES_A_CALL = 64
_KEPT_SECONDS = 10
_COMMON_KEPT_SECONDS = 600


@dataclass(frozen=True)
class _Common:
    """The holders of the common terms met so far, which cost the most to count and change the least."""

    holders: dict[int, float]
    records: int
    expires: float


@dataclass(frozen=True)
class Profile:
    """What scores need to know of a whole collection, from a sample."""

    records: int
    units: Floats
    lengths: dict[str, float]
    """The average number of terms, by analyser."""
    expires: float
    common: _Common

    @staticmethod
    def of(records: Records, earlier: Profile | None) -> Profile:
        count, now = records.count(), time.monotonic()
        common = earlier and earlier.common
        if not common or count <= SAMPLE or now > common.expires or abs(count - common.records) > count / 50:
            common = _Common({}, count, now + _COMMON_KEPT_SECONDS)
        heads = list(records.fetch(records.sample(SAMPLE, count), "vector", *_ANALYSERS).values())
        vectors = np.array([head["vector"] for head in heads], np.float32).reshape(-1, max(records.dim, 2))
        lengths = {name: sum(head[name] for head in heads) / max(len(heads), 1) for name in _ANALYSERS}
        # In a small collection every write tells.
        expires = now + (_KEPT_SECONDS if count > SAMPLE else -1)
        return Profile(count, units_of(vectors[:, : records.dim]), lengths, expires, common)


class Counted:
    """The terms of some texts, found when first needed."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._counts: dict[str, list[tuple[slice, Counts, Doubles]]] = {}

    def __len__(self) -> int:
        return len(self._texts)

    def chunks(self, name: str) -> list[tuple[slice, Counts, Doubles]]:
        """Each run of texts, with its counts and each text's number of terms."""
        if name not in self._counts:
            self._counts[name] = []
            for chunk in chunk_texts(self._texts):
                counts = count_terms(_ANALYSERS[name](), self._texts[chunk])
                lengths = np.bincount(counts.texts, counts.counts, counts.size).astype(np.float64)
                self._counts[name].append((chunk, counts, lengths))
        return self._counts[name]

    def sums(self, name: str, ids: Ids, weights: Doubles, average: float | None) -> Doubles:
        """Each text's weights for these terms, times their gains if an average length is given."""
        sums = np.zeros(len(self))
        for chunk, counts, lengths in self.chunks(name):
            shares = look_up(ids, weights, counts.ids)[counts.terms]
            if average is not None:
                shares = shares * _gains(counts, lengths, average)
            sums[chunk] = np.bincount(counts.texts, shares, counts.size)
        return sums


def keyword_fields(texts: Sequence[str], profile: Profile) -> list[Entity]:
    """For the heads of these texts, as they join the collection."""
    counted, fields = Counted(texts), list[Entity]({"terms": {}} for _ in texts)
    for name in _ANALYSERS:
        chunks = counted.chunks(name)
        total = profile.records * profile.lengths[name] + sum(lengths.sum() for _, _, lengths in chunks)
        for chunk, counts, lengths in chunks:
            order = np.argsort(counts.texts, kind="stable")
            places = _dimensions(counts.ids)[counts.terms[order]].tolist()
            gains = _gains(counts, lengths, total / (profile.records + len(texts)))[order].tolist()
            ends = np.bincount(counts.texts, minlength=counts.size).cumsum().tolist()
            for own, length, start, end in zip(fields[chunk], lengths, [0, *ends], ends, strict=False):
                own["terms"].update(zip(places[start:end], gains[start:end], strict=True))
                own[name] = int(length)
    return [own | {"terms": own["terms"] or NO_TERMS} for own in fields]


def count_holders(records: Records, profile: Profile, queries: Iterable[QueryTerms]) -> dict[int, float]:
    """How many records hold each of these queries' terms."""
    places = {
        place for terms in queries for ids, _ in _asked(terms).values() for place in _dimensions(ids).tolist()
    }
    known = profile.common.holders
    counts = {place: known[place] for place in places if place in known}
    others = list(places - counts.keys())
    for place, (_, stand_for) in zip(
        others, _survey(records, [{place: 1.0} for place in others]), strict=True
    ):
        counts[place] = float(stand_for.sum())
        if counts[place] >= _DEPTH / _THINNING:
            known[place] = counts[place]
    return counts


class Keywords:
    """One query's terms, weighed against a collection."""

    def __init__(
        self, records: Records, profile: Profile, holders: dict[int, float], terms: QueryTerms
    ) -> None:
        self._records, self._profile, self._holders, self._terms = records, profile, holders, terms
        asked = _asked(terms)
        # An estimate, or a write since the profile was made, can put a term in more records than there are.
        self._size = max(
            profile.records, *(self._holders_of(ids).max(initial=0) for ids, _ in asked.values())
        )
        self._weights: dict[str, tuple[Ids, Doubles]] = {
            name: (ids, np.asarray(repeats * rarity(self._holders_of(ids), self._size), np.float64))
            for name, (ids, repeats) in asked.items()
        }
        self.query: Sparse = {
            place: weight
            for ids, weights in self._weights.values()
            for place, weight in zip(_dimensions(ids).tolist(), weights.tolist(), strict=True)
            if self._holders[place]
        }

    def scores(self, texts: Counted) -> Doubles:
        lengths = self._profile.lengths
        parts = [texts.sums(name, *weighed, lengths[name]) for name, weighed in self._weights.items()]
        return np.asarray(np.sum(parts, axis=0))

    def have_every_word(self, texts: Counted) -> Mask:
        needed = self._terms.needed
        return np.asarray(texts.sums("words", needed, np.ones(len(needed)), None) == max(len(needed), 1))

    def rarest(self) -> Sparse:
        """A query that finds every record with all the words, and as few others as one term can."""
        places = _dimensions(self._terms.needed).tolist()
        return {min(places, key=self._holders.__getitem__): 1.0} if places else {}

    def standardiser(self) -> tuple[float, float]:
        if not self.query:
            return 0.0, 0.0
        [(scores, stand_for)] = _survey(self._records, [self.query])
        mean, mean_square = (float(stand_for @ scores**power) / self._size for power in (1, 2))
        return standardiser(mean, mean_square, self._weights["words"][1], self._holders_of(self._terms.ids))

    def _holders_of(self, ids: Ids) -> Doubles:
        return np.array([self._holders[place] for place in _dimensions(ids).tolist()], np.float64)


def _asked(terms: QueryTerms) -> dict[str, tuple[Ids, NDArray[Any]]]:
    return {"words": (terms.ids, terms.repeats), **({"pairs": terms.pairs} if terms.pairs else {})}


def _survey(records: Records, queries: list[Sparse]) -> Iterator[tuple[Doubles, Doubles]]:
    """For each query, scores of the records that match, and how many records each score stands for.

    The best few hundred stand for themselves. Beyond them, ever thinner samples are searched until one ends.
    """
    for batch in in_blocks(queries, _QUERIES_A_CALL):
        found: list[dict[str, tuple[float, int]]] = [{} for _ in batch]
        unended, thinning = list(range(len(batch))), 1
        while unended:
            among = f"lot < {LOTS // thinning}" if thinning > 1 else ""
            answers = records.search("terms", [batch[each] for each in unended], _DEPTH, among, owners=False)
            matches = [[hit for hit in hits if hit[1] > 0] for hits in answers]
            for each, hits in zip(unended, matches, strict=True):
                found[each] = {key: (score, thinning) for key, score in hits} | found[each]
            unended = [each for each, hits in zip(unended, matches, strict=True) if len(hits) == _DEPTH]
            thinning *= _THINNING
        for seen in found:
            table = np.array(list(seen.values()), np.float64).reshape(-1, 2)
            yield table[:, 0], table[:, 1]


def _gains(counts: Counts, lengths: Doubles, average: float) -> Doubles:
    return np.asarray(counts.counts / (counts.counts + half_gain(lengths, average or 1)[counts.texts]))


def _dimensions(ids: Ids) -> Ids:
    """Milvus numbers them below 2**32 - 1, and 0 is for rows without terms."""
    return (ids * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % np.uint64(2**32 - 2) + np.uint64(1)
