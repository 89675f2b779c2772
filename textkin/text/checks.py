"""What counts as a text, and as a number of results."""

import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from textkin.errors import InputError

MAX_CHARACTERS = 10_000_000


def text_fault(text: object) -> str | None:
    """Why this is no usable text, worded to follow its name; None if it is one."""
    if not isinstance(text, str):
        return f"is {type(text).__name__}, not a string. Give text."
    if not text or text.isspace():
        return "is blank. Give it some text, or leave it out."
    if len(text) > MAX_CHARACTERS:
        return f"has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it."
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return (
            f"has half of a surrogate pair at character {error.start}. "
            "Decode its source again, or remove that character."
        )
    return None


def check_texts(texts: Iterable[str], param: str = "texts") -> list[str]:
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputError(
            f"Expected a list of texts, not one {type(texts).__name__}. Write [text].", param=param
        )
    listed = list(texts)
    for position, text in enumerate(listed):
        if fault := text_fault(text):
            raise InputError(f"Text {position} (counting from 0) {fault}", param=param)
    return listed


def check_count(value: object, param: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{param} is {value!r}. Give a whole number from 1 up.", param=param)
    return min(int(value), 1 << 40)


def has_content(text: str) -> bool:
    """False for nothing but punctuation, spaces and invisible marks."""
    return any(unicodedata.category(character)[0] not in "PZC" for character in text)
