"""What a text is weighed against."""

from collections.abc import Iterable
from functools import cache
from typing import Protocol

from textkin.errors import InputError
from textkin.runtime.batches import chunk_texts
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids
from textkin.text.checks import check_texts
from textkin.text.counts import Frequencies, background, count_terms, look_up


class Corpus(Protocol):
    def holders(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        """How many texts hold each of these terms, and how many texts there are."""


class TextCorpus:
    """Texts that are counted once, when first asked about. Keep it to weigh many texts against them."""

    def __init__(self, texts: Iterable[str]) -> None:
        try:
            self._texts = check_texts(texts)
        except InputError as error:
            raise InputError(f"In the corpus: {error}", param="corpus") from None
        if not self._texts:
            raise InputError("The corpus is empty. Give it texts, or leave it out.", param="corpus")
        self._seen: dict[Analyser, Frequencies] = {}

    def holders(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        if (seen := self._seen.get(analyser)) is None:
            parts = (count_terms(analyser, self._texts[chunk]) for chunk in chunk_texts(self._texts))
            seen = Frequencies.total(map(Frequencies.of, parts))
            self._seen = {analyser: seen}
        return look_up(seen.ids, seen.holders, ids), seen.size


@cache
def general() -> Frequencies:
    """The stemmed words of general Chinese and English."""
    return background(Analyser(stem=True))
