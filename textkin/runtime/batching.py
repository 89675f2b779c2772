"""Batching: texts by their tokens, work over threads, and calls that arrive together."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from queue import Queue, ShutDown
from typing import Any, NamedTuple

import numpy as np

from textkin.runtime.devices import neighbours
from textkin.runtime.network import Floats, Rows

Work = Callable[[Rows, int, bool], Floats]
"""Rows of token ids, the prompt's length and whether nothing else is running, to a vector for each row."""

_BATCH_RECORDS, _BATCH_CHARACTERS = 4096, 1_000_000
_CONTENDED_SECONDS = 0.25
"""For this long after two calls overlap, no batch takes all the cores."""


def plan_batches(lengths: Sequence[int], budget: int, *, padding: float = 0.0) -> list[list[int]]:
    """Positions grouped so that a batch, padded to its longest text, holds at most `budget` tokens.

    A text is padded by at most the share `padding`, so with 0 a batch's lengths are equal.
    A text over the budget runs alone. The longest come first, which lets cores finish together.
    """
    batches: list[list[int]] = []
    longest = 0
    for position in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        length = lengths[position]
        if batches and length >= longest * (1 - padding) and (len(batches[-1]) + 1) * longest <= budget:
            batches[-1].append(position)
        else:
            batches.append([position])
            longest = length
    return batches


def chunk_texts(texts: Sequence[str], count: int = 8192, characters: int = 1_000_000) -> Iterator[slice]:
    """Consecutive slices, each small enough to tokenise at once."""
    start = 0
    while start < len(texts):
        size = count
        while size > 1 and sum(map(len, texts[start : start + size])) > characters:
            size //= 2
        yield slice(start, start + size)
        start += size


def in_batches[Item](items: Iterable[Item], characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += characters(item)
        if len(batch) == _BATCH_RECORDS or size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def map_chunks[Result](
    work: Callable[[list[str]], Result], texts: list[str], threads: int
) -> Iterator[tuple[slice, Result]]:
    """`work` on each chunk, in order, and on an empty one if there are no texts. Few results wait at once."""
    chunks = list(chunk_texts(texts, 8192 // threads, 1_000_000 // threads)) or [slice(0, 0)]
    return zip(chunks, map_threads(lambda chunk: work(texts[chunk]), chunks, threads, threads), strict=True)


def map_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """Like `map`, on several threads, which run at most `ahead` items past the one being waited for."""
    count = min(threads, len(items))
    return map(work, items) if count < 2 else map_in_background(work, items, count, ahead)


def map_in_background[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1, ahead: int = 2
) -> Iterator[Result]:
    """The caller's thread is free to make the next items. A single thread works on them in order.

    ThreadPoolExecutor refuses work once the main thread has ended, while other threads may still need it.
    """
    tasks: Queue[tuple[Item, Future[Result]]] = Queue()
    pending: deque[Future[Result]] = deque()

    def serve() -> None:
        with suppress(ShutDown):
            while True:
                item, future = tasks.get()
                try:
                    future.set_result(work(item))
                except BaseException as error:
                    future.set_exception(error)

    try:
        for _ in range(threads):
            threading.Thread(target=serve).start()
        for item in items:
            pending.append(Future())
            tasks.put((item, pending[-1]))
            while len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        tasks.shutdown(immediate=True)


@dataclass(eq=False)
class _Call:
    item: Any
    woken: threading.Condition
    served: bool = False
    result: Any = None
    error: Exception | None = None


class DynamicBatcher[Item, Result]:
    """Serves calls that queue together in one batch, on the thread of the first of them.

    There is no batching thread and no timer, so a call that finds a worker free never waits.
    """

    def __init__(
        self, work: Callable[[list[Item]], list[Result]], workers: int, fit: Callable[[list[Item]], bool]
    ) -> None:
        """`work` runs on up to `workers` threads at once, each time on one item or on several that `fit`."""
        self._work, self._workers, self._fit = work, workers, fit
        self._waiting: list[_Call] = []
        self._lock = threading.Lock()
        self.busy = 0

    def run(self, item: Item) -> Result:
        call = _Call(item, threading.Condition(self._lock))
        batch: list[_Call] = []
        with self._lock:
            self._waiting.append(call)
            try:
                call.woken.wait_for(
                    lambda: call.served or (self.busy < self._workers and self._waiting[:1] == [call])
                )
                if not call.served:
                    batch = self._gather()
                    self.busy += 1
            finally:
                if call in self._waiting:  # Interrupted.
                    self._waiting.remove(call)
                if self._waiting and self.busy < self._workers:
                    self._waiting[0].woken.notify()
        if batch:
            try:
                self._serve(batch)
            finally:
                with self._lock:
                    self.busy -= 1
                    self._waiting[:0] = [other for other in batch[1:] if not other.served]
                    for other in (*self._waiting[:1], *batch):
                        other.woken.notify()
        if call.error:
            raise call.error
        result: Result = call.result
        return result

    def _gather(self) -> list[_Call]:
        batch = [self._waiting.pop(0)]
        for call in list(self._waiting):
            if self._fit([each.item for each in (*batch, call)]):
                self._waiting.remove(call)
                batch.append(call)
        return batch

    def _serve(self, batch: list[_Call]) -> None:
        try:
            results = self._work([call.item for call in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].error, batch[0].served = error, True
            else:  # One caller's fault must not fail the others, so each is tried again by itself.
                for call in batch:
                    self._serve([call])
        else:
            for call, result in zip(batch, results, strict=True):
                call.result, call.served = result, True


class _Request(NamedTuple):
    rows: Rows
    prompt_length: int


class BatchScheduler:
    """Shares a network among threads: small requests are batched together, and bulk work takes turns."""

    def __init__(
        self, work: Work, workers: int, budget: int, padding: float, share: int | None = None
    ) -> None:
        """`workers` batches run at once; `budget` and `padding` are as in `plan_batches`.

        Where other processes serve too, small requests keep to a `share` of the workers. Bulk work still
        uses them all, or one upload would leave most of the machine idle.
        """
        self._work, self._workers, self._budget, self._padding = work, workers, budget, padding
        self._batcher = DynamicBatcher(self._run_together, share or workers, self._fit)
        self._bulk_queues = share in (None, workers)
        self._contended_until = 0.0
        # However much bulk work there is, a small call waits behind one batch of it at most.
        self._bulk = threading.Semaphore(workers)

    def run(self, rows: Rows, prompt_length: int, dim: int) -> Floats:
        batches = plan_batches([len(row) for row in rows], self._budget, padding=self._padding)
        if len(batches) == 1:
            return self._submit(
                _Request(rows, prompt_length), contended=self._batcher.busy > 0 or not neighbours.are_idle()
            )
        vectors = np.empty((len(rows), dim), np.float32)

        def run_batch(batch: list[int]) -> None:
            request = _Request([rows[each] for each in batch], prompt_length)
            with self._bulk:
                vectors[batch] = self._submit(request, contended=True, queues=self._bulk_queues)

        list(map_threads(run_batch, batches, self._workers, len(batches)))
        return vectors

    def _submit(self, request: _Request, *, contended: bool, queues: bool = True) -> Floats:
        if contended:
            self._contended_until = time.monotonic() + _CONTENDED_SECONDS
        return self._batcher.run(request) if queues else self._run_together([request])[0]

    def _fit(self, requests: list[_Request]) -> bool:
        lengths = [len(row) for request in requests for row in request.rows]
        # Half a batch is nearly as efficient, and leaves requests in the queue to keep the next worker busy.
        leaves_some = 2 * sum(lengths) <= self._budget or neighbours.count > 1
        small = leaves_some and len(lengths) * max(lengths) <= self._budget
        return small and requests[0].prompt_length == requests[-1].prompt_length

    def _run_together(self, requests: list[_Request]) -> list[Floats]:
        rows = [row for request in requests for row in request.rows]
        vectors = self._work(rows, requests[0].prompt_length, time.monotonic() > self._contended_until)
        return [
            vectors[start:end]
            for start, end in pairwise(accumulate((len(request.rows) for request in requests), initial=0))
        ]
