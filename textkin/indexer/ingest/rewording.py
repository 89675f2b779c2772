"""Whether a file's row is an earlier one in other words, and so inherits its added variants."""

from functools import cache, lru_cache

from textkin.indexer.records import Row
from textkin.text.analyser import Analyser, TextOptions
from textkin.text.contrasts import other_things

_LEAST_OVERLAP = 0.6


def is_reworded(old: Row, new: Row) -> bool:
    """The answer or a wording is the same, or the questions share most terms and name no different things."""
    if old.answer() == new.answer() or {old.text, *old.variant_texts()} & {new.text, *new.variant_texts()}:
        return True
    return _overlap(old.text, new.text) >= _LEAST_OVERLAP and not other_things(old.text, new.text)


def _overlap(first: str, second: str) -> float:
    """Dice's coefficient."""
    own, other = _terms(first), _terms(second)
    return 2 * len(own & other) / max(len(own) + len(other), 1)


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[int]:
    return frozenset(_analyser().terms([text]).ids.tolist())


@cache
def _analyser() -> Analyser:
    return Analyser(TextOptions(stopwords="builtin"), units="characters", stem=True)
