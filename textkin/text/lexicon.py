"""What part a word can play in a key phrase."""

import re
from enum import IntEnum
from pathlib import Path

import numpy as np
import rjieba
from numpy.typing import NDArray

from textkin.text.analyser import Ids, TextOptions, _stems, word_ids
from textkin.text.wordlists import read_dictionary, read_stopwords

_MOST_REMEMBERED = 200_000
_ENTRY = np.dtype([("id", "<u8"), ("role", "u1")])
_CHINESE = re.compile("[〇\u3400-\u9fff\U00020000-\U0003ffff]")
_BEFORE_VERBS = frozenset(
    (
        "to",
        "can",
        "could",
        "will",
        "would",
        "may",
        "might",
        "must",
        "should",
        "we",
        "they",
        "you",
        "it",
        "who",
    )
)
_ADVERB = re.compile(r"(?!.*(?:ply|fly|mbly|poly|maly|mily|taly)$).{3,}ly")
_PARTICIPLE = re.compile(r".{2,}[^e]ed")
_ADJECTIVE = re.compile(r".{3,}(?:ical|ional|ible|able|ous|ful|less)")


class Role(IntEnum):
    STOP = 0
    CUE = 1
    """A stop word that a verb tends to follow."""
    NOUN = 2
    GERUND = 3
    MODIFIER = 4
    LETTER = 5
    NUMBER = 6
    HAN_NOUN = 7
    HAN_VERB = 8
    HAN_MODIFIER = 9
    HAN_AFFIX = 10
    """A noun of one character."""
    HAN_PARTICLE = 11
    """A verb, measure or place word of one character."""


class Lexicon(dict[str, bytes]):
    """Each word's id, which its inflections share, and its role; worked out when it is first met."""

    def __init__(self, options: TextOptions) -> None:
        self._stopwords = read_stopwords(options.stopwords)
        self._knows_grammar = self._stopwords >= read_stopwords("builtin")
        if self._knows_grammar:
            self._stopwords |= set(Path(__file__).with_name("phrase_breaks.txt").read_text("utf-8").split())
        entries = read_dictionary(options.dictionary) if options.dictionary else ()
        self._own = {entry.word for entry in entries if entry.count != 0}

    def read(self, words: list[str]) -> tuple[Ids, NDArray[np.uint8]]:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        entries = np.frombuffer(b"".join(map(self.__getitem__, words)), _ENTRY)
        return entries["id"], entries["role"]

    def __missing__(self, word: str) -> bytes:
        chinese = _CHINESE.match(word)
        if word in self._own:
            stem, role = word, Role.HAN_NOUN if chinese else Role.NOUN
        elif chinese:
            stem, role = word, self._chinese_role(word)
        else:
            stem, role = _stems([word])[0], self._spaced_role(word)
        entry = (int(word_ids([stem])[0]) | role << 64).to_bytes(_ENTRY.itemsize, "little")
        if len(word) < 100:
            self[word] = entry
        return entry

    def _chinese_role(self, word: str) -> Role:
        if word in self._stopwords:
            return Role.STOP
        tagged = rjieba.tag(word)
        tag = tagged[0][1] if len(tagged) == 1 else "n"
        # Prepositions, conjunctions, particles and pronouns; then adverbs, times and interjections.
        if self._knows_grammar and (tag[0] in "pcur" or (tag[0] in "dtyeo" and len(word) < 3)):
            return Role.STOP
        if tag[0] in "nlijx" or tag in ("vn", "an"):
            return Role.HAN_NOUN if len(word) > 1 else Role.HAN_AFFIX
        if len(word) == 1 and tag[0] in "vmqf":
            return Role.HAN_PARTICLE
        return Role.HAN_VERB if tag[0] == "v" else Role.HAN_MODIFIER

    def _spaced_role(self, word: str) -> Role:
        if word in self._stopwords:
            return Role.CUE if word in _BEFORE_VERBS else Role.STOP
        if not word[0].isalnum() or (self._knows_grammar and _ADVERB.fullmatch(word)):
            return Role.STOP
        if word[0].isdigit() and not word[-1].isalpha():
            return Role.NUMBER
        if len(word) == 1:
            return Role.LETTER
        if _PARTICIPLE.fullmatch(word) or _ADJECTIVE.fullmatch(word):
            return Role.MODIFIER
        return Role.GERUND if word.endswith("ing") else Role.NOUN
