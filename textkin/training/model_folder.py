"""Writing a model's folder so that it appears whole, and replaces nothing but an earlier one of ours."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textkin.atomic import drafting
from textkin.errors import InputError, cause

RECORD = "textkin-training.json"


@contextmanager
def replacing_model(output: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `output` if the block succeeds. End it with `seal`."""
    try:
        _check_replaceable(output)
        output.parent.mkdir(parents=True, exist_ok=True)
        with drafting(output, folder=True) as draft:
            yield draft
            _check_replaceable(output)  # Again, since training takes long.
    except OSError as error:
        raise InputError(
            t"Cannot write {output} ({cause(error)}). Free some space, or choose another place.",
            param="output",
        ) from error


def seal(folder: Path, notes: dict[str, object]) -> None:
    """Records how the model was made and which files are ours."""
    record = {**notes, "files": sorted({*_files(folder), RECORD})}
    (folder / RECORD).write_text(json.dumps(record, ensure_ascii=False, indent=2), encoding="utf-8")
    for name in _files(folder):
        shutil.copymode(folder / RECORD, folder / name)  # safetensors lets only the owner read.


def _check_replaceable(output: Path) -> None:
    if not output.exists():
        return
    if not output.is_dir():
        raise InputError(t"{output} is a file. Name a new folder for the model.", param="output")
    if os.path.ismount(output) or Path.cwd().is_relative_to(output):
        raise InputError(
            t"{output} is in use as the current folder or a drive. Name a new folder inside it.",
            param="output",
        )
    try:
        ours = set(json.loads((output / RECORD).read_bytes())["files"])
    except FileNotFoundError, ValueError, KeyError, TypeError:
        ours = set()
    if foreign := next((name for name in _files(output) if name not in ours), None):
        raise InputError(
            t"{output} holds {foreign}, which training did not write. Name a new folder, or move that away.",
            param="output",
        )


def _files(folder: Path) -> Iterator[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return (path.relative_to(folder).as_posix() for path in paths)
