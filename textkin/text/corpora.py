"""What a text is weighed against."""

from collections.abc import Iterable
from typing import Protocol

from textkin.errors import InputError
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids
from textkin.text.checks import check_texts
from textkin.text.counts import Frequencies, count_corpus, look_up


class Corpus(Protocol):
    def doc_freqs(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        """How many texts hold each of these terms, and how many texts there are."""


class TextCorpus:
    """Texts that are counted once, when first asked about. Keep it to weigh many texts against them."""

    def __init__(self, texts: Iterable[str]) -> None:
        try:
            self._texts = check_texts(texts)
        except InputError as error:
            raise InputError(t"In the corpus: {error}", param="corpus") from None
        if not self._texts:
            raise InputError("The corpus is empty. Give it texts, or leave it out.", param="corpus")
        self._seen: dict[Analyser, Frequencies] = {}

    def doc_freqs(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        if (seen := self._seen.get(analyser)) is None:
            seen = count_corpus(analyser, self._texts)
            self._seen = {analyser: seen}
        return look_up(seen.ids, seen.doc_freqs, ids), seen.size
