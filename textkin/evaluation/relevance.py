"""One ranked list against its judgements, by trec_eval's definitions."""

import math
from collections.abc import Iterable, Mapping, Sequence


def measure_ranking(ids: Sequence[str], grades: Mapping[str, float], k: int) -> tuple[float, float, float]:
    """nDCG, recall and reciprocal rank at `k`; all 0 if nothing is relevant. A grade is its own gain."""
    ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
    gains = [max(grades.get(id_, 0), 0) for id_ in ids[:k]]
    ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
    if not ranks:
        return 0.0, 0.0, 0.0
    return _discounted(gains) / _discounted(ideal[:k]), len(ranks) / len(ideal), 1 / ranks[0]


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
