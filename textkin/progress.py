"""How a long job tells its caller how far it has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], None]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Called with each stage's name and size. The stage runs inside the context, and counts with its value."""


def unwatched(description: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda count: None)
