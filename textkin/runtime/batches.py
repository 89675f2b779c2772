"""Planning batches by their tokens, for both engines."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import Queue, ShutDown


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


def map_chunks[Result](
    work: Callable[[list[str]], Result], texts: list[str], threads: int
) -> Iterator[tuple[slice, Result]]:
    """`work` on each chunk, in order, and on an empty one if there are no texts. Few results wait at once."""
    chunks = list(chunk_texts(texts, 8192 // threads)) or [slice(0, 0)]
    return zip(chunks, map_threads(lambda chunk: work(texts[chunk]), chunks, threads, threads), strict=True)


def map_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """Like `map`, on several threads, which run at most `ahead` items past the one being waited for.

    ThreadPoolExecutor refuses work once the main thread has ended, while other threads may still be encoding.
    """
    if threads == 1 or len(items) == 1:
        yield from map(work, items)
        return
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
        for _ in range(min(threads, len(items))):
            threading.Thread(target=serve).start()
        for number, item in enumerate(items, 1):
            pending.append(Future())
            tasks.put((item, pending[-1]))
            while len(pending) > (ahead if number < len(items) else 0):
                yield pending.popleft().result()
    finally:
        tasks.shutdown(immediate=True)
