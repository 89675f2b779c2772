"""Cutting rows into passages, of the size that their collection has set."""

import re
from collections.abc import Sequence
from dataclasses import replace

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError
from textkin.files.markdown import outline_of
from textkin.files.outline import Outline
from textkin.indexer.records import Row, packed_outline
from textkin.text.passages import NO_OUTLINE

PASSAGE_TOKENS = 256

_LEAST_TOKENS, _MOST_TOKENS = 32, 8192
_WHOLE_PASSAGES = 2
"""An abstract or a product's description of up to this many passages' size ranks better uncut."""
_TITLE = re.compile(r"(\S.{0,199})\n\s*+.{201}")
_CHARACTERS_A_TOKEN = 16
"""More than any text averages."""


def check_passage_tokens(tokens: int | None) -> int | None:
    if tokens is not None and (type(tokens) is not int or not _LEAST_TOKENS <= tokens <= _MOST_TOKENS):
        raise InputError(
            t"A passage cannot have {tokens!r} tokens. "
            t"Give a whole number from {_LEAST_TOKENS} to {_MOST_TOKENS:,}.",
            param="passage_tokens",
        )
    return tokens


def cut(rows: Sequence[Row], encoder: Encoder, tokens: int) -> list[Row]:
    """The rows with their spans. A text that is no file's is cut only if it is too long to stay whole."""
    whole = _fitting([row.text for row in rows if not row.outline], encoder, _WHOLE_PASSAGES * tokens)
    outlines = {
        place: row.read_outline() if row.outline else _inferred(row.text)
        for place, row in enumerate(rows)
        if row.outline or row.text not in whole
    }
    found = iter(encoder.passages([rows[place].text for place in outlines], tokens, [*outlines.values()]))
    done = []
    for place, row in enumerate(rows):
        spans = next(found) if place in outlines else [(0, len(row.text))]
        if len(spans) > 1 and not row.outline and outlines[place] is not NO_OUTLINE:
            row = row._replace(outline=packed_outline(outlines[place]))
        variants = [] if encoder.sparse else [(-1, number) for number in range(len(row.variant_texts()))]
        done.append(row.with_spans([spans[0], *variants, *spans[1:]]))
    return done


def _fitting(texts: list[str], encoder: Encoder, tokens: int) -> set[str]:
    """Those that have at most this many tokens, and fit the model."""
    short = [text for text in texts if len(text) < _CHARACTERS_A_TOKEN * tokens]
    return {
        text for text, spans in zip(short, encoder.passages(short, tokens), strict=True) if len(spans) == 1
    }


def _inferred(text: str) -> Outline:
    """Read as Markdown or plain text. A short line over a long one, as a title column gives, is its title."""
    if "\n" not in text:
        return NO_OUTLINE
    outline, title = outline_of(text), _TITLE.match(text)
    return replace(
        outline, lines=(), title=title[1].strip() if title and not outline.headings_at(0) else None
    )
