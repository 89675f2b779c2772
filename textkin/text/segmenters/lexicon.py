"""jieba's dictionary, read from that package's data file. The package itself is never imported."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from textkin.errors import MissingExtraError


def jieba_file() -> Path:
    package = find_spec("jieba")
    if not (package and package.origin):
        raise MissingExtraError("jieba's dictionary comes with the jieba package. Run pip install jieba.")
    return Path(package.origin).with_name("dict.txt")


def jieba_entries() -> Iterator[tuple[str, int, str]]:
    """Each word with its count and its part of speech."""
    cells = jieba_file().read_text(encoding="utf-8").split()
    return zip(cells[::3], map(int, cells[1::3]), cells[2::3], strict=True)
