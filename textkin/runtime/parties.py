"""Calls that queue together are served together, by one of their own threads.

There is no batching thread and no timer. A caller that finds a lane free runs at once, so a lone call
never waits; one that had to queue takes along the others that queued.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False)
class _Call:
    item: Any
    woken: threading.Condition
    served: bool = False
    result: Any = None
    error: Exception | None = None


class Parties[Item, Result]:
    def __init__(
        self, work: Callable[[list[Item]], list[Result]], lanes: int, fit: Callable[[list[Item]], bool]
    ) -> None:
        """`work` runs on up to `lanes` threads at once, each time on one item or on several that `fit`."""
        self._work, self._lanes, self._fit = work, lanes, fit
        self._waiting: list[_Call] = []
        self._lock = threading.Lock()
        self.busy = 0

    def run(self, item: Item) -> Result:
        call = _Call(item, threading.Condition(self._lock))
        party: list[_Call] = []
        with self._lock:
            self._waiting.append(call)
            try:
                call.woken.wait_for(
                    lambda: call.served or (self.busy < self._lanes and self._waiting[:1] == [call])
                )
                if not call.served:
                    party = self._gather()
                    self.busy += 1
            finally:
                if call in self._waiting:  # Interrupted.
                    self._waiting.remove(call)
                if self._waiting and self.busy < self._lanes:
                    self._waiting[0].woken.notify()
        if party:
            try:
                self._serve(party)
            finally:
                with self._lock:
                    self.busy -= 1
                    self._waiting[:0] = [other for other in party[1:] if not other.served]
                    for other in (*self._waiting[:1], *party):
                        other.woken.notify()
        if call.error:
            raise call.error
        result: Result = call.result
        return result

    def _gather(self) -> list[_Call]:
        party = [self._waiting.pop(0)]
        for call in list(self._waiting):
            if self._fit([each.item for each in (*party, call)]):
                self._waiting.remove(call)
                party.append(call)
        return party

    def _serve(self, party: list[_Call]) -> None:
        try:
            results = self._work([call.item for call in party])
        except Exception as error:
            if len(party) == 1:
                party[0].error, party[0].served = error, True
            else:  # One caller's fault must not fail the others, so each is tried again by itself.
                for call in party:
                    self._serve([call])
        else:
            for call, result in zip(party, results, strict=True):
                call.result, call.served = result, True
