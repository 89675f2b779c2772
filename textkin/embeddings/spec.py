"""Encoder specs: `NAME[:MODEL][,option=value...]`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from textkin.errors import InputError

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


@dataclass(frozen=True)
class Spec:
    """An encoder's name, model and options. As a string it is `NAME[:MODEL][,option=value...]`."""

    name: str
    model: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def parse(text: str) -> Spec:
        """The spec that a string spells."""
        # Only a comma before `option=` separates, so a path or a prompt may hold commas.
        head, *pairs = re.split(r",\s*(?=\w+=)", text) if isinstance(text, str) else [""]
        name, colon, model = head.strip().partition(":")
        if re.match(r"[^:]*[/\\]|[A-Za-z]:[/\\]", head.strip()):  # A hub name or a folder, by itself.
            name, model = "sbert", head.strip()
        if not re.fullmatch(r"[\w.-]+", name) or (colon and not model):
            raise InputError(
                t"{text!r} is not an encoder spec. "
                t"Write NAME[:MODEL][,option=value...], such as sbert,precision=fp32 or "
                t"sbert:BAAI/bge-small-zh.",
                param="encoder",
            )
        return Spec(name, model or None, dict(pair.split("=", 1) for pair in pairs))

    def __str__(self) -> str:
        head = f"{self.name}:{self.model}" if self.model else self.name
        return ",".join([head, *(f"{option}={value}" for option, value in self.options.items())])

    def having(self, **options: object) -> Spec:
        """This spec with the given options set; None removes one."""
        merged = {**self.options, **options}
        return replace(
            self, options={name: _spell(value) for name, value in merged.items() if value is not None}
        )

    def read[Options](self, kind: type[Options]) -> Options:
        """The options as an instance of the dataclass `kind`, whose annotations say what is valid."""
        hints = get_type_hints(kind)
        for option in self.options:
            if option not in hints:
                raise InputError(
                    t"{self.name} has no option {option!r}. Its options are {', '.join(hints) or t'none'}.",
                    param="encoder",
                )
        return kind(
            **{option: _convert(option, value, hints[option]) for option, value in self.options.items()}
        )


def _spell(value: object) -> str:
    if isinstance(value, list | tuple | range):
        return "+".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _convert(option: str, value: str, hint: Any) -> Any:
    if get_origin(hint) is Union:
        hint, *others = get_args(hint)
        if any(value in get_args(other) for other in others):
            return value
    if get_origin(hint) is Literal:
        if value in get_args(hint):
            return value
        remedy = t"Choose from {', '.join(get_args(hint))}"
    elif hint is bool:
        if value.lower() in _BOOLEANS:
            return _BOOLEANS[value.lower()]
        remedy = t"Give true or false"
    elif hint is int:
        if value.isdecimal() and len(value) < 16 and int(value) > 0:
            return int(value)
        remedy = t"Give a whole number from 1 up"
    elif hint is float:
        if re.fullmatch(r"(\d+(\.\d*)?|\.\d+)(e-?\d+)?", value) and math.isfinite(float(value)):
            return float(value)
        remedy = t"Give a number from 0 up"
    else:
        return value
    raise InputError(t"{option} is {value!r}. {remedy}.", param="encoder")
