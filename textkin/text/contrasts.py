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
    re.compile(r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun|yester|to)day|tomorrow|tonight)"),
    re.compile(r"\b(?:january|february|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber)\b"),
    re.compile(r"\b(?:morning|afternoon|evening|night|[ap]m)\b|[上中下]午|[早晚]上"),
    re.compile(r"[前昨今明后後去](?=[天日年晚])|[上本下](?=个?[周月])"),
    re.compile(r"\b(?:north|south|east|west)(?:ern)?\b|\b(?:left|right)\b|[左右]"),
    re.compile(r"\b(?:wo)?m[ae]n(?=['’]?s?\b)|\b(?:boy|girl)|[男女]"),
    re.compile(
        r"\b(?:enabl|disabl|increas|decreas|import|export|upgrad|downgrad|upload|download)|\b(?:on|off)\b"
    ),
)
"""Colours, sizes, days, months, times, directions, sexes and opposite actions."""
_EDITIONS = re.compile(r"(?<![a-z])(?:pro|max|plus|ultra|mini|lite|air|se|fe|xr|xs)(?![a-z])")
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+\b")
"""A capital within a sentence."""
_TOWARDS = re.compile(rf"(\b[a-z]+|[{CHINESE}]{{2}})(?: to |[到至飞转换])([a-z]+|[{CHINESE}]{{2}})")


def contrast(first: str, second: str) -> bool:
    """Whether only one is negated, they are of other things, or they go opposite ways."""
    if other_things(first, second):
        return True
    first, second = _plain(first), _plain(second)
    if first == second:
        return False
    if _negations(first) != _negations(second):
        return True
    own, other = set(_TOWARDS.findall(first)), set(_TOWARDS.findall(second))
    return any((end, start) in other for start, end in own - other)


def other_things(first: str, second: str) -> bool:
    """Whether each has a name, colour, size or day of its own, or one names another edition of a product."""
    own, other = _plain(first), _plain(second)
    if own == other:
        return False
    if set(_EDITIONS.findall(own)) != set(_EDITIONS.findall(other)):
        return True
    if _has_own_name(first, other) and _has_own_name(second, own):
        return True
    for kind in _CHOICES:
        if (ours := set(kind.findall(own))) and ours - (theirs := set(kind.findall(other))) and theirs - ours:
            return True
    return False


def _has_own_name(text: str, other: str) -> bool:
    return any(_plain(name) not in other for name in _NAME.findall(text))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("grey", "gray")


def _negations(text: str) -> int:
    return len(_NEGATION.findall(_ASKING.sub("", text)))
