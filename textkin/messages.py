"""What textkin says, in English or Chinese.

A message is written once, in English, as a template string. With its values numbered, that is also its id in
the gettext catalogue, so t"{name!r} has {count:,} rows." is found under "{0} has {1} rows.".
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import cache, reduce
from pathlib import Path
from string import Formatter
from string.templatelib import Interpolation, Template, convert
from typing import NamedTuple, Self

LANGUAGES = ("en", "zh")
LANGUAGE = ContextVar("language", default="en")
"""The reader's. The command sets it from the locale, and the service from each request."""
CATALOGUE = Path(__file__).with_name("zh_CN.po")


class Option(NamedTuple):
    """An option that a message names, perhaps with a value. Each interface spells it in its own way."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        name = f"{self.name}s" if self.name.endswith("text_field") else self.name
        return name if self.value is None else f"{name}={self.value!r}"


type Message = str | Template
"""A plain string is a message without values."""
type Headings = Sequence[str]
"""A table's. Each is translated where the table is shown, and a CSV file has them as they are."""


class Text(str):
    """A message as an English string that can still be translated.

    Its values are formatted at once and never translated, except those that are themselves a template string,
    a Text or an error. Any string operation on it gives plain English.
    """

    id: str
    values: tuple[str | Option, ...]

    def __new__(cls, message: Message) -> Self:
        if isinstance(message, cls):
            return message
        template = Template(message) if isinstance(message, str) else message
        return cls._of(message_id(template.strings), map(_value, template.interpolations))

    @classmethod
    def _of(cls, id_: str, values: Iterable[str | Option]) -> Self:
        values = tuple(values)
        text = str.__new__(cls, id_.format(*values))
        text.id, text.values = id_, values
        return text

    def parts(self, language: str) -> Iterator[str | Option]:
        """In that language, with the options left for an interface to spell."""
        for literal, place, _, _ in Formatter().parse(pattern(self.id, language)):
            if literal:
                yield literal
            if place is not None:
                value = self.values[int(place)]
                yield from value.parts(language) if isinstance(value, Text) else [value]

    def with_options(self, change: Callable[[Option], str | Option]) -> Self:
        def changed(value: str | Option) -> str | Option:
            if isinstance(value, Option):
                return change(value)
            return value.with_options(change) if isinstance(value, Text) else value

        return self._of(self.id, map(changed, self.values))


def translate(message: Message) -> str:
    """In the reader's language."""
    return "".join(map(str, Text(message).parts(LANGUAGE.get())))


def shown(value: object) -> object:
    """Translates a Text, and leaves anything else, such as a user's string, as it is."""
    return translate(value) if isinstance(value, Text) else value


def sentences(messages: Iterable[Message]) -> Text:
    """One after another. Chinese has no space between them."""
    return reduce(lambda said, more: Text(t"{said} {more}"), map(Text, messages))


def all_of(names: Iterable[str]) -> str:
    return reduce(lambda said, more: Text(t"{said} and {more}"), names)


def any_of(names: Iterable[str]) -> str:
    return reduce(lambda said, more: Text(t"{said} or {more}"), names)


def joined(separator: str, values: Iterable[str]) -> Text:
    """Like `separator.join(values)`, but those that are a Text can still be translated."""
    values = tuple(values)
    return Text._of(separator.join(f"{{{place}}}" for place in range(len(values))), values)


def message_id(strings: Iterable[str]) -> str:
    """`strings` are the parts of a message between its values."""
    first, *others = (each.replace("{", "{{").replace("}", "}}") for each in strings)
    return first + "".join(f"{{{place}}}{each}" for place, each in enumerate(others))


def pattern(id_: str, language: str) -> str:
    return id_ if language == "en" else _chinese().get(id_, id_)


def language_of_locale() -> str:
    """As gettext chooses, so the locale need not be installed."""
    names = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    for name in names.split(":"):
        if (language := name.partition(".")[0].partition("_")[0].partition("-")[0]) in LANGUAGES:
            return language
        if language in ("C", "POSIX"):
            break
    return "en"


@cache
def _chinese() -> dict[str, str]:
    import polib

    return {entry.msgid: entry.msgstr for entry in polib.pofile(CATALOGUE).translated_entries()}


def _value(piece: Interpolation[object]) -> str | Option:
    value = piece.value
    if isinstance(value, Exception) and value.args and isinstance(value.args[0], Text):
        value = value.args[0]
    if isinstance(value, Text | Template) and not piece.conversion:
        return Text(value)
    return value if isinstance(value, Option) else format(convert(value, piece.conversion), piece.format_spec)
