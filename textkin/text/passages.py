"""Cutting a long text into passages that fit a model."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from textkin.text.sentences import sentence_ends

_PAUSES = (re.compile(r"[，、：]|[,;:]\s"), re.compile(r"\s"))


def split_passages(text: str, token_starts: Sequence[int], limit: int) -> list[tuple[int, int]]:
    """Spans of at most `limit` tokens that cover the text but for the space between them.

    They end where sentences do. A sentence over the limit is cut at a comma, a space or a token.
    """
    if len(token_starts) <= limit:
        return [(0, len(text))]
    ends = sentence_ends(text)
    spans, start = [], 0
    while start < len(text):
        first = bisect_left(token_starts, start)
        left = len(token_starts) - first
        end = len(text)
        if left > limit:
            furthest = max(token_starts[first + limit], start + 1)
            choices = ends[bisect_right(ends, start) : bisect_right(ends, furthest)]
            for pause in _PAUSES:
                choices = choices or [
                    match.end() for match in pause.finditer(text, (start + furthest) // 2, furthest)
                ]
            # The last two passages share what is left, so that none is a scrap.
            ideal = token_starts[first + left // 2] if left < 1.5 * limit else furthest
            end = min(choices, key=lambda choice: abs(choice - ideal), default=max(ideal, start + 1))
        piece = text[start:end]
        if not piece.isspace():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
        start = end
    return spans
