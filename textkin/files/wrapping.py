"""Telling a line that ran out of room, as in a PDF or an email, from one that its writer ended."""

import re
from collections.abc import Iterator

from textkin.chinese import CHINESE

_CHINESE = f"[\u2e80-\u2fd5\u3001-\u30ff{CHINESE}\uff01-\uff5e“”]"
_CHINESE_BREAK = re.compile(rf"(?<={_CHINESE})[ \t]*+\n[ \t\n]*+(?={_CHINESE})")
ITEM = re.compile(
    r"\s*+(?:[-*+#]+\s|[•●▪|>]|· |\d{1,3}(?:[.)](?!\d)|[、）])|\d{1,2}(?:\.\d{1,2})+\s+[A-Z]"
    r"|[(（]\w{1,2}[)）]"
    r"|[一二三四五六七八九十]{1,3}、|第\w{1,5}[章节条]\s|[A-Z][\w-]{1,12}: )"
)
"""The start of a heading, an item of a list, a row of a table or a field of a form."""
_CHAPTER = re.compile(
    r"(?:第[\d一二三四五六七八九十百千零〇]{1,6}(?:[章回]|(?P<section>[节節]))"
    r"|(?:Chapter|CHAPTER) [\dIVXL]{1,6}[.:]?)"
    r"(?:\s[^。；.]{1,60})?"
)
_STOP = re.compile(r"[。！？]|[.!?](?!\w)")
PAUSE = re.compile(r"[。！？，；]|[.!?,;] ")
_FIRST_WORD = re.compile(r"\s*+([!-~]{0,30})")
_NARROWEST, _WIDE, _WIDEST = 24, 60, 200
"""Margins, in columns. Below _WIDE, a line's length alone does not set it apart from a heading."""
_FULL = 0.85
_NEAR = 4

is_unspaced = re.compile(f"{_CHINESE}+").fullmatch
"""True for Chinese or Japanese characters and punctuation, which have no spaces between them."""
is_callout = re.compile(
    r"(?i)\W*(?:warning|caution|danger|important|note|tip|警告|注意|危[险險]|提示)\W*"
).fullmatch
"""True for the label of a remark, which is set in bold but starts no section."""


def wrapped_breaks(text: str) -> Iterator[int]:
    """The offsets of the newlines that fall inside a sentence."""
    lines = text.split("\n")
    # A Chinese character takes three bytes and two columns.
    widths = [(len(line) + len(line.encode(errors="replace"))) // 2 for line in lines]
    offset = -1
    for place in range(len(lines) - 1):
        offset += len(lines[place]) + 1
        if _NARROWEST * _FULL <= widths[place] <= _WIDEST and _runs_on(lines, widths, place):
            yield offset


def _runs_on(lines: list[str], widths: list[int], place: int) -> bool:
    line, below = lines[place].strip(), lines[place + 1]
    if not line or not below.strip() or ITEM.match(below) or line[0] in "#|" or line[-1] in "。！？：:":
        return False
    if line[-1] in "，、,":
        return True
    first = last = place
    while first > max(0, place - _NEAR) and widths[first - 1] > 1:
        first -= 1
    while last < min(len(lines) - 1, place + 2 * _NEAR) and widths[last + 1] > 1:
        last += 1
    near = widths[first : min(last, place + _NEAR) + 1]
    full, word = _FULL * max(near), _FIRST_WORD.match(below)
    if max(near) > _WIDEST or widths[place] + len(word[1] if word else "") < full:
        return False
    if not any(_STOP.search(each, 0, _WIDEST) for each in lines[place + 1 : last + 1]):
        return False  # Lines of like length that never reach a full stop are a list.
    is_wide = widths[place] >= _WIDE or widths[place] - len(line) >= _WIDE // 3  # Chinese says more in less.
    if ITEM.match(line):
        return is_wide or below[0].isspace()
    return is_wide or bool(PAUSE.search(line)) or sum(each >= full for each in near) > 2


def chinese_wraps(text: str) -> list[tuple[int, int]]:
    """The spans of the wrapped breaks between Chinese characters, with the space around them."""
    if "\n" not in text or text.isascii() or not (gaps := [*_CHINESE_BREAK.finditer(text)]):
        return []
    wraps = set(wrapped_breaks(text))
    return [gap.span() for gap in gaps if text.index("\n", gap.start()) in wraps]


def chapter_level(line: str) -> int:
    """The level of a heading that only its words mark, such as 第二章 发票; 0 for any other line."""
    chapter = _CHAPTER.fullmatch(line.strip())
    return 0 if not chapter else 2 if chapter["section"] else 1
