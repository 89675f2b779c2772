"""Options that are declared once, as a dataclass, and that several commands or interfaces take."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Option


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command with a flag for each documented field of each parameter that is a dataclass."""
    given = signature(command).parameters
    groups = {
        name: {field.name: _flag(field) for field in fields(each.annotation) if field.doc}
        for name, each in given.items()
        if is_dataclass(each.annotation)
    }

    def run(**values: Any) -> None:
        for name, flags in groups.items():
            values[name] = given[name].annotation(**{flag: values.pop(flag) for flag in flags})
        command(**values)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    parameters = [each for name in given for each in groups.get(name, {name: given[name]}).values()]
    vars(run)["__signature__"] = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])
    return run


def _flag(field: Any) -> Parameter:
    name, metavar = field.name, field.metadata.get("metavar")
    flag = Option(
        f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}", metavar=metavar, help=field.doc
    )
    is_json = metavar == "JSON"  # The command parses it.
    kind: Any = Annotated[str | None if is_json else field.type, flag]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=field.default, annotation=kind)
