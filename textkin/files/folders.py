"""Walking a folder tree for documents, with a reason for everything that is passed over."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from textkin.errors import InputError, Option
from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.source import Source
from textkin.messages import Text

_SECRET_NAME = re.compile(
    r"id_(?:[rd]sa|ecdsa|ed25519)[\w-]*(?:\.pub|\.\d+)?|credentials|authorized_keys|known_hosts|(?:ht)?passwd|shadow"
)
_SECRET_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:-+ ?BEGIN [A-Z\d ]*PRIVATE KEY|PuTTY-User-Key-File|(?:#.*\n)*AGE-SECRET-KEY-)"
)


def walk(root: Source) -> Iterator[tuple[Source, str | None]]:
    """Everything in the tree, in order of name: a document with None, or else with why it is not read."""
    if root.stated_format and root.format not in DOCUMENT_FORMATS:
        raise root.fault(
            None, t"a folder is read as documents. Name its files, or leave out {Option('format')}."
        )
    waiting, top = [root.path], root.path.resolve()
    while waiting:
        folder, below = waiting.pop(), []
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            yield replace(root, path=folder, label=str(folder)), Text("unreadable folders")
            continue
        for entry in entries:
            source = replace(root, path=Path(entry.path), label=entry.path)
            if entry.name.startswith((".", "~$")):
                yield source, Text("hidden files and folders")
            elif not entry.is_dir(follow_symlinks=False):
                yield source, _objection(source, top)
            elif os.access(source.path / "textkin.sqlite", os.F_OK):
                yield source, Text("textkin stores")
            else:
                below.append(source.path)
        waiting += reversed(below)


def _objection(source: Source, top: Path) -> str | None:
    if not os.path.isfile(source.path):  # noqa: PTH113 (Path.is_file raises if access is denied.)
        return Text("links to folders, broken links and special files")
    target = source.path.resolve() if source.path.is_symlink() else top / source.path.name
    if not target.is_relative_to(top) or any(part[0] == "." for part in target.relative_to(top).parts):
        return Text("links that lead outside the folder or to hidden files")
    ending = source.plain_name.suffix.lower()[1:]
    if source.format in DOCUMENT_FORMATS or ending in ("", "txt") or ending.isdecimal():
        return Text("keys and credentials") if _is_secret(source, target.name) else None
    return Text("tables, which are read only when named") if source.format else Text("files of other formats")


def _is_secret(source: Source, name: str) -> bool:
    if _SECRET_NAME.fullmatch(name):
        return True
    with suppress(InputError), source.binary() as file:  # Reading it will say what is wrong.
        return bool(_SECRET_START.match(file.read(1024)))
    return False
