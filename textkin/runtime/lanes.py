"""Many threads on one network: small calls that wait together share a batch, and bulk work takes turns.

There is no batching thread and no timer. A caller that finds a lane free runs at once, so a lone call
never waits; one that had to queue takes along the others that queued.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from textkin.runtime.batches import plan_batches
from textkin.runtime.network import Floats

Rows = Sequence[Sequence[int]]
Work = Callable[[Rows, int, bool], Floats]
"""Rows of token ids, the prompt's length and whether nothing else is running, to a vector for each row."""


@dataclass(eq=False)
class _Call:
    rows: Rows
    prompt_length: int
    woken: threading.Condition
    outcome: Floats | Exception | None = None


class Lanes:
    def __init__(self, work: Work, count: int, budget: int, padding: float) -> None:
        """`count` batches run at once; `budget` and `padding` are as in `plan_batches`."""
        self._work, self._count, self._budget, self._padding = work, count, budget, padding
        self._waiting: list[_Call] = []
        self._busy = 0
        self._lock = threading.Lock()
        # However much bulk work there is, a small call waits behind one batch of it at most.
        self._bulk = threading.Semaphore(count)

    def run(self, rows: Rows, prompt_length: int, dim: int) -> Floats:
        batches = plan_batches([len(row) for row in rows], self._budget, padding=self._padding)
        if len(batches) == 1:
            return self._take_turn(rows, prompt_length, in_bulk=False)
        vectors = np.empty((len(rows), dim), np.float32)

        def run_batch(batch: list[int]) -> None:
            with self._bulk:
                vectors[batch] = self._take_turn([rows[each] for each in batch], prompt_length, in_bulk=True)

        with ThreadPoolExecutor(self._count) as pool:
            list((pool.map if self._count > 1 else map)(run_batch, batches))
        return vectors

    def _take_turn(self, rows: Rows, prompt_length: int, *, in_bulk: bool) -> Floats:
        call = _Call(rows, prompt_length, threading.Condition(self._lock))

        def is_due() -> bool:
            return call.outcome is not None or (self._busy < self._count and self._waiting[:1] == [call])

        party: list[_Call] = []
        with self._lock:
            self._waiting.append(call)
            try:
                call.woken.wait_for(is_due)
                if call.outcome is None:
                    party, alone = self._gather(), not (self._busy or self._waiting or in_bulk)
                    self._busy += 1
            finally:
                if call in self._waiting:  # Interrupted.
                    self._waiting.remove(call)
                if self._waiting and self._busy < self._count:
                    self._waiting[0].woken.notify()
        if party:
            try:
                self._serve(party, alone)
            finally:
                with self._lock:
                    self._busy -= 1
                    self._waiting[:0] = [other for other in party[1:] if other.outcome is None]
                    for other in (*self._waiting[:1], *party):
                        other.woken.notify()
        if isinstance(call.outcome, Exception):
            raise call.outcome
        return np.asarray(call.outcome)

    def _gather(self) -> list[_Call]:
        """Takes the first waiting call, and those that fit in with it."""
        party: list[_Call] = []
        lengths: list[int] = []
        for call in list(self._waiting):
            joined = [*lengths, *map(len, call.rows)]
            fits = sum(joined) <= self._budget and len(joined) * max(joined) <= 2 * self._budget
            if not party or (fits and call.prompt_length == party[0].prompt_length):
                self._waiting.remove(call)
                party.append(call)
                lengths = joined
        return party

    def _serve(self, party: list[_Call], alone: bool) -> None:
        try:
            vectors = self._work([row for call in party for row in call.rows], party[0].prompt_length, alone)
        except Exception as error:
            # One caller's fault must not fail the others, so each is tried again by itself.
            if len(party) == 1:
                party[0].outcome = error
            for call in party if len(party) > 1 else ():
                self._serve([call], alone)
            return
        for call in party:
            call.outcome, vectors = vectors[: len(call.rows)], vectors[len(call.rows) :]
