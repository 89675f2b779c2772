"""Keywords: the words and phrases of highest TF-IDF weight, in a text or a category of texts."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Literal, TypedDict, Unpack, get_args

import numpy as np

from textkin.errors import InputError, Option
from textkin.files.source import stamp
from textkin.runtime.batching import chunk_texts
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, TextOptions
from textkin.text.bylines import without_bylines
from textkin.text.checks import check_choice, check_count, check_text, check_texts
from textkin.text.corpora import Corpus, TextCorpus
from textkin.text.counts import general
from textkin.text.phrases import Words, phrases, read_words, single_words
from textkin.text.roles import WordRoles
from textkin.text.weights import Tf, idf_weights, term_weights, top_entries

Keyword = tuple[str, float]
KeywordIdf = Literal["smooth", "none", "plain", "plus-one", "shifted", "probabilistic"]
Against = Corpus | Iterable[str] | None
"""Texts, which are counted on each call, or a `TextCorpus` or `CollectionCorpus`."""

_GRAIN = 2.0**32
_VOTES = 30
"""How many of each text's keywords count towards its category's."""


@dataclass(frozen=True)
class Weighted:
    term: str
    weight: float


class Options(TypedDict, total=False):
    """What `keywords`, `keywords_many` and `keywords_by_category` take."""

    phrases: bool
    """True by default. False gives plain tf × idf of single words."""
    tf: Tf
    """As for the tfidf encoder; `raw` by default."""
    idf: KeywordIdf
    """Likewise; `smooth` by default."""
    stopwords: str
    """`builtin`, the default, which also drops adverbs and general verbs; `none`, FILE or `builtin+FILE`."""
    dictionary: str | None
    """A file of words to keep whole, added to jieba's."""
    segmenter: str
    """jieba, the default; fmm, bmm, bimm or neural:MODEL."""


@dataclass(frozen=True)
class _Settings:
    phrases: bool = True
    tf: Tf = "raw"
    idf: KeywordIdf = "smooth"
    stopwords: str = "builtin"
    dictionary: str | None = None
    segmenter: str = "jieba"


_DEFAULTS = _Settings()
_CHOICES = {"tf": get_args(Tf), "idf": get_args(KeywordIdf), "phrases": (True, False)}


def keywords(text: str, k: int = 5, *, corpus: Against = None, **options: Unpack[Options]) -> list[Keyword]:
    """The `k` weightiest words and phrases of a text, best first, as they are written in it.

    Without a `corpus`, idf comes from general Chinese and English.
    """
    check_text(text)
    [found] = _extractor(options).extract([text], check_count(k, "k"), _corpus(corpus))
    return list(found.values())


def keywords_many(
    texts: Iterable[str], k: int = 5, *, corpus: Against = None, **options: Unpack[Options]
) -> list[list[Keyword]]:
    """`keywords` for each text. To weigh them against each other, give them as the `corpus` too."""
    found = _extractor(options).extract(check_texts(texts), check_count(k, "k"), _corpus(corpus))
    return [list(each.values()) for each in found]


def keywords_by_category[Category: Hashable](
    texts: Iterable[str],
    categories: Iterable[Category],
    k: int = 5,
    *,
    corpus: Against = None,
    **options: Unpack[Options],
) -> dict[Category, list[Keyword]]:
    """The keywords that are common within each category and rare in the others; a category for each text."""
    listed, k = check_texts(texts), check_count(k, "k")
    names = list(categories) if isinstance(categories, Iterable) and not isinstance(categories, str) else []
    if len(names) != len(listed) or not all(isinstance(name, Hashable) for name in names):
        raise InputError(
            t"Give a list of {len(listed):,} categories, a string or number for each text.",
            param="categories",
        )
    sizes = Counter(names)
    means: dict[Category, dict[int, float]] = {name: defaultdict(float) for name in sizes}
    totals: dict[int, float] = defaultdict(float)
    spellings: dict[tuple[Category, int], str] = {}
    each_text = _extractor(options).extract(listed, max(k, _VOTES), _corpus(corpus))
    for name, found in zip(names, each_text, strict=True):
        # Scaled by its best, so that a long text has no more say than a short one.
        best = max((weight for _, weight in found.values()), default=0)
        for key, (term, weight) in found.items():
            if weight > 0:
                vote = (weight / best) ** 0.5 / sizes[name]
                means[name][key] += vote
                totals[key] += vote
                spellings.setdefault((name, key), term)
    return {
        name: sorted(
            ((spellings[name, key], mean * mean / totals[key]) for key, mean in weights.items()),
            key=lambda keyword: -keyword[1],
        )[:k]
        for name, weights in means.items()
    }


def labelled(found: list[Keyword]) -> list[Weighted]:
    """For JSON."""
    return [Weighted(term, weight) for term, weight in found]


class _Extractor:
    def __init__(self, settings: _Settings) -> None:
        cutting = TextOptions(dictionary=settings.dictionary, segmenter=settings.segmenter, extend=True)
        self._settings = settings
        self._analyser = Analyser(cutting)
        self._stemming = Analyser(cutting, stem=True)
        self._roles = WordRoles(replace(cutting, stopwords=settings.stopwords))

    def extract(self, texts: list[str], k: int, corpus: Corpus | None) -> Iterator[dict[int, Keyword]]:
        """Each text's keywords, best first, by a key that a phrase's spellings share."""
        # Small chunks stay in the processor's cache.
        for chunk in chunk_texts(texts, 512, 200_000):
            yield from self._extract(texts[chunk], k, corpus)

    def _extract(self, texts: list[str], k: int, corpus: Corpus | None) -> list[dict[int, Keyword]]:
        found: list[dict[int, Keyword]] = [{} for _ in texts]
        texts = list(map(without_bylines, texts)) if self._settings.phrases else texts
        words = read_words(self._analyser, self._roles, texts)
        if not len(words.ids):
            return found
        firsts, lasts, keys, counts, fits = (phrases if self._settings.phrases else single_words)(words)
        owners = words.texts[firsts]
        # Whole numbers add up exactly, so that a weight does not depend on the texts before it.
        idf = (self._idf(words, corpus) * _GRAIN).astype(np.int64)
        sums = idf.cumsum()
        mean_idf = (sums[lasts] - (sums - idf)[firsts]) / ((lasts - firsts + 1) * _GRAIN)
        weights = term_weights(self._settings.tf, counts, owners) * mean_idf * fits  # type: ignore[arg-type]
        # Chinese may be cut differently in two places, and then one phrase comes twice.
        best = top_entries(weights, owners, k + 2 + k // 8)
        columns = owners[best], keys[best], words.starts[firsts[best]], words.ends[lasts[best]], weights[best]
        shown = set()
        for owner, key, start, end, weight in zip(*[column.tolist() for column in columns], strict=True):
            term = words.joined[start:end]
            if len(found[owner]) < k and (owner, term) not in shown:
                shown.add((owner, term))
                found[owner][key] = term, weight
        return found

    def _idf(self, words: Words, corpus: Corpus | None) -> Doubles:
        scheme = self._settings.idf
        usual = idf_weights(scheme, words.general, general().size)
        if corpus is None:
            return usual
        own = idf_weights(scheme, *corpus.doc_freqs(self._stemming, words.ids))
        # A few texts cannot tell an everyday word from a rare one.
        return (own + usual) / 2 if self._settings.phrases else own


def _extractor(options: Options) -> _Extractor:
    if not options:
        return _built(_DEFAULTS, ())
    known = [field.name for field in fields(_Settings)]
    for name, value in options.items():
        if name not in known:
            raise InputError(t"There is no option {name}. Choose from {', '.join(known)}.", param=name)
        if name in _CHOICES:
            check_choice(value, name, _CHOICES[name])
        elif not isinstance(value, str) and (name, value) != ("dictionary", None):
            raise InputError(t"{Option(name)} is {type(value).__name__}. Give it as a string.", param=name)
    settings = _Settings(**options)
    files = (
        settings.stopwords.removeprefix("builtin+"),
        settings.dictionary,
        settings.segmenter.partition(":")[2],
    )
    return _built(settings, tuple(stamp(file) for file in files if file))


@lru_cache(8)
def _built(settings: _Settings, stamps: tuple[object, ...]) -> _Extractor:
    return _Extractor(settings)


def _corpus(corpus: Against) -> Corpus | None:
    return corpus if corpus is None or hasattr(corpus, "doc_freqs") else TextCorpus(corpus)  # type: ignore
