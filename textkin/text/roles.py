"""What part a word can play in a key phrase."""

import re
import struct
from bisect import bisect_left

import numpy as np
import rjieba
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from textkin.chinese import is_chinese
from textkin.text.analyser import TextOptions
from textkin.text.counts import general
from textkin.text.stemming import stems
from textkin.text.wordlists import built_in, read_stopwords

_MOST_REMEMBERED = 200_000
_ENTRY = np.dtype([("id", "<u8"), ("role", "<i8"), ("doc_freq", "<f8")])
_pack = struct.Struct("<Qqd").pack

_BEFORE_VERBS = re.compile("to|can|could|will|would|may|might|must|should|we|they|you|it|who")
_ADVERB = re.compile(r"(?!.*(?:ply|fly|mbly|poly|maly|mily|taly)$).{3,}ly")
_PARTICIPLE = re.compile(r".{2,}[^e]ed")
_ADJECTIVE = re.compile(r".{3,}(?:ical|ional|ible|able|ous|ful|less)")


# Plain numbers, which NumPy compares several times faster than an enum's members.
ROLES = 14
STOP, CUE, NOUN, GERUND, MODIFIER, LETTER, NUMBER, VAGUE = range(8)
"""A cue is a stop word that a verb tends to follow. A vague word is seldom part of a phrase: new, case."""
HAN_NOUN, HAN_VERB, HAN_MODIFIER, HAN_AFFIX, HAN_PARTICLE, HAN_VAGUE = range(8, ROLES)
"""An affix is a noun of one character, and a particle a verb, measure or place word of one."""


class WordRoles(dict[str, bytes]):
    """Each word's id (its stem's), role and doc_freqs in the background, worked out when it is first met."""

    def __init__(self, options: TextOptions) -> None:
        self._stopwords = read_stopwords(options.stopwords)
        self._knows_grammar = self._stopwords >= read_stopwords("builtin")
        self._vague: frozenset[str] = frozenset()
        if self._knows_grammar:
            self._vague = built_in("vague_words.txt") - self._stopwords
            self._stopwords |= built_in("phrase_breaks.txt")
        self._own = {entry.word for entry in options.entries() if entry.count != 0}
        self._ids, self._holders = general().ids.data, general().doc_freqs.data

    def read(self, words: list[str]) -> NDArray[np.void]:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        return np.frombuffer(b"".join(map(self.__getitem__, words)), _ENTRY)

    def __missing__(self, word: str) -> bytes:
        chinese = is_chinese(word[:1])
        if word in self._own:
            stem, role = word, HAN_NOUN if chinese else NOUN
        elif chinese:
            stem, role = word, self._chinese_role(word)
        else:
            stem, role = stems([word])[0], self._spaced_role(word)
        # As `word_ids` has it, without the cost of an array.
        id_ = xxh3_64_intdigest(stem.encode()) | 1 << 63
        place = bisect_left(self._ids, id_, hi=len(self._ids) - 1)
        entry = _pack(id_, role, self._holders[place] if self._ids[place] == id_ else 0)
        if len(word) < 100:
            self[word] = entry
        return entry

    def _chinese_role(self, word: str) -> int:
        if word in self._stopwords:
            return STOP
        if word in self._vague:
            return HAN_VAGUE
        tagged = rjieba.tag(word, False)
        tag = tagged[0][1] if len(tagged) == 1 else "n"
        # Prepositions, conjunctions, particles and pronouns; then adverbs, times and interjections.
        if self._knows_grammar and (tag[0] in "pcur" or (tag[0] in "dtyeo" and len(word) < 3)):
            return STOP
        if tag[0] in "nlijx" or tag in ("vn", "an"):
            return HAN_NOUN if len(word) > 1 else HAN_AFFIX
        if len(word) == 1 and tag[0] in "vmqf":
            return HAN_PARTICLE
        return HAN_VERB if tag[0] == "v" else HAN_MODIFIER

    def _spaced_role(self, word: str) -> int:
        if word in self._stopwords:
            return CUE if _BEFORE_VERBS.fullmatch(word) else STOP
        if word in self._vague:
            return VAGUE
        if not word[0].isalnum() or (self._knows_grammar and _ADVERB.fullmatch(word)):
            return STOP
        if word[0].isdigit() and not word[-1].isalpha():
            return NUMBER
        if len(word) == 1:
            return LETTER
        if _PARTICIPLE.fullmatch(word) or _ADJECTIVE.fullmatch(word):
            return MODIFIER
        return GERUND if word.endswith("ing") else NOUN
