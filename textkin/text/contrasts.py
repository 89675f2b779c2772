"""Small differences that encoders hardly see and that change what a text says."""

import re
import unicodedata

from textkin.chinese import CHINESE

_ASKING = re.compile(r"(.)[不没]\1|或不|or not|[不没否][?吗]*$")
"""能不能 and 有没有 deny nothing."""
_NEGATION = re.compile(
    r"[不没沒未]|[无無][法效需]|\b(?:not|no|never|cannot|cant|dont|unable|without)\b|n['’]t\b"
)
_CHOICES = (
    re.compile(r"[黑白红紅黄黃蓝藍绿綠灰粉紫棕橙金银銀](?=色)"),
    re.compile(r"\b(?:black|white|red|yellow|blue|green|gr[ae]y|pink|purple|brown|orange|gold|silver)\b"),
    re.compile(r"(?<![a-z'’])(?:x*[sl]|m)(?![a-z])"),
)
"""Colours and sizes."""
_TOWARDS = re.compile(rf"(\b[a-z]+|[{CHINESE}]{{2}})(?: to |[到至飞转换])([a-z]+|[{CHINESE}]{{2}})")


def contrast(first: str, second: str) -> bool:
    """Whether only one is negated, each names a colour or size of its own, or they go opposite ways."""
    first, second = (
        unicodedata.normalize("NFKC", text).lower().replace("grey", "gray") for text in (first, second)
    )
    if first == second:
        return False
    if _negations(first) != _negations(second):
        return True
    for kind in _CHOICES:
        own, other = set(kind.findall(first)), set(kind.findall(second))
        if own - other and other - own:
            return True
    own, other = set(_TOWARDS.findall(first)), set(_TOWARDS.findall(second))
    return any((end, start) in other for start, end in own - other)


def _negations(text: str) -> int:
    return len(_NEGATION.findall(_ASKING.sub("", text)))
