"""English stems, remembered, since most words of a text have been met before."""

import threading

_MOST_WORDS = 50_000
_LONGEST_KEPT = 40
_stemmers = threading.local()


class _Stems(dict[str, str]):
    def __missing__(self, word: str) -> str:
        if not hasattr(_stemmers, "english"):
            import Stemmer

            _stemmers.english = Stemmer.Stemmer("english", 0)  # One a thread: it keeps state while it works.
        stem: str = _stemmers.english.stemWord(word)
        if len(word) <= _LONGEST_KEPT:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = stem
        return stem


_known = _Stems()


def stems(words: list[str]) -> list[str]:
    return list(map(_known.__getitem__, words))
