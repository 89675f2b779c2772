"""Cutting rows into passages, of the size that their collection has set."""

import re
from collections.abc import Sequence
from dataclasses import replace

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError
from textkin.files.markdown import outline_of
from textkin.files.outline import Outline
from textkin.indexer.records import Row, packed_outline
from textkin.text.passages import NO_OUTLINE, has_sections

PASSAGE_TOKENS = 256

_LEAST_TOKENS, _MOST_TOKENS = 32, 8192
_TITLE = re.compile(r"(\S.{0,199})\n\s*+.{201}")
_CHARACTERS_A_TOKEN = 16
"""More than any text averages."""


def check_passage_tokens(tokens: int | None) -> int | None:
    if tokens is not None and (type(tokens) is not int or not _LEAST_TOKENS <= tokens <= _MOST_TOKENS):
        raise InputError(
            f"A passage cannot have {tokens!r} tokens. "
            f"Give a whole number from {_LEAST_TOKENS} to {_MOST_TOKENS:,}.",
            param="passage_tokens",
        )
    return tokens


def cut(rows: Sequence[Row], encoder: Encoder, tokens: int) -> list[Row]:
    """The rows with their spans. A text that is no file's is cut only if it is too long for one passage."""
    outlines = [row.read_outline() if row.outline else _inferred(row.text, tokens) for row in rows]
    found = encoder.passages([row.text for row in rows], tokens, outlines)
    done = []
    for row, outline, spans in zip(rows, outlines, found, strict=True):
        if len(spans) > 1 and not row.outline:
            may_fit = has_sections(outline) and len(row.text) < _CHARACTERS_A_TOKEN * tokens
            if may_fit and len(whole := encoder.passages([row.text], tokens)[0]) == 1:
                spans = whole
            elif outline is not NO_OUTLINE:
                row = row._replace(outline=packed_outline(outline))
        variants = [] if encoder.sparse else [(-1, number) for number in range(len(row.variant_texts()))]
        done.append(row.with_spans([spans[0], *variants, *spans[1:]]))
    return done


def _inferred(text: str, tokens: int) -> Outline:
    """Read as Markdown or plain text. A short line over a long one, as a title column gives, is its title."""
    if len(text) <= tokens // 2 or "\n" not in text:
        return NO_OUTLINE
    outline, title = outline_of(text), _TITLE.match(text)
    return replace(
        outline, lines=(), title=title[1].strip() if title and not outline.headings_at(0) else None
    )
