"""Where sentences end, in Chinese and English."""

import re
from collections.abc import Container, Iterable, Iterator

from textkin.chinese import CHINESE
from textkin.files.wrapping import wrapped_breaks

_CLOSERS = r"""["'”’」』）》】)\]]*+"""
_SHORT_QUOTE = r"[“「](?:[^“”「」\n]|\n(?!\s)){0,60}?(?=[。！？；…!?.]{0,3}[”」])"
_END = re.compile(
    rf"(?P<quote>{_SHORT_QUOTE})|"
    rf"(?:[。！？；…]+{_CLOSERS}|[!?]+{_CLOSERS}|(?<!\.)(?P<stop>\.++){_CLOSERS}(?=\s|[{CHINESE}])|\n)\s*"
)
_ABBREVIATION = re.compile(
    r"(?<![A-Za-z])(?:[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|cf|al|[Ff]igs?|Eq|No|Inc|Ltd|Co|approx)$"
)
_MONTH = re.compile(r"\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\. \d")
_NUMBER = re.compile(r"(?<![^\s。；！？：])[0-9]{1,2}$")


def sentence_ends(text: str) -> list[int]:
    """The offset just past each sentence and the space after it; the last is the text's length."""
    return list(each_sentence_end(text, set(wrapped_breaks(text))))


def full_stops(text: str, ends: Iterable[int]) -> Iterator[int]:
    """Those of the `ends` that follow no semicolon. A passage may be cut there, but the sentence goes on."""
    last = 0
    for end in ends:
        if end == len(text) or not text[last:end].rstrip().rstrip("”’」』）").endswith(("；", ";")):
            yield end
        last = end


def each_sentence_end(text: str, wraps: Container[int] = ()) -> Iterator[int]:
    """`wraps` are the offsets of newlines that end nothing."""
    last, next_item = 0, None
    for match in _END.finditer(text):
        start, end = match.span()
        if match["quote"] or start in wraps:
            continue
        goes_on = text[end : end + 1].islower()
        if match["stop"]:
            if number := match["stop"] == "." and _NUMBER.search(text, max(last, start - 2), start):
                before = text[max(last, number.start() - 8) : number.start()].strip()
                opens = not before or (number[0] == "1" and before[-1] in ":：")
                if opens or (int(number[0]) == next_item and text[end : end + 1].isalpha()):
                    if not opens:
                        yield (last := number.start())
                    next_item = int(number[0]) + 1
                    continue
            if (
                _ABBREVIATION.search(text, max(0, start - 12), start)
                or _MONTH.search(text, max(0, start - 4), start + 3)
                or (goes_on and not text[start - 1 : start].isspace())
            ):
                continue
        elif goes_on and text[start] in "\n!?":  # A wrapped line, a quoted question, or an address's query.
            continue
        next_item = None
        yield (last := end)
    if last != len(text) or not text:
        yield len(text)
