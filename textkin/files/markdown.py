"""Markdown and plain text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice, pairwise
from typing import Any

import pyromark
from pyromark import Options

from textkin.chinese import CHINESE
from textkin.files.builder import Builder, without
from textkin.files.html import HtmlReader, is_element
from textkin.files.outline import MAX_HEADING_CHARACTERS, Document, Heading, Outline, Rows
from textkin.files.wrapping import chapter_level, chinese_wraps, wrapped_breaks

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_GFM
    | Options.ENABLE_STRIKETHROUGH
)
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=[\w-]+ ?[:=])(.*?\n)\1[ \t]*(?=\n|\Z)", re.DOTALL)
_PROSE_FIELD = re.compile(
    r"^(title|description|summary|tags|keywords|aliases) ?[:=] *(?:[>|]-?)?(.*(?:\n(?: |- ).*)*)",
    re.MULTILINE,
)
_BLOCKS = {"Paragraph", "Item", "List", "CodeBlock", "HtmlBlock", "BlockQuote", "FootnoteDefinition"}
_INLINE_HOLDERS = ("Paragraph", "Item", "Heading", "TableCell")
_ROWS = ("TableHead", "TableRow")
_CALLOUT = re.compile(r'(?:(?:!!!|\?\?\?\+?) *([\w-]++)[\w -]*+|=== )(?:"(.*)")?')
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_SIGN = r"[^\w\s*~\\]"
_TIGHT_MARKS = re.compile(
    rf"(?<={_SIGN})(?:\*{{2,3}}|~~)(?=[{CHINESE}])|(?<=[{CHINESE}])(?:\*{{2,3}}|~~)(?={_SIGN})"
    r"|(?<=[：。，！？）」”】])(?:\*{2,3}|~~)(?=\w)"
)
"""CommonMark takes these for text, as in **注意：**请, because it expects a space on their outer side."""


def read_markdown(markup: str) -> Document:
    """The text without its markup, the addresses of links, or images."""
    builder, numbers, raw, images = Builder(), list[int | None](), list[str](), 0
    html, is_header, strikes = HtmlReader(builder), False, 0
    # A space of no width counts as a letter there, and is cleaned away later.
    markup = _TIGHT_MARKS.sub("\u200b\\g<0>\u200b", _opened_callouts(_after_front_matter(markup, builder)))
    for kind, tag, value, line in _events(markup):
        if tag == "Image":
            images += 1 if kind == "Start" else -1
        elif kind == "Html":
            raw.append(value)
        elif tag == "HtmlBlock" and raw:
            html.read("".join(raw), line)
            raw.clear()
        elif kind == "InlineHtml" and is_element(value):
            html.read(value, line)
        elif kind in ("Text", "Code", "InlineHtml"):
            is_struck = strikes > 0 or html.is_struck
            for number, piece in enumerate(() if images or html.is_hidden else value.split("\n"), line):
                builder.add("\n" * (number > line) + piece, number, html.script, is_struck=is_struck)
        elif kind in ("SoftBreak", "HardBreak"):
            builder.add("\n")
        elif tag == "Strikethrough":
            strikes += 1 if kind == "Start" else -1
        elif kind == "TaskListMarker":
            builder.marker += "[x] " if value else "[ ] "
        elif tag == "Table":
            builder.table() if kind == "Start" else builder.end_table()
        elif tag in _ROWS:
            builder.row() if kind == "Start" else builder.end_row()
            is_header = tag == "TableHead"
        elif tag == "TableCell" and kind == "Start":
            builder.cell(is_header=is_header)
        elif tag == "Heading":
            builder.block(int(value["level"][1]) if kind == "Start" else 0)
        elif tag in _BLOCKS:
            builder.block()
            if tag == "List":
                numbers.append(value) if kind == "Start" else numbers.pop()
            elif tag == "Item" and kind == "End":
                builder.marker = ""
            elif tag == "Item" and (count := numbers[-1]) is not None:
                builder.marker, numbers[-1] = f"{count}. ", count + 1
        if kind == "End" and tag in _INLINE_HOLDERS:
            html.end_inline()
    return _unwrapped(builder.finish())


def _after_front_matter(markup: str, builder: Builder) -> str:
    """Reads the fields that are prose, and leaves blank lines in place of them all."""
    if not (front := _FRONT_MATTER.match(markup)):
        return markup
    for field in islice(_PROSE_FIELD.finditer(front[0]), 9):
        value = " ".join(re.sub(r"\n *- ", " ", field[2]).split()).strip("\"'[]")
        builder.title = value if field[1] == "title" else builder.title
        builder.add(value, markup.count("\n", 0, field.start()) + 1)
        builder.block()
    return "\n" * front[0].count("\n") + markup[front.end() :]


def _opened_callouts(markup: str) -> str:
    """The body of a MkDocs callout or tab is indented, so it would be read as code."""
    lines, margins, fence = markup.split("\n"), list[int](), ""
    for at, line in enumerate(lines):
        if not (words := line.strip()):
            continue
        indent = len(line[: line.index(words[0])].expandtabs(4))
        del margins[bisect_right(margins, indent) :]
        margin = " " * (indent - 4 * len(margins))
        if margins:
            lines[at] = margin + line.lstrip()
        if fence:
            fence = "" if words.startswith(fence) and not words.strip(fence) else fence
        elif opening := _FENCE.match(words):
            fence = opening[0]
        elif callout := _CALLOUT.fullmatch(words):
            lines[at] = margin + ": ".join(filter(None, ((callout[1] or "").capitalize(), callout[2])))
            margins.append(indent + 4)
    return "\n".join(lines)


def read_plain(text: str) -> Document:
    blank_lines = text.count("\n", 0, len(text) - len(text.lstrip()))
    outline = outline_of(text := text.strip())
    return _unwrapped(Document(text, replace(outline, lines=(0,) * blank_lines + outline.lines)))


def outline_of(text: str) -> Outline:
    """The outline of plain text or Markdown as it stands, markup and all."""
    lines = text.split("\n")
    starts = (0, *accumulate(len(line) + 1 for line in lines[:-1]))
    if len(lines) == 1:
        return Outline(blocks=starts, lines=starts)
    blocks, breaks, headings = {0}, [], {}
    level, words, first = 0, list[str](), 0
    tables: dict[int, Rows] = {}
    for kind, tag, value, line in _events(text):
        if tag == "Heading" and kind == "Start":
            level, words, first = int(value["level"][1]), [], line - 1
            blocks.add(first)
        elif tag == "Heading":
            headings[first], level = (level, " ".join("".join(words).split())), 0
        elif level:
            words.append(value if kind in ("Text", "Code") else " " * kind.endswith("Break"))
        elif kind == "Start" and (tag in _BLOCKS or tag in _ROWS):
            blocks.add(line - 1)
            if tag == "TableHead":
                first = line - 1
                header = " ".join(lines[first].split())[:MAX_HEADING_CHARACTERS]
            elif tag == "TableRow":
                tables[first] = Rows(
                    starts[min(first + 2, line - 1)], starts[line - 1] + len(lines[line - 1]), header
                )
        elif kind.endswith("Break") and line < len(lines):
            breaks.append(line)
    # Plain text often has a paragraph a line.
    wraps = set(wrapped_breaks(text)) if breaks else set()
    blocks.update(at for at in breaks if starts[at] - 1 not in wraps and not lines[at].lstrip()[:1].islower())
    for at in blocks - headings.keys():
        if level := chapter_level(lines[at]):
            headings[at] = level, " ".join(lines[at].split())
    return Outline(
        headings=tuple(
            Heading(starts[at], level, name)
            for at, (level, name) in sorted(headings.items())
            if 0 < len(name) <= MAX_HEADING_CHARACTERS
        ),
        blocks=tuple(starts[at] for at in sorted(blocks)),
        lines=starts,
        tables=(*tables.values(),),
    )


def _unwrapped(document: Document) -> Document:
    """Joins the Chinese lines that were wrapped inside a block, as they may break inside a word."""
    gaps = [
        (start + gap_start, start + gap_end)
        for start, end in pairwise((*document.outline.blocks, len(document.text)))
        for gap_start, gap_end in chinese_wraps(document.text[start:end].rstrip())
    ]
    return without(document, gaps)


def _events(markup: str) -> Iterator[tuple[str, str, Any, int]]:
    """The parser's events: their kind, the tag that a Start or End is for, their value and their line."""
    starts = [0, *accumulate(len(line) + 1 for line in markup.encode().split(b"\n"))]
    events: Iterator[Any] = pyromark.events_with_range(markup, options=_OPTIONS)
    value: Any
    for event, span in events:
        [(kind, value)] = [(event, None)] if isinstance(event, str) else event.items()
        tag = ""
        if kind in ("Start", "End"):
            [(tag, value)] = [(value, None)] if isinstance(value, str) else value.items()
        yield kind, tag, value, bisect_right(starts, span["start"])
