"""Planning batches by their tokens, for both engines."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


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


def map_chunks(
    work: Callable[[list[str]], Result], texts: list[str], threads: int
) -> Iterator[tuple[slice, Result]]:
    """`work` on each chunk, in order, and on an empty one if there are no texts. Few results wait at once."""
    chunks = list(chunk_texts(texts, 8192 // threads)) or [slice(0, 0)]
    if threads == 1 or len(chunks) == 1:
        yield from ((chunk, work(texts[chunk])) for chunk in chunks)
        return
    waiting: deque[tuple[slice, Future[Result]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for number, chunk in enumerate(chunks, 1):
            waiting.append((chunk, pool.submit(work, texts[chunk])))
            while len(waiting) > (threads if number < len(chunks) else 0):
                done, future = waiting.popleft()
                yield done, future.result()
