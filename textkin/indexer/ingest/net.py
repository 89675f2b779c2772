"""A load's changes as the file's owner sees them: a row that only gets another id is still the same row."""

from collections import defaultdict
from dataclasses import dataclass

import orjson
import xxhash

from textkin.indexer.ingest.read import UPLOAD
from textkin.indexer.records import Row

_EXAMPLES = 20


@dataclass(frozen=True)
class Net:
    added: int
    replaced: int
    unchanged: int
    removed: int
    examples: dict[str, list[str]]
    """The beginnings of the first texts `added`, `replaced` and `removed`, in a dry run."""


class NetCounter:
    def __init__(self) -> None:
        self._contents, self._continued, self._changed = dict[str, int](), set[str](), 0
        self._examples = defaultdict[str, list[str]](list)

    def may_continue(self, leaving: Row) -> None:
        self._contents[leaving.id] = _content(leaving)

    def add(self, row: Row, predecessor: str | None) -> None:
        if predecessor is None or predecessor in self._continued:
            return self.show("added", row)
        self._continued.add(predecessor)
        if predecessor in self._contents and self._contents[predecessor] != _content(row):
            self._changed += 1
            self.show("replaced", row)
        return None

    def remove(self, row: Row) -> None:
        if row.id not in self._continued:
            self.show("removed", row)

    def show(self, kind: str, row: Row) -> None:
        if len(self._examples[kind]) < _EXAMPLES:
            document = f"{row.id.removeprefix(UPLOAD)}: " if row.id.startswith(UPLOAD) else ""
            self._examples[kind].append(document + " ".join(row.text[:80].split()))

    def of(self, added: int, replaced: int, unchanged: int, removed: int, *, dry_run: bool) -> Net:
        """Given the counts by id."""
        same = len(self._continued)
        return Net(
            max(added - same, 0),
            replaced + self._changed,
            unchanged + same - self._changed,
            max(removed - same, 0),
            dict(self._examples) if dry_run else {},
        )


def _content(row: Row) -> int:
    """Without the variants that an operator added, which every load keeps."""
    variants = [each for each in orjson.loads(row.variants) if isinstance(each, str)]
    parts = [row.text, orjson.loads(row.metadata), variants]
    return xxhash.xxh3_64_intdigest(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS))
