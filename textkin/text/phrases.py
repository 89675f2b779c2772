"""A text's candidate key phrases, and how much each looks like one.

The factors are round numbers chosen on development data. They are multiplied out into tables beforehand,
because on one short text the time goes by the number of NumPy calls, not by their size.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
import rjieba
from numpy.typing import NDArray

from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids
from textkin.text.folding import Flags, Offsets, to_points
from textkin.text.roles import CUE, HAN_NOUN, MODIFIER, NOUN, ROLES, VAGUE, WordRoles
from textkin.text.sentences import each_sentence_end, full_stops

MOST_WORDS = 5

_BY_ROLE = np.array(
    [
        # Starting a phrase, ending one, left out just before one, left out just after one.
        [0, 0, 1, 1],  # STOP
        [0, 0, 0.6, 1],  # CUE
        [1, 1, 0.3, 0.2],  # NOUN
        [0.5, 1.4, 0.5, 0.4],  # GERUND
        [1, 0.2, 0.5, 0.5],  # MODIFIER
        [1, 0.2, 0.5, 0.5],  # LETTER
        [0.3, 0.2, 0.7, 0.7],  # NUMBER
        [0.2, 0.2, 1, 1],  # VAGUE
        [1, 1, 0.6, 0.8],  # HAN_NOUN
        [0.7, 1, 0.5, 0.7],  # HAN_VERB
        [0.7, 0.4, 0.5, 0.7],  # HAN_MODIFIER
        [1, 1.4, 0.5, 0.5],  # HAN_AFFIX
        [0.7, 0.4, 0.5, 0.7],  # HAN_PARTICLE
        [0.2, 0.3, 1, 1],  # HAN_VAGUE
    ]
)
# For a phrase that ends in a spaced word, then for one that ends in Chinese; sizes count from 1.
_BY_WORDS = np.array([[0.12, 1, 1.2, 1.2, 1], [1.2, 1, 0.7, 0.3, 0.3]])
_BY_CHARACTERS = np.array([[0.3, 1, 1, 1, 1, 1, 1, 1, 1], [0.1, 0.3, 0.7, 1, 0.8, 0.6, 0.5, 0.3, 0.15]])
_IN_TITLE = np.array([1.0, 2.2])
_REPEATED = np.array([0.8, 1.4])
"""For a phrase of several words that occurs again."""
_SUBJECT = np.array([4.0, 1.5])
"""For the word that a text repeats most."""
_PASSING_NAME = 0.25
_WELL_KNOWN = 30
"""A name that this many texts of the background hold is no rarer than other words."""
_LATENESS = np.array([0.15, 0.2])
_TITLE_CHARACTERS = 150
_OPENING_WORDS = 100
"""Words after these are all equally late."""

_BASE = 0x9E3779B97F4A7C15
_BASES = np.array([[_BASE], [pow(_BASE, -1, 1 << 64)]], np.uint64)
_TOUCHING, _SPACE, _HYPHEN, _APART = range(4)
_CAPITAL = re.compile(r" (?<=[a-z] )[A-Z][A-Za-z]")
_FULL_NAME = re.compile(r"[A-Z](?!he )[a-z]{2,30}(?: [A-Z][a-z]{1,30}){1,3}(?=[.,;:'’)]| [a-z(])")
_SEPARATOR = "\0\0"


def _gap_table() -> Offsets:
    """What parts two words, by the gap's first character; for gaps of 0, 1 and more characters."""
    table = np.full((129, 3), _APART)
    table[:, 0], table[ord(" "), 1], table[ord("-"), 1] = _TOUCHING, _SPACE, _HYPHEN
    return table


def _pair_table() -> Doubles:
    """By two words' roles and their gap: whether a phrase runs on, and the factors of a cut between them."""
    table = np.empty((3, ROLES, 4, ROLES))
    for left, gap, right in product(range(ROLES), range(4), range(ROLES)):
        chinese = (left >= HAN_NOUN) + (right >= HAN_NOUN)
        near = gap == _TOUCHING or (gap == _SPACE and chinese < 2) or (gap == _HYPHEN and not chinese)
        may_cut = not (near and gap == _HYPHEN)
        table[:, left, gap, right] = (
            near and min(left, right) > CUE,
            may_cut * _BY_ROLE[left, 1] * (_BY_ROLE[right, 3] if near else 1),
            may_cut * _BY_ROLE[right, 0] * (_BY_ROLE[left, 2] if near else 1),
        )
    return table


def _tables() -> tuple[Doubles, Doubles, Doubles]:
    """By the last word's role, and then by size; by title and place; by repeating and size."""
    script = (np.arange(ROLES) >= HAN_NOUN).astype(np.intp)
    sizes = _BY_WORDS[script, :, None] * _BY_CHARACTERS[script, None, :]
    late = (np.arange(_OPENING_WORDS + 1) + 5.0) / 5
    places = late ** -_LATENESS[script, None, None] * (_IN_TITLE[script, None] ** np.arange(2))[..., None]
    return sizes, places, _REPEATED[script]


_GAPS, _PAIRS = _gap_table(), _pair_table()
_SIZES, _PLACES, _REPEATS = _tables()


class Words(NamedTuple):
    """A batch's words, in reading order."""

    joined: str
    """The texts, which `starts` and `ends` point into."""
    offsets: list[int]
    """Where each text starts in `joined`."""
    texts: Offsets
    starts: Offsets
    ends: Offsets
    ids: Ids
    roles: Offsets
    general: Doubles
    """How many texts of the built-in background hold each."""


class Candidates(NamedTuple):
    """Each text's distinct phrases, in order of their best occurrence: words `firsts` to `lasts`."""

    firsts: Offsets
    lasts: Offsets
    keys: Ids
    """Equal for the same words, whatever their text and inflection."""
    counts: Doubles
    fits: Doubles


def read_words(analyser: Analyser, roles: WordRoles, texts: Sequence[str]) -> Words:
    offsets = list(accumulate((len(text) + len(_SEPARATOR) for text in texts), initial=0))
    terms = analyser.terms(texts)
    shift = np.array(offsets)[terms.texts]
    starts = terms.starts + shift
    order = starts.argsort(kind="stable")
    entries = roles.read(terms.words).take(order)
    words = Words(
        _SEPARATOR.join([*texts, ""]),
        offsets,
        terms.texts[order],
        starts[order],
        (terms.ends + shift)[order],
        entries["id"],
        entries["role"].copy(),
        entries["doc_freq"],
    )
    if len(order):
        _honour_capitals(words)
    return words


def _honour_capitals(words: Words) -> None:
    """Within a sentence, "the US" holds no stop word and "in New York" no vague one."""
    if found := [(match.start() + 1, match[0].isupper()) for match in _CAPITAL.finditer(words.joined)]:
        starts, is_acronym = np.array(found).T
        places = np.minimum(words.starts.searchsorted(starts), len(words.starts) - 1)
        roles = words.roles[places]
        named = (roles == VAGUE) | ((roles <= CUE) & (is_acronym == 1))
        words.roles[places[named & (words.starts[places] == starts)]] = NOUN


def single_words(words: Words) -> Candidates:
    places = (words.roles > CUE).nonzero()[0]
    keys, ones = words.ids[places], np.ones(len(places))
    groups, kept = _group(keys, words.texts[places], ones)
    return Candidates(
        places[kept],
        places[kept],
        keys[kept],
        np.bincount(groups)[groups[kept]].astype(np.float64),
        ones[kept],
    )


def phrases(words: Words) -> Candidates:
    """Every run of up to MOST_WORDS words that no stop word or punctuation interrupts."""
    roles, size = words.roles, len(words.roles)
    places = np.arange(size)
    linked, closing, opening = _joints(words, places)
    breaks = (linked == 0).nonzero()[0]
    room = np.minimum(breaks[breaks.searchsorted(places)] - places + 1, MOST_WORDS) * (roles > CUE)
    heads = room.cumsum() - room
    firsts = places.repeat(room)
    occurrences = np.arange(len(firsts))
    extra = occurrences - heads[firsts]
    lasts, before = firsts + extra, firsts - 1

    closing *= _PLACES[
        roles, _in_title(words), np.minimum(places - words.texts.searchsorted(words.texts), _OPENING_WORDS)
    ]
    characters = np.minimum(words.ends[lasts] - words.starts[firsts], _SIZES.shape[2]) - 1
    last_roles = roles[lasts]
    fits = opening[before] * closing[lasts] * _SIZES[last_roles, extra, characters]

    # A polynomial hash of the words' ids, from running sums.
    powers = _BASES.repeat(size, axis=1).cumprod(axis=1)
    scaled = words.ids * powers[0]
    sums = scaled.cumsum()
    keys = (sums[lasts] - (sums - scaled)[firsts]) * powers[1][firsts]
    groups, kept = _group(keys, words.texts[firsts], fits)

    # The occurrences inside one repeated longer phrase count as one between them.
    repeats = np.bincount(groups)[groups]
    leftwards = repeats.take(heads[before] + extra + 1, mode="clip") * linked[before]
    rightwards = repeats.take(occurrences + 1, mode="clip") * linked[lasts]
    shared = np.maximum(np.maximum(leftwards, rightwards) * (extra < MOST_WORDS - 1), 1)
    counts = np.bincount(groups, 1 / shared).astype(np.float64, copy=False)
    fits *= np.where((repeats > 1) & (extra > 0), _REPEATS[last_roles], 1)
    mentions = np.zeros(size, np.int64)
    mentions[room > 0] = repeats[extra == 0]
    firsts, lasts = firsts[kept], lasts[kept]
    fits = fits[kept] * _topicality(words, mentions, firsts, lasts)
    return Candidates(firsts, lasts, keys[kept], counts[groups[kept]], fits)


def _topicality(words: Words, mentions: Offsets, firsts: Offsets, lasts: Offsets) -> Doubles | float:
    """A name is rare, and so would outweigh the everyday word that a story is about.

    So where a text repeats a word and mentions a name only once, the word gains and the name loses.
    """
    if not len(passing := _names(words, mentions == 1)):
        return 1.0
    most = np.zeros(len(words.offsets), np.int64)
    np.maximum.at(most, words.texts, mentions)
    passing = passing[most[words.texts[passing]] > 1]
    most[np.bincount(words.texts[passing], minlength=len(most)) == 0] = -1
    is_subject = (firsts == lasts) & (mentions == most[words.texts])[firsts]
    factors = np.where(passing.searchsorted(firsts) < passing.searchsorted(lasts, "right"), _PASSING_NAME, 1)
    return np.where(is_subject, _SUBJECT[(words.roles[firsts] >= HAN_NOUN) * 1], factors)


def _names(words: Words, among: Flags) -> Offsets:
    """The places of the words that seem to name a person or a place."""
    is_name = among & (words.roles == HAN_NOUN) & (words.general < _WELL_KNOWN)
    spans = zip(words.starts[is_name].tolist(), words.ends[is_name].tolist(), strict=True)
    is_name[is_name] = [_is_chinese_name(words.joined[start:end]) for start, end in spans]
    for match in _FULL_NAME.finditer(words.joined):
        run = slice(*words.starts.searchsorted(match.span()))
        is_name[run] = among[run]
    return is_name.nonzero()[0]


@lru_cache(50_000)
def _is_chinese_name(word: str) -> bool:
    """Of a person or a place. What jieba has had to guess at is most often a piece of one."""
    tagged = rjieba.tag(word, False)
    return len(tagged) > 1 or tagged[0][1].startswith(("nr", "ns"))


def _joints(words: Words, places: Offsets) -> Doubles:
    """`_pair_table`'s rows for each word and the next. The first word follows the last, far apart."""
    roles, ends, following = words.roles, words.ends, places - (len(places) - 1)
    marks = np.minimum(to_points(words.joined)[ends], 128)
    gaps = _GAPS[marks, np.abs(words.starts[following] - ends).clip(max=2)]
    gaps[-1] = _APART
    if "-" in words.joined:  # No stop word breaks "state-of-the-art".
        hyphens = (gaps == _HYPHEN) & (np.maximum(roles, roles[following]) < HAN_NOUN)
        roles[(hyphens | hyphens[places - 1]) & (roles <= CUE)] = MODIFIER
    return _PAIRS[:, roles, gaps, roles[following]]


def _in_title(words: Words) -> NDArray[np.uint8]:
    """1 for the words of each text's first line or sentence."""
    openings = (
        (start, words.joined[start : min(end, start + _TITLE_CHARACTERS)])
        for start, end in pairwise(words.offsets)
    )
    ends = [start + next(full_stops(opening, each_sentence_end(opening))) for start, opening in openings]
    return (words.starts < np.array(ends)[words.texts]).view(np.uint8)


def _group(keys: Ids, texts: Offsets, fits: Doubles) -> tuple[Offsets, Offsets]:
    """A number for each distinct key of each text; and, in order, each one's first best-fitting place."""
    cells = keys.view(np.int64) + texts
    order = np.lexsort((-fits, cells))
    ordered, is_new, groups = cells[order], np.empty(len(cells), np.bool_), np.empty(len(cells), np.int64)
    is_new[:1], is_new[1:] = True, ordered[1:] != ordered[:-1]
    groups[order] = is_new.cumsum()
    kept = order[is_new]
    kept.sort()
    return groups, kept[fits[kept] > 0]
