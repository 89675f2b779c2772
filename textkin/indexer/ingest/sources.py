"""What a collection remembers of the files, folders and uploads that it was indexed from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson

from textkin.indexer.backend import Backend
from textkin.indexer.hidden import Hidden, note
from textkin.runtime.cache import digest

type Kind = Literal["table", "document", "folder"]


@dataclass(frozen=True)
class SourceInfo:
    """A file, folder or upload that a collection was indexed from."""

    name: str
    """Its path from the store's parent, its absolute path, or `upload:NAME`."""
    kind: Kind
    options: dict[str, Any]
    """Any `text_fields`, `id_field`, `encoding`, `format` and `sheet` with which it is read.

    An upload may also have `variant_fields`, `answer_field` and `named_only`.
    """
    records: int
    """How many it gave in its last run."""
    last_run: str


@dataclass(frozen=True)
class KnownSource(SourceInfo):
    home: str
    """The folder from which its name and its records' ids start."""
    path: str | None
    """Where it really was; an upload has no path."""
    given: str | None
    """The path by which it was named, which may lead through links."""
    sample: list[int] = field(default_factory=list)
    """The lowest hashes of its texts or files, by which it is recognised elsewhere."""
    replacing: list[str] = field(default_factory=list)
    """The keys of the sources that it was taking over from, if that run did not finish."""

    @property
    def key(self) -> str:
        """Sheets that were named one by one are sources of their own."""
        return digest([self.name, self.options.get("sheet")])

    def info(self) -> SourceInfo:
        return SourceInfo(self.name or ".", self.kind, self.options, self.records, self.last_run)


class Sources:
    def __init__(self, backend: Backend, collection: str) -> None:
        self._hidden = Hidden(backend, f".sources.{collection}")
        self.drop = self._hidden.drop

    def read(self) -> list[KnownSource]:
        known = (KnownSource(**orjson.loads(row.text)) for row in self._hidden.rows())
        return sorted(known, key=lambda each: (each.name, each.key))

    def change(self, saving: Iterable[KnownSource], forgetting: Iterable[KnownSource] = ()) -> None:
        rows = {each.key: note(each.key, orjson.dumps(each).decode(), b"{}") for each in saving}
        if keys := [*{*rows, *(each.key for each in forgetting)}]:
            with self._hidden.writing() as transaction:
                transaction.write([*rows.values()], [*transaction.get(keys)])
