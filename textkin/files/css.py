"""The few effects of CSS that change what a text says."""

import re
from collections import defaultdict

_EFFECT = re.compile(
    r"(?P<hidden>display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*all)"
    r"|vertical-align\s*:\s*(?:(?P<sup>super)|(?P<sub>sub))"
    r"|(?P<raised>(?<![\w-])top\s*:\s*-0?\.\d+em)"
    r"|(?P<spreads>display\s*:\s*(?:inline-)?(?:flex|grid))"
    r"|(?P<apart>display\s*:\s*block|position\s*:\s*absolute)"
    r"|(?P<struck>line-through)",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_CLASS = re.compile(r"\w*\.[\w-]+")


class Styles:
    """Knows rules for one class, such as `.note` or `span.note`, outside of any `@media`."""

    def __init__(self) -> None:
        self._rules = defaultdict[str, set[str | None]](set)

    def read(self, sheet: str) -> None:
        depth = 0
        for rule in _COMMENT.sub("", sheet).split("}"):
            *heads, body = rule.split("{")
            if not depth and len(heads) == 1 and (effects := _effects(body)):
                for selector in map(str.strip, heads[0].rpartition(";")[2].split(",")):
                    if _CLASS.fullmatch(selector):
                        self._rules[selector] |= effects
            depth = max(0, depth + len(heads) - 1)

    def effects(self, tag: str, attributes: dict[str, str]) -> set[str | None]:
        found: set[str | None] = set()
        for name in attributes.get("class", "").split() if self._rules else ():
            found.update(self._rules.get(f".{name}", ()), self._rules.get(f"{tag}.{name}", ()))
        if tag != "span":  # A block that a class hides is most often a tab or an answer that a click opens.
            found.discard("hidden")
        found |= _effects(attributes.get("style", ""))
        return found | {"sup"} if tag == "span" and "raised" in found else found


def _effects(declarations: str) -> set[str | None]:
    return {found.lastgroup for found in _EFFECT.finditer(declarations)}
