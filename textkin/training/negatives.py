"""Negatives for pairs that have no labels: one pair's question with another's answer."""

from collections.abc import Sequence

import numpy as np

from textkin.evaluation.pairs import Pairs
from textkin.training.held_out import bare

_DRAWS = 20
"""Bounds the work where nearly all the pairs share an answer."""


class KnownPairs:
    """The pairs that were given, which must not serve as negatives, whatever their order or punctuation."""

    def __init__(self, *given: Pairs) -> None:
        self._bare = {text: bare(text) for pairs in given for text in {*pairs.first, *pairs.second}}
        self._pairs = {
            self._key(*pair) for pairs in given for pair in zip(pairs.first, pairs.second, strict=True)
        }

    def is_negative(self, question: str, answer: str) -> bool:
        key = self._key(question, answer)
        return len(key) == 2 and key not in self._pairs

    def negatives(self, questions: Sequence[str], answers: Sequence[str]) -> list[list[bool]]:
        return [[self.is_negative(question, answer) for answer in answers] for question in questions]

    def _key(self, *texts: str) -> frozenset[str]:
        return frozenset(self._bare[text] for text in texts)


def with_negatives(pairs: Pairs, known: KnownPairs) -> Pairs:
    """The pairs labelled 1, then each question with a random other answer of these pairs, labelled 0."""
    random, first, second = np.random.default_rng(0), [*pairs.first], [*pairs.second]
    for question in pairs.first:
        drawn = (pairs.second[place] for place in random.integers(len(pairs), size=_DRAWS))
        if answer := next((each for each in drawn if known.is_negative(question, each)), None):
            first.append(question)
            second.append(answer)
    return Pairs(first, second, (np.arange(len(first)) < len(pairs)).astype(np.float64))
