"""Planning batches by their tokens, for both engines."""

from collections.abc import Iterator, Sequence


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
