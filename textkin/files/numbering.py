"""The numbers that Word puts before headings and list items, which its files do not spell out."""

import re
from xml.etree.ElementTree import Element

_ROMAN = ("", "x", "xx", "xxx"), ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_CHINESE_DIGITS = "零一二三四五六七八九"


class Numbering:
    def __init__(self, root: Element) -> None:
        designs = {
            design.get("abstractNumId"): {
                int(level.get("ilvl", 0)): {each.tag: each.get("val", "") for each in level}
                for level in design.iter("lvl")
            }
            for design in root.iter("abstractNum")
        }
        counts: dict[str | None, dict[int, int]] = {name: {} for name in designs}
        self._lists = {
            each.get("numId"): (designs[name], counts[name], each.findall("lvlOverride[startOverride]"))
            for each in root.iter("num")
            for link in each.findall("abstractNumId")
            if (name := link.get("val")) in designs
        }
        """Each list's levels, the counts that it shares with others of its design, and where it restarts."""

    def next(self, name: str, depth: int) -> str:
        """The next item's number, with a space after it. A bullet is nothing."""
        levels, counts, restarts = self._lists.get(name, ({}, {}, []))
        if depth not in levels or levels[depth].get("numFmt") in ("bullet", "none"):
            return ""

        def count(at: int) -> int:
            return counts.get(at, int(levels.get(at, {}).get("start", 1)))

        counts[depth] = count(depth) + (depth in counts)
        while restarts:
            restart = restarts.pop()
            if int(restart.get("ilvl", 0)) == depth:
                counts[depth] = int(restart.findall("startOverride")[0].get("val", 1))
        for deeper in [at for at in counts if at > depth]:
            del counts[deeper]

        def spelt(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            return _numeral(
                count(at), "" if "isLgl" in levels[depth] else levels.get(at, {}).get("numFmt", "")
            )

        label = re.sub(r"%(\d)", spelt, levels[depth].get("lvlText", "")[:60]).strip()
        return label and f"{label} "


def _numeral(number: int, kind: str) -> str:
    tens, ones = divmod(number, 10)
    if kind.endswith("Letter") and 0 < number <= 26:
        text = chr(ord("a") + number - 1)
    elif kind.endswith("Roman") and 0 < number < 40:
        text = _ROMAN[0][tens] + _ROMAN[1][ones]
    elif ("Counting" in kind or "ideographDigital" in kind) and 0 < number < 100:
        text = _CHINESE_DIGITS[tens] * (tens > 1) + "十" * bool(tens) + _CHINESE_DIGITS[ones] * bool(ones)
    else:
        text = str(number)
    return text.upper() if kind.startswith("upper") else text
