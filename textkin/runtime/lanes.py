"""Many threads on one network: small calls that wait together share a batch, and bulk work takes turns."""

import threading
import time
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from textkin.runtime.batches import map_threads, plan_batches
from textkin.runtime.network import Floats
from textkin.runtime.parties import Parties

Rows = Sequence[Sequence[int]]
Work = Callable[[Rows, int, bool], Floats]
"""Rows of token ids, the prompt's length and whether nothing else is running, to a vector for each row."""

_CROWDED_SECONDS = 0.25
"""For this long after two calls overlap, none takes all the cores: the other callers need theirs."""


class _Call(NamedTuple):
    rows: Rows
    prompt_length: int


class Lanes:
    def __init__(self, work: Work, count: int, budget: int, padding: float) -> None:
        """`count` batches run at once; `budget` and `padding` are as in `plan_batches`."""
        self._work, self._count, self._budget, self._padding = work, count, budget, padding
        self._parties = Parties(self._run_together, count, self._fit)
        self._crowded_until = 0.0
        # However much bulk work there is, a small call waits behind one batch of it at most.
        self._bulk = threading.Semaphore(count)

    def run(self, rows: Rows, prompt_length: int, dim: int) -> Floats:
        batches = plan_batches([len(row) for row in rows], self._budget, padding=self._padding)
        if len(batches) == 1:
            return self._take_turn(_Call(rows, prompt_length), crowded=self._parties.busy > 0)
        vectors = np.empty((len(rows), dim), np.float32)

        def run_batch(batch: list[int]) -> None:
            with self._bulk:
                vectors[batch] = self._take_turn(
                    _Call([rows[each] for each in batch], prompt_length), crowded=True
                )

        list(map_threads(run_batch, batches, self._count, len(batches)))
        return vectors

    def _take_turn(self, call: _Call, *, crowded: bool) -> Floats:
        if crowded:
            self._crowded_until = time.monotonic() + _CROWDED_SECONDS
        return self._parties.run(call)

    def _fit(self, calls: list[_Call]) -> bool:
        lengths = [len(row) for call in calls for row in call.rows]
        # Half a batch runs nearly as well, and leaves callers queued for the next while these are answered.
        small = 2 * sum(lengths) <= self._budget and len(lengths) * max(lengths) <= self._budget
        return small and calls[0].prompt_length == calls[-1].prompt_length

    def _run_together(self, calls: list[_Call]) -> list[Floats]:
        rows = [row for call in calls for row in call.rows]
        vectors = self._work(rows, calls[0].prompt_length, time.monotonic() > self._crowded_until)
        return [
            vectors[start:end]
            for start, end in pairwise(accumulate((len(call.rows) for call in calls), initial=0))
        ]
