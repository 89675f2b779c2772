"""Checks on where results will go, made before a long job rather than after it."""

from collections.abc import Iterable
from pathlib import Path

from textkin.errors import InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    taken = {Path(path).expanduser().resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken or path.is_dir():
            raise InputError(
                t"{path} is a folder, or a file that this command already uses. Name a new file."
            )
        taken.add(path.resolve())
