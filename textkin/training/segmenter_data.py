"""Segmented lines as the tagger's features and tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textkin.text.folding import Offsets, to_text
from textkin.text.segmenters import features as f
from textkin.text.segmenters.lexicon import jieba_entries
from textkin.text.segmenters.lookup import Lookup
from textkin.text.segmenters.trie import Trie

_FOLDS = 8
_LONGEST_WORD = 16
_LONGEST_RUN = 128
_PARTS = ("nr", "nrt", "nrfg", "ns", "nt", "nz", "n", "v", "vn", "i", "l", "m", "t", "j", "a", "d", "r", "b")
_JIEBA_COUNTS = (3, 4, 8, 25, 100, 600, 5000)
_COUNTS = (2, 3, 6, 15, 50)
_SHARES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.999)


@dataclass(frozen=True)
class Examples:
    features: f.Features
    characters: int
    bigrams: int
    """How many of each have a vector, the one for all others included."""
    ids: f.Ids
    bigram_ids: Offsets
    tags: Offsets
    starts: Offsets
    ends: Offsets
    """Of the runs to learn from."""


def prepare(lines: Sequence[Sequence[str]]) -> Examples:
    pieces = [" ", *chain.from_iterable([*line, " "] for line in lines)]
    found = f.text_symbols("".join(pieces))
    cuts = np.zeros(len(found) + 1, np.bool_)
    cuts[np.fromiter(map(len, pieces), np.int64, len(pieces)).cumsum()] = True
    cuts[:-1] |= found == f.GAP
    cuts[1:] |= found == f.GAP
    tags = np.array([[f.MIDDLE, f.LAST], [f.BEGIN, f.SINGLE]])[cuts[:-1] * 1, cuts[1:] * 1]

    edges, text = np.flatnonzero(cuts).tolist(), to_text(found.astype(np.uint32))
    general = _jieba_classes()
    own = dict.fromkeys(map(text.__getitem__, map(slice, edges, edges[1:], strict=False)))
    words = [word for word in own | general if len(word) <= _LONGEST_WORD and " " not in word]
    classes = np.zeros((len(words) + 1, f.LISTS), np.uint8)
    classes[1:, 0] = [general.get(word, 0) for word in words]

    characters, bigrams = _repeated(found), _repeated(f.bigram_keys(found))
    features = f.Features(Lookup.of(characters), Lookup.of(bigrams), Trie.of(words), classes)
    ids, bigram_ids = features.plain(found)
    _mark_and_count(features, found, cuts, ids)
    return Examples(
        features, len(characters) + 1, len(bigrams) + 1, ids, bigram_ids, tags, *_runs(found, cuts)
    )


def _mark_and_count(features: f.Features, found: Offsets, cuts: NDArray[np.bool_], ids: f.Ids) -> None:
    """Classes each word by how often its characters, where they occur, are that word.

    Each part of the text is marked from the other parts' counts alone. It then meets new words as other text
    will, where its own counts would give the answers away.
    """
    classes, passed = features.classes, cuts.cumsum()
    for size, starts, words in features.trie.matches(found):
        whole = cuts[starts] & cuts[starts + size] & (passed[starts + size] - passed[starts] == 1)
        cells, shape = words * _FOLDS + starts * _FOLDS // len(found), (len(classes), _FOLDS)
        seen, hits = (
            np.bincount(each, minlength=len(classes) * _FOLDS).reshape(shape)
            for each in (cells, cells[whole])
        )
        all_seen, all_hits = seen.sum(axis=1)[words], hits.sum(axis=1)[words]
        classes[words, 1] = _own_classes(all_hits, all_seen)
        marks = classes[words]
        marks[:, 1] = _own_classes(all_hits - hits.take(cells), all_seen - seen.take(cells))
        f.mark_words(ids, size, starts, marks)


def _own_classes(hits: Offsets, seen: Offsets) -> Offsets:
    share = np.digitize(hits / np.maximum(seen, 1), _SHARES)
    return np.where(hits > 0, 8 * (share + 2) + np.digitize(seen, _COUNTS), 0)


def _jieba_classes() -> dict[str, int]:
    words, counts, parts = zip(*sorted(jieba_entries(), key=lambda entry: entry[1]), strict=True)
    rows = {part: row for row, part in enumerate(_PARTS, 2)}
    classes = 8 * np.array([rows.get(part, 1) for part in parts]) + np.digitize(counts, _JIEBA_COUNTS)
    found = f.text_symbols("\n".join(words))
    found[np.cumsum([len(word) + 1 for word in words[:-1]]) - 1] = ord("\n")
    return dict(zip(to_text(found.astype(np.uint32)).split("\n"), classes.tolist(), strict=True))


def _repeated(keys: Offsets) -> Offsets:
    distinct, counts = np.unique(keys, return_counts=True)
    return distinct[counts > 1]


def _runs(found: Offsets, cuts: NDArray[np.bool_]) -> tuple[Offsets, Offsets]:
    """Long runs are divided between words, so that no batch grows with the text."""
    starts, ends = f.runs(found)
    edges, long = np.flatnonzero(cuts), ends - starts > _LONGEST_RUN
    marks = [
        np.arange(start, end, _LONGEST_RUN)[1:] for start, end in zip(starts[long], ends[long], strict=True)
    ]
    inner = np.setdiff1d(edges[edges.searchsorted(np.concatenate([starts[:0], *marks]))], ends)
    starts, ends = np.union1d(starts, inner), np.union1d(ends, inner)
    kept = ends - starts <= 2 * _LONGEST_RUN  # Longer still is a line that nobody segmented.
    return starts[kept], ends[kept]
