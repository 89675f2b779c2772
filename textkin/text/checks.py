"""What counts as a text, a count and a choice."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from textkin.errors import InputError, Option
from textkin.files.source import MAX_TEXT_CHARACTERS
from textkin.messages import Text


def text_fault(text: object, blank_ok: bool = False) -> str | None:
    """Why this is no usable text, worded to follow its name; None if it is one."""
    if not isinstance(text, str):
        return Text(t"is {type(text).__name__}, not a string. Give text.")
    if (not text or text.isspace()) and not blank_ok:
        return Text("is blank. Give it some text, or leave it out.")
    if len(text) > MAX_TEXT_CHARACTERS:
        return Text(t"has {len(text):,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}. Split it.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return Text(
            t"has half of a surrogate pair at character {error.start}. "
            t"Decode its source again, or remove that character."
        )
    return None


def check_text(text: object, param: str = "text", *, blank_ok: bool = False) -> None:
    if fault := text_fault(text, blank_ok):
        raise InputError(t"The {param} {fault}", param=param)


def check_texts(texts: Iterable[str], param: str = "texts", *, blank_ok: bool = False) -> list[str]:
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputError(
            t"Expected a list of texts, not one {type(texts).__name__}. Write [text].", param=param
        )
    listed = list(texts)
    for position, text in enumerate(listed):
        if fault := text_fault(text, blank_ok):
            raise InputError(t"Text {position} (counting from 0) {fault}", param=param)
    return listed


def check_count(value: object, param: str, least: int = 1, most: int | None = None) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not least <= value <= (most or value)
    ):
        reach = t"from {least} to {most:,}" if most else t"from {least} up"
        raise InputError(t"{Option(param)} is {value!r}. Give a whole number {reach}.", param=param)
    return min(int(value), 1 << 40)


def check_number(value: object, param: str, least: float, most: float) -> None:
    if not (isinstance(value, int | float | np.floating) and least <= float(value) <= most):
        raise InputError(t"{Option(param)} is {value!r}. Give a number from {least} to {most}.", param=param)


def check_choice(value: object, param: str, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(
            t"{Option(param)} is {value!r}. Choose from {', '.join(map(str, choices))}.", param=param
        )


def has_content(text: str) -> bool:
    """False for nothing but punctuation, spaces and invisible marks."""
    return text[:1].isalnum() or any(unicodedata.category(character)[0] not in "PZC" for character in text)
