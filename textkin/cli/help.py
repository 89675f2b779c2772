"""The command's help, and what typer says of a wrong command line, in another language than English."""

import sys
from collections.abc import Iterator
from functools import partial
from inspect import cleandoc
from typing import Any

import typer
import typer.core
from pydantic import ValidationError
from typer._click import exceptions

from textkin.cli.terminal import say
from textkin.messages import Message, Text, translate
from textkin.server.complaints import complaint

_OF_TYPER: dict[str, Message] = {
    "Arguments": t"Arguments",
    "Commands": t"Commands",
    "Options": t"Options",
    "required": t"required",
    "default: {default}": t"default: {'{default}'}",
    "env var: {var}": t"env var: {'{var}'}",
    "Missing command.": t"Missing command.",
    "No such command {name!r}.": t"No such command {'{name!r}'}.",
}
"""Typer passes these through gettext, and then fills in their fields."""
_UNWRAPPED = 400
"""Typer breaks lines at spaces and takes every character for narrow, so Chinese is left to the terminal."""


def run_translated(app: typer.Typer) -> None:
    command = typer.main.get_command(app)
    vars(typer.core)["_"] = lambda text: translate(_OF_TYPER[text]) if text in _OF_TYPER else text
    for _, each in _described(command, "textkin"):
        each.help = translate(_unwrapped(each.help))
        if hasattr(each, "format_usage"):
            each.format_usage = partial(_format_usage, each)
            each.suggest_commands = False  # Typer would add them in English.
    try:
        status = command.main(prog_name="textkin", standalone_mode=False, terminal_width=_UNWRAPPED)
    except exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except exceptions.UsageError as error:
        say(t"Error: {Text(_mistake(error))}")
        say(t"Try '{error.ctx.command_path if error.ctx else 'textkin'} --help' for help.")
        status = error.exit_code
    except typer.Abort:
        say("Aborted!")
        status = 1
    sys.exit(status)


def help_texts(app: typer.Typer) -> Iterator[tuple[str, str]]:
    """Each with its command. They are messages, though typer holds them as plain strings."""
    return (
        (name, _unwrapped(each.help)) for name, each in _described(typer.main.get_command(app), "textkin")
    )


def _described(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The command, its parameters and its subcommands, where they have help."""
    parameters = command.get_params(typer.Context(command, help_option_names=["-h", "--help"]))
    yield from ((name, each) for each in (command, *parameters) if each.help)
    for own, each in getattr(command, "commands", {}).items():
        yield from _described(each, f"{name} {own}")


def _format_usage(command: Any, context: Any, formatter: Any) -> None:
    pieces = " ".join(command.collect_usage_pieces(context))
    formatter.write_usage(context.command_path, pieces, translate("Usage: "))


def _unwrapped(text: str) -> str:
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in cleandoc(text).split("\n\n"))


def _mistake(error: exceptions.UsageError) -> Message:
    if isinstance(error, exceptions.NoSuchOption):
        meant = t" Did you mean {', '.join(error.possibilities)}?" if error.possibilities else ""
        return t"There is no option {error.option_name}.{meant}"
    if isinstance(error, exceptions.BadParameter) and error.param:
        name = error.param.get_error_hint()
        if isinstance(error, exceptions.MissingParameter):
            return t"{name} is missing."
        if choices := error.param.type_descriptor.choices:
            return t"Invalid value for {name}: choose from {', '.join(map(str, choices))}."
        if isinstance(error.__cause__, ValidationError):
            return t"Invalid value for {name}: {complaint(error.__cause__.errors()[0])}."
    return error.format_message()
