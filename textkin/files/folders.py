"""Walking a folder tree for documents, with a reason for everything that is passed over."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from textkin.errors import Option
from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.source import Source


def walk(root: Source) -> Iterator[tuple[Source, str | None]]:
    """Everything in the tree, in order of name: a document with None, or else with why it is not read."""
    if root.stated_format and root.format not in DOCUMENT_FORMATS:
        raise root.fault(
            None, t"a folder is read as documents. Name its files, or leave out {Option('format')}."
        )
    waiting = [root.path]
    while waiting:
        folder, below = waiting.pop(), []
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            yield replace(root, path=folder, label=str(folder)), "unreadable folders"
            continue
        for entry in entries:
            source = replace(root, path=Path(entry.path), label=entry.path)
            if entry.name.startswith((".", "~$")):
                yield source, "hidden files and folders"
            elif not entry.is_dir(follow_symlinks=False):
                yield source, _objection(source)
            elif os.access(source.path / "textkin.sqlite", os.F_OK):
                yield source, "textkin stores"
            else:
                below.append(source.path)
        waiting += reversed(below)


def _objection(source: Source) -> str | None:
    if not os.path.isfile(source.path):  # noqa: PTH113 (Path.is_file raises if access is denied.)
        return "links to folders, broken links and special files"
    ending = source.plain_name.suffix.lower()[1:]
    if source.format in DOCUMENT_FORMATS or ending in ("", "txt") or ending.isdecimal():
        return None
    return "tables, which are read only when named" if source.format else "files of other formats"
