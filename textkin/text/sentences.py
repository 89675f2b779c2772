"""Where sentences end, in Chinese and English."""

import re
from collections.abc import Iterator

_CLOSERS = r"""["'”’」』）》】)\]]*+"""
_END = re.compile(
    rf"(?:[。！？；…]+{_CLOSERS}|[!?]+{_CLOSERS}|(?<!\.)(?P<stop>\.++){_CLOSERS}(?=\s|[一-鿿])|\n)\s*"
)
_ABBREVIATION = re.compile(
    r"(?<![A-Za-z])(?:[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|cf|al|[Ff]igs?|Eq|No|Inc|Ltd|Co|approx)$"
)


def sentence_ends(text: str) -> list[int]:
    """The offset just past each sentence and the space after it; the last is the text's length."""
    return list(each_sentence_end(text))


def each_sentence_end(text: str) -> Iterator[int]:
    last = None
    for match in _END.finditer(text):
        start, end = match.span()
        goes_on = text[end : end + 1].islower()
        if match["stop"]:
            if _ABBREVIATION.search(text, max(0, start - 12), start) or (
                goes_on and not text[start - 1 : start].isspace()
            ):
                continue
        elif goes_on and text[start] in "\n!?":  # A wrapped line, a quoted question, or an address's query.
            continue
        yield (last := end)
    if last != len(text):
        yield len(text)
