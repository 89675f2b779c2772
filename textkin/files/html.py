"""HTML as a browser shows it."""

import re
import sys
from collections import Counter
from html.parser import HTMLParser

from textkin.files.builder import Builder
from textkin.files.css import Styles
from textkin.files.outline import Document
from textkin.files.wrapping import is_unspaced


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = _tags(
    "address article aside blockquote caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol option p pre section summary table "
    "textarea ul"
)
_VOID = _tags("area base br col embed hr img input link meta source track wbr")
_SPACED = _tags("button img input label mfrac mtd select text")
_UNSEEN = _tags("annotation annotation-xml datalist del desc iframe nav noscript rp rt script style template")
_FORMULAS = {"mfrac": "/", "msup": "^", "msub": "_", "msubsup": " ", "mroot": " "}
"""What stands between the parts of these MathML elements."""
_TRACKED = {*_BLOCKS, *_FORMULAS, *_SPACED, *_tags("sub sup svg td th thead title tr ruby")}
_IN_PROSE = _BLOCKS | _tags(
    "a b big br code del em font i ins kbd mark rb rp rt ruby s small span strong sub sup td th tr u wbr"
)
_IMPLIED_ENDS = {
    **dict.fromkeys(_BLOCKS, ("p",)),
    **dict.fromkeys(("dd", "dt"), ("p", "dd", "dt")),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    **dict.fromkeys(("rb", "rp", "rt"), ("rp", "rt")),
    "li": ("p", "li"),
    "option": ("option",),
    "tr": ("p", "td", "th", "tr"),
    **dict.fromkeys(("tbody", "tfoot"), ("p", "td", "th", "tr", "thead")),
}
_LINK_MARK = re.compile(
    r"[¶§#*†↑↩\ufe0e🔗]+|\[\d{1,3}\]|(?i:skip (?:to .{1,30}|navigation))|跳[转轉]?[到至].{0,4}[内內]容"
)


_NAVIGATION = re.compile(r"toc|table[-_]?of[-_]?contents|breadcrumbs?", re.IGNORECASE)
_ROLES = _tags("navigation contentinfo doc-toc doc-noteref doc-pagebreak")
_QUOTED = ("article", "blockquote", "figure")
"""A header or footer in one of these is its own, and not the page's."""


def read_html(markup: str) -> Document:
    builder = Builder()
    HtmlReader(builder, is_page=True).read(markup)
    return builder.finish()


def is_element(tag: str) -> bool:
    """Whether a tag in Markdown's prose is markup. In `List<String>` or `<your name>`, it is text."""
    name = re.match(r"</?([\w-]*)", tag)
    return not name or not name[1] or "=" in tag or name[1].lower() in _IN_PROSE


class HtmlReader(HTMLParser):
    """Builds no tree, so that neither depth nor the number of attributes slows it down."""

    def __init__(
        self, builder: Builder, styles: Styles | None = None, *, has_lines: bool = True, is_page: bool = False
    ) -> None:
        super().__init__()
        self._styles, self._is_page = styles or Styles(), is_page
        self._builder, self._has_lines, self._first_line = builder, has_lines, 0
        self._open: list[str] = []
        """The open elements that bear on the text."""
        self._effects: list[set[str | None]] = []
        self._scripts: list[int] = []
        """For each of them, the effects of its style, and whether its text is raised or lowered."""
        self._counts = Counter[str]()
        self._parts = Counter[int]()
        """How many children an open formula has had, by its depth."""
        self._numbers: list[int | None] = []
        self._hidden_at: int | None = None
        self._struck = 0
        """How many open elements strike their text through."""
        self._in_note_link = False
        self._gap = ""

    def read(self, markup: str, line: int = 1) -> None:
        """Elements stay open from one call to the next, as Markdown gives its HTML in pieces."""
        self._first_line = line
        self.feed(markup)
        self.close()
        self.reset()

    def end_inline(self) -> None:
        """Markdown's paragraph has ended. A tag that its prose merely mentions must not hide the rest."""
        while self._open and (self._open[-1] not in _BLOCKS or self._open[-1] in _UNSEEN):
            self._close()

    @property
    def is_hidden(self) -> bool:
        return self._hidden_at is not None

    @property
    def is_struck(self) -> bool:
        return self._struck > 0

    @property
    def script(self) -> int:
        return self._scripts[-1] if self._scripts else 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self._open and self._open[-1] in _IMPLIED_ENDS.get(tag, ()):
            self._close()
        values = {name: value or "" for name, value in attrs}
        effects = self._styles.effects(tag, values) if values else set()
        if self._effects and "spreads" in self._effects[-1]:
            effects.add("apart")
        if tag in ("s", "strike"):
            effects.add("struck")
        hides = not self.is_hidden and (
            "hidden" in effects
            or _hides(tag, values)
            or self._is_furniture(tag, values)
            or (tag == "title" and self._counts["svg"] > 0)
        )
        if not (self.is_hidden or hides):
            self._start(tag, values)
            self._gap = " " if "apart" in effects else self._gap
        in_formula = bool(self._open) and self._open[-1][0] == "m"
        if tag not in _VOID and (hides or effects or in_formula or tag in _TRACKED or self._counts[tag]):
            self._hidden_at = len(self._open) if hides else self._hidden_at
            self._open.append(tag)
            self._effects.append(effects)
            self._counts[tag] += 1
            self._struck += "struck" in effects
            kinds = {tag, *effects}
            self._scripts.append(1 if "sup" in kinds else -1 if "sub" in kinds else self.script)

    def handle_endtag(self, tag: str) -> None:
        self._in_note_link &= tag != "a"
        if tag in _HEADINGS:  # Any of them closes any other.
            tag = next(filter(self._counts.get, _HEADINGS), tag)
        while self._counts[tag] and self._close() != tag:
            pass

    def handle_data(self, data: str) -> None:
        if self._counts["style"]:
            self._styles.read(data)
        if self.is_hidden or (self._in_note_link and (self.script or _LINK_MARK.fullmatch(data.strip()))):
            return
        builder, first = self._builder, self._first_line + self.getpos()[0] - 1
        if self._counts["title"]:
            builder.title = builder.title or data
            return
        for number, piece in enumerate(data.split("\n"), first):
            line = number * self._has_lines
            if self._counts["pre"]:
                builder.add("\n" * (number > first) + piece, line, is_struck=self.is_struck)
                continue
            self._gap = "\n" if number > first else self._gap or " " * piece[:1].isspace()
            if words := " ".join(piece.split()):
                # A line break in the source is no space between Chinese characters.
                if self._gap and not builder.last.isspace():
                    builder.add("" if self._gap == "\n" and is_unspaced(builder.last + words[0]) else " ")
                builder.add(words, line, self.script, is_struck=self.is_struck)
                self._gap = " " * piece[-1].isspace()

    def _is_furniture(self, tag: str, values: dict[str, str]) -> bool:
        """A web page's footer, the menus in its header, and its table of contents."""
        if not self._is_page or tag not in ("footer", "ul", "ol", "div", "section", "aside", "details"):
            return False
        names = f"{values.get('id', '')} {values.get('class', '')}".split()
        if any(map(_NAVIGATION.fullmatch, names)):
            return True
        if any(map(self._counts.get, _QUOTED)) or "footnotes" in names:
            return False
        is_footer = tag == "footer" or (tag == "div" and "footer" in names and "section" not in names)
        return is_footer or (tag in ("ul", "ol") and self._counts["header"] > 0)

    def _start(self, tag: str, values: dict[str, str]) -> None:
        builder, depth = self._builder, len(self._open)
        if self._open and self._open[-1] in _FORMULAS:
            builder.add(_FORMULAS[self._open[-1]] * bool(self._parts[depth]))
            self._parts[depth] += 1
        self._parts[depth + 1] = 0
        if tag in ("ol", "ul"):
            self._numbers.append(None if tag == "ul" else _number(values, "start"))
        elif tag == "li" and self._numbers and (number := self._numbers[-1]) is not None:
            builder.marker, self._numbers[-1] = f"{number}. ", number + 1
        if tag == "a":
            self._in_note_link = "#" in values.get("href", "")
        elif tag in ("td", "th"):
            height = _number(values, "rowspan") or sys.maxsize  # 0 stands for all the rows that are left.
            builder.cell(
                _number(values, "colspan"), height, is_header=tag == "th" or self._counts["thead"] > 0
            )
        elif tag in ("tbody", "tfoot"):
            builder.grid.end_merges()
        elif tag == "tr":
            builder.row()
        elif tag == "table":
            builder.table()
        elif tag == "br":
            builder.add(" " if self._counts["td"] else "\n")
        self._part(tag, _HEADINGS.get(tag, 0))

    def _close(self) -> str:
        self._counts[tag := self._open.pop()] -= 1
        effects = self._effects.pop()
        self._struck -= "struck" in effects
        self._scripts.pop()
        if self._hidden_at == len(self._open):
            self._hidden_at = None
        elif not self.is_hidden:
            if tag in ("ol", "ul"):
                self._numbers.pop()
            elif tag == "li":
                self._builder.marker = ""
            elif tag == "tr":
                self._builder.end_row()
            elif tag == "table":
                self._builder.end_table()
            self._gap = " " if "apart" in effects else self._gap
            self._part(tag, 0)
        return tag

    def _part(self, tag: str, level: int) -> None:
        """Only these elements part words: a space at every tag would cut <b>密</b>码 in two."""
        if tag == "table":
            return
        if tag in _HEADINGS or (tag in _BLOCKS and not any(map(self._counts.get, _HEADINGS))):
            self._builder.block(level)
        elif tag in _SPACED or tag in _BLOCKS:
            self._gap = self._gap or "\n"


def _number(values: dict[str, str], name: str) -> int:
    value = values.get(name, "").strip()
    return int(value[:9]) if value.isdecimal() else 1


def _hides(tag: str, values: dict[str, str]) -> bool:
    return tag in _UNSEEN or (
        bool(values)
        and (
            values.get("hidden", "until-found") != "until-found"
            or values.get("role") in _ROLES
            or values.get("epub:type") in ("noteref", "pagebreak")
            # On a block, it may only mean that a dialog was open when the page was saved.
            or (values.get("aria-hidden") == "true" and tag not in _BLOCKS)
        )
    )
