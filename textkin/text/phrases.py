"""A text's candidate key phrases, and how much each looks like one.

The factors are round numbers chosen on development data. Where there are two rows, the first is for
spaced writing and the second for Chinese.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Flags, Ids
from textkin.text.folding import Offsets, to_points
from textkin.text.lexicon import Lexicon, Role
from textkin.text.sentences import sentence_ends

MOST_WORDS = 5

_BASE = 0x9E3779B97F4A7C15
_BASES = np.array([[_BASE], [pow(_BASE, -1, 1 << 64)]], np.uint64)
_TITLE_CHARACTERS = 150

_BY_ROLE = np.array(
    [
        # Starting a phrase, ending one, left just before one, left just after one.
        [0, 0, 1, 1],  # STOP
        [0, 0, 0.6, 1],  # CUE
        [1, 1, 0.3, 0.2],  # NOUN
        [0.5, 1.4, 0.5, 0.4],  # GERUND
        [1, 0.2, 0.5, 0.5],  # MODIFIER
        [1, 0.2, 0.5, 0.5],  # LETTER
        [0.3, 0.2, 0.7, 0.7],  # NUMBER
        [1, 1, 0.6, 0.8],  # HAN_NOUN
        [0.7, 1, 0.5, 0.7],  # HAN_VERB
        [0.7, 0.4, 0.5, 0.7],  # HAN_MODIFIER
        [1, 1, 0.5, 0.5],  # HAN_AFFIX
        [0.7, 0.4, 0.7, 0.7],  # HAN_PARTICLE
    ]
).T.copy()
_BY_WORDS = np.array([[0.15, 1, 1.2, 1.2, 1], [1, 1, 0.7, 0.3, 0.3]])
_BY_CHARACTERS = np.array([[0, 0.3, 1, 1, 1, 1, 1, 1, 1, 1], [0, 0.1, 0.3, 0.7, 1, 0.8, 0.6, 0.5, 0.4, 0.3]])
_IN_TITLE = np.array([1.2, 3])


class Words(NamedTuple):
    """A batch's words in reading order, with a stop word of no text at each end."""

    joined: str
    """The texts, which `starts` and `ends` point into."""
    texts: Offsets
    starts: Offsets
    ends: Offsets
    ids: Ids
    roles: NDArray[np.uint8]


class Candidates(NamedTuple):
    """Each text's distinct phrases, in order of their best occurrence: words `firsts` to `lasts`."""

    firsts: Offsets
    lasts: Offsets
    keys: Ids
    """Equal for the same words, whatever their text and inflection."""
    counts: Doubles
    fits: Doubles


def read_words(analyser: Analyser, lexicon: Lexicon, texts: Sequence[str]) -> Words:
    joined = "\0\0".join(["", *texts, ""])
    terms = analyser.terms(texts)
    ids, roles = lexicon.read([*terms.words, "\0", "\0"])
    sizes = np.array([2, *(len(text) + 2 for text in texts)])
    owners, offsets = np.concatenate([terms.texts, (0, 0)]), sizes.cumsum()[terms.texts]
    rims = (0, len(joined) - 1)
    starts, ends = (np.concatenate([column + offsets, rims]) for column in (terms.starts, terms.ends))
    order = starts.argsort(kind="stable")
    return Words(joined, owners[order], starts[order], ends[order], ids[order], roles[order])


def single_words(words: Words) -> Candidates:
    places = np.flatnonzero(words.roles > Role.CUE)
    keys, fits = words.ids[places], np.ones(len(places))
    groups = _groups(keys, words.texts[places])
    return _merged(Candidates(places, places, keys, fits, fits), groups)


def phrases(words: Words, texts: Sequence[str]) -> Candidates:
    """Every run of up to MOST_WORDS words that no stop word or punctuation interrupts."""
    roles, chinese, near, linked, hyphens = _links(words)
    places = np.arange(len(roles))
    run_ends = np.minimum.accumulate(np.where(linked, len(roles), places)[::-1])[::-1]
    room = np.minimum(run_ends - places + 1, MOST_WORDS) * (roles > Role.CUE)
    heads = room.cumsum() - room
    firsts = places.repeat(room)
    extra = np.arange(len(firsts)) - heads[firsts]
    lasts, before = firsts + extra, firsts - 1

    powers, inverses = _BASES.repeat(len(roles), axis=1).cumprod(axis=1)
    sums = (words.ids * powers).cumsum()
    keys = (sums[lasts] - sums[before]) * inverses[firsts]
    owners = words.texts[firsts]
    groups = _groups(keys, owners)

    # The occurrences inside one repeated longer phrase count as one between them.
    repeats = np.bincount(groups)[groups]
    grows = extra < MOST_WORDS - 1
    leftwards = repeats.take(heads[before] + extra + 1, mode="clip") * (linked[before] & grows)
    rightwards = np.concatenate([repeats[1:], repeats[:1]]) * (linked[lasts] & grows)
    counts = 1 / np.maximum(np.maximum(leftwards, rightwards), 1)

    opening, closing, left, right = _BY_ROLE.take(roles, axis=1)
    opening[1:] *= np.where(near, left[:-1], 1) * ~hyphens
    closing[:-1] *= np.where(near, right[1:], 1) * ~hyphens
    script = (chinese[firsts] | chinese[lasts]).view(np.uint8)
    starts = words.starts[firsts]
    characters = np.minimum(words.ends[lasts] - starts, _BY_CHARACTERS.shape[1] - 1)
    fits = opening[firsts] * closing[lasts] * _BY_WORDS[script, extra] * _BY_CHARACTERS[script, characters]
    fits *= np.where(starts < _title_ends(texts)[owners], _IN_TITLE[script], 1)
    return _merged(Candidates(firsts, lasts, keys, counts, fits), groups)


def _links(words: Words) -> tuple[NDArray[np.uint8], Flags, Flags, Flags, Flags]:
    """Roles; which words are Chinese; and which touch the next, share a phrase or a hyphen with it."""
    roles, ends = words.roles.copy(), words.ends[:-1]
    chinese = roles >= Role.HAN_NOUN
    gaps = words.starts[1:] - ends
    marks = to_points(words.joined)[ends] * (gaps == 1)
    hyphens = (marks == ord("-")) & ~(chinese[:-1] | chinese[1:])
    near = (gaps <= 0) | hyphens | ((marks == ord(" ")) & ~(chinese[:-1] & chinese[1:]))
    if hyphens.any():  # No stop word breaks "state-of-the-art".
        for side in (roles[:-1], roles[1:]):
            side[hyphens & (side <= Role.CUE)] = Role.MODIFIER
    kept = roles > Role.CUE
    linked = np.zeros(len(roles), np.bool_)
    linked[:-1] = near & kept[:-1] & kept[1:]
    return roles, chinese, near, linked, hyphens


def _title_ends(texts: Sequence[str]) -> Offsets:
    """Where in the joined texts each one's first sentence ends."""
    ends, offset = [], 2
    for text in texts:
        ends.append(offset + sentence_ends(text[:_TITLE_CHARACTERS])[0])
        offset += len(text) + 2
    return np.array(ends)


def _groups(keys: Ids, texts: Offsets) -> Offsets:
    """A number for each distinct key of each text."""
    cells = keys.view(np.int64) + texts
    order = cells.argsort()
    ordered, groups = cells[order], np.zeros(len(cells), np.int64)
    groups[order[1:]] = (ordered[1:] != ordered[:-1]).cumsum()
    return groups


def _merged(occurrences: Candidates, groups: Offsets) -> Candidates:
    """One entry a group: the earliest of its best-fitting occurrences, with the sum of their counts."""
    firsts, lasts, keys, counts, fits = occurrences
    totals = np.bincount(groups, counts)
    best, earliest = np.full(len(totals), 1e-9), np.full(len(totals), len(groups))
    np.maximum.at(best, groups, fits)
    leaders = (fits == best[groups]).nonzero()[0]
    led = groups[leaders]
    np.minimum.at(earliest, led, leaders)
    kept = leaders[earliest[led] == leaders]
    return Candidates(firsts[kept], lasts[kept], keys[kept], totals[groups[kept]], fits[kept])
