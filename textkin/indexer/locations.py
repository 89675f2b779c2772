"""Where a store is: a folder, or the address of a Milvus."""

import os
import re
from pathlib import Path

DEFAULT_FOLDER = "textkin-data"

Location = str | os.PathLike[str] | None


def locate(location: Location) -> Path | str:
    """A folder's absolute path, or an address as given. None means TEXTKIN_STORE, then ./textkin-data."""
    named = os.fspath(location or os.environ.get("TEXTKIN_STORE") or DEFAULT_FOLDER)
    # One slash is enough, so that an address that has been through a Path is not taken for a folder.
    return named if re.match(r"[A-Za-z][\w+.-]+:/", named) else Path(named).expanduser().absolute()


def home_of(location: Location) -> Path:
    """The folder from which ids name files: the one that holds the store or, for Milvus, the root."""
    place = locate(location)
    return place.resolve().parent if isinstance(place, Path) else Path(Path.cwd().anchor)
