"""Cutting a text into passages where its author did: at headings, then between blocks, then sentences."""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from textkin.chinese import CHINESE
from textkin.files.outline import Outline
from textkin.runtime.batching import chunk_texts
from textkin.text.folding import Offsets
from textkin.text.sentences import sentence_ends

Span = tuple[int, int]

NO_OUTLINE = Outline()

_SHORT_BLOCK = 1 / 8
"""A block under this share of the limit, such as a table row, shares a passage with its neighbours."""
_CONTEXT_CHARACTERS = 300
_PAUSES = (re.compile(r"[，、：\n]|[,;:]\s"), re.compile(r"\s"))
_WORD = re.compile(rf"[{CHINESE}]|[^\W{CHINESE}]{{1,16}}|\S")


def word_starts(texts: Sequence[str]) -> list[list[int]]:
    """Stands in for a tokenizer: where each word, Chinese character and punctuation mark starts."""
    return [[match.start() for match in _WORD.finditer(text)] for text in texts]


def split_texts(
    texts: Sequence[str],
    tokenize: Callable[[Sequence[str]], list[list[int]]],
    limit: int,
    outlines: Sequence[Outline] = (),
) -> list[list[Span]]:
    """`split_passages` for each text. One that is too short to be cut is not tokenised."""
    spans, outlines = [[(0, len(text))] for text in texts], outlines or [NO_OUTLINE] * len(texts)
    # A character can become several tokens. A text that slips through is still pooled over windows.
    long = [at for at, text in enumerate(texts) if len(text) > limit // 2 or has_sections(outlines[at])]
    long_texts = [texts[at] for at in long]
    for chunk in chunk_texts(long_texts):
        for at, starts in zip(long[chunk], tokenize(long_texts[chunk]), strict=True):
            spans[at] = split_passages(texts[at], starts, limit, outlines[at])
    return spans


def split_passages(
    text: str, token_starts: Sequence[int], limit: int, outline: Outline = NO_OUTLINE
) -> list[Span]:
    """Spans that cover the text but for the space between them, of at most `limit` tokens besides headings.

    A block that fits is never cut. Cuts depend on the text near them, so an edit moves few.
    """
    if len(token_starts) <= limit and not has_sections(outline):
        return [(0, len(text))]
    edges = np.unique([0, *outline.blocks, *(heading.start for heading in outline.headings), len(text)])
    tokens = np.asarray(token_starts, np.int64)
    sizes, levels = np.diff(tokens.searchsorted(edges)), _heading_levels(text, edges, outline)
    # Headings are encoded with every passage anyway, so they take none of its room.
    is_heading = (levels >= 0) & (sizes <= limit // 2)
    tokens = tokens[~is_heading[edges[1:-1].searchsorted(tokens, "right")]]
    # These describe each edge between two blocks.
    inner, smaller, larger = edges[1:-1], np.minimum(sizes[:-1], sizes[1:]), np.maximum(sizes[:-1], sizes[1:])
    is_free = ~is_heading[:-1] | ((levels[1:] >= 0) & (levels[1:] <= levels[:-1]))
    is_forced = (levels[1:] >= 0) | (smaller >= _SHORT_BLOCK * limit) | np.isin(inner, outline.pages)
    # A short block joins the start or end of one that must be cut anyway.
    cutter = _Cutter(text, tokens, limit, inner[is_free & (larger <= limit)])
    spans = []
    for section in pairwise([0, *inner[is_free & is_forced].tolist(), len(text)]):
        for start, end in cutter.pieces(*section):
            # Rows that are parted from their header end with their table, so that they lie under it.
            cut = min(rows.end, end) if (rows := outline.rows_at(start)) else end
            parts = _trimmed(text, start, cut), _trimmed(text, cut, end)
            spans += [(first, last) for first, last in parts if first < last]
    return spans or [(0, len(text))]


def has_sections(outline: Outline) -> bool:
    return any(heading.start for heading in outline.headings[:2]) or len(outline.pages) > 1


def context(text: str, span: Span, outline: Outline) -> str:
    """The title, headings and header row above a passage, a line each, less those that it opens with."""
    opening = text[span[0] : min(span[1], span[0] + _CONTEXT_CHARACTERS)]
    above = dict.fromkeys(filter(None, [outline.title, *outline.headings_at(span[0])]))
    first_line = opening.partition("\n")[0].strip("# ")
    return "".join(f"{each}\n" for each in above if each != first_line)[-_CONTEXT_CHARACTERS:]


def _trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def _heading_levels(text: str, edges: Offsets, outline: Outline) -> Offsets:
    """Of each block: 0 for a title that opens the text, and -1 for what is no heading."""
    levels = np.full(len(edges) - 1, -1)
    if text[: edges[1]].strip() == outline.title:
        levels[0] = 0
    for heading in outline.headings:
        levels[edges[1:-1].searchsorted(heading.start, "right")] = heading.level
    return levels


class _Cutter:
    def __init__(self, text: str, tokens: Offsets, limit: int, blocks: Offsets) -> None:
        self._text, self._tokens, self._limit, self._blocks = text, tokens, limit, blocks

    def pieces(self, start: int, end: int, kind: int = 0) -> Iterator[Span]:
        """Cuts at places of this `kind` until the pieces fit, and what still does not at the next kind."""
        first, last = self._tokens.searchsorted([start, end]).tolist()
        if last - first <= self._limit or kind > 2 + len(_PAUSES):
            yield start, end
            return
        places = self._places(start, end, kind)
        counts = self._tokens.searchsorted(places).tolist()
        hashes = np.array([zlib.crc32(self._text[at : at + 64].encode()) for at in places])
        pending = [(start, end, first, last)]
        while pending:
            start, end, first, last = pending.pop()
            chosen = self._choice(counts, hashes, first, last) if last - first > self._limit else None
            if chosen is None:
                yield from self.pieces(start, end, kind + 1)
            else:
                at, count = places[chosen], counts[chosen]
                pending += [(at, end, count, last), (start, at, first, count)]

    def _choice(self, counts: list[int], hashes: Offsets, first: int, last: int) -> int | None:
        """Which place cuts tokens `first` to `last`, given how many tokens lie before each place."""
        half = self._limit // 2
        low, high = bisect_right(counts, first + half), bisect_left(counts, last - half)
        if last - first > 4 * self._limit and low < high:
            # By content and not by position, so that inserting a row leaves the other cuts alone.
            least = np.flatnonzero(hashes[low:high] == hashes[low:high].min())
            return low + int(least[len(least) // 2])
        parts = -(-(last - first) // self._limit)
        ideal = first + (last - first) * (parts // 2) / parts
        inside = range(bisect_right(counts, first), bisect_left(counts, last))
        return min(inside, key=lambda place: abs(counts[place] - ideal), default=None)

    def _places(self, start: int, end: int, kind: int) -> list[int]:
        """Blocks, sentences, clauses, words or tokens."""
        if kind == 1:
            return [start + each for each in sentence_ends(self._text[start:end])]
        if 0 <= kind - 2 < len(_PAUSES):
            return [match.end() for match in _PAUSES[kind - 2].finditer(self._text, start, end)]
        every = self._tokens if kind else self._blocks
        return list(every[slice(*every.searchsorted([start, end]))].tolist())
