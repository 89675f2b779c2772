"""Further terms by which spellings meet in a search: Wi-Fi and wifi, and words inside kana and Hangul."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from textkin.text.analyser import Analyser, Terms, TextOptions
from textkin.text.stemming import stems

SYLLABIC = "\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3"

_JOINT = re.compile(r"[-._\u2010\u2011](?<=[A-Za-z0-9].)[A-Za-z0-9]")
_COMPOUND = re.compile(
    r"(?<![A-Za-z0-9.\u2010\u2011-])[A-Za-z][A-Za-z0-9]*+(?:(?:[\u2010\u2011-]|\.(?=[A-Za-z]))[A-Za-z0-9]++){1,2}"
    r"(?![.\u2010\u2011-]?[A-Za-z0-9])"
)
_SNAKE_CASE = re.compile(r"(?<![A-Za-z0-9_])[A-Za-z][A-Za-z0-9]*+(?:_[A-Za-z0-9]++)++")
_NOT_ALPHANUMERIC = re.compile("[^a-z0-9]")
_SYLLABLES = re.compile(f"[{SYLLABIC}]+")


class SearchAnalyser(Analyser):
    """A compound or a snake_case name also counts as one word, and kana and Hangul count like Chinese."""

    def __init__(self, stopwords: str, units: str) -> None:
        super().__init__(TextOptions(stopwords=stopwords), units=units, stem=True, parts=True)
        self.fingerprint["spellings"] = 2

    def terms(self, texts: Sequence[str]) -> Terms:
        plain, whole = super().terms(texts), "\n".join(texts)
        has_compounds, has_syllables = _JOINT.search(whole), not whole.isascii() and _SYLLABLES.search(whole)
        words, grams = list[tuple[str, int, int, int]](), list[tuple[int, int, int, int]]()
        for number, text in enumerate(texts if has_compounds or has_syllables else ()):
            is_joined = has_compounds and _JOINT.search(text)
            for match in chain(_COMPOUND.finditer(text), _SNAKE_CASE.finditer(text)) if is_joined else ():
                words.append((_NOT_ALPHANUMERIC.sub("", match[0].lower()), number, *match.span()))
            for match in _SYLLABLES.finditer(text) if has_syllables else ():
                run = list(enumerate(map(ord, match[0]), match.start()))
                if len(run) == 1 or "characters" in self._units:
                    grams += [(point, number, at, at + 1) for at, point in run]
                grams += [(one << 21 | other, number, at, at + 2) for (at, one), (_, other) in pairwise(run)]
        if not (words or grams):
            return plain
        places = np.array([each[1:] for each in (*words, *grams)], np.int64).T
        split = len(plain.words)
        texts_, starts, ends = (
            np.concatenate([old[:split], new[: len(words)], old[split:], new[len(words) :]])
            for old, new in zip((plain.texts, plain.starts, plain.ends), places, strict=True)
        )
        all_grams = np.concatenate([plain.grams, np.array([each[0] for each in grams], np.uint64)])
        return Terms(plain.words + stems([each[0] for each in words]), all_grams, texts_, starts, ends)
