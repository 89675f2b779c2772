"""What a back end supplies. Checks, encoding, analysis, fusion, hits and files are written above it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from textkin.embeddings.encoder import Encoder, Span
from textkin.errors import ConflictError, NotFoundError
from textkin.indexer.filters import Filter
from textkin.indexer.records import Hit
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids

if TYPE_CHECKING:
    from textkin.indexer.duplicates import Duplicate
    from textkin.indexer.ranking import Question


class Identity(NamedTuple):
    """What a collection's vectors are. `spec` is None for the user's own, and `dim` 0 for tfidf."""

    spec: str | None
    fingerprint: str | None
    dim: int


@dataclass(frozen=True)
class Head:
    """A collection's entry in the catalogue."""

    number: int
    """Never given to another collection."""
    name: str
    token: str
    """Changes whenever the encoder does."""
    spec: str | None
    fingerprint: str | None
    dim: int
    fitted: int


class Row(NamedTuple):
    key: int
    """Stands for this version of the record, to the table that gave it."""
    id: str
    metadata: str
    spans: bytes | None
    """Each passage's start and end as little-endian int32; None for one passage of the whole text."""
    text: str


class NewRow(NamedTuple):
    id: str
    text: str
    metadata: str
    spans: bytes | None
    vectors: bytes
    """Each passage's vector as little-endian float32."""


class Claim(NamedTuple):
    """Says that a file supplies a record as it now stands. A sync leaves a record without any alone."""

    id: str
    origin: str
    stamp: str = ""
    """A document's digest, by which it is known to be unchanged."""


class Table(Protocol):
    """A collection's rows, for the length of one operation."""

    @property
    def head(self) -> Head: ...

    def count(self) -> int: ...

    def by_ids(self, ids: Sequence[str]) -> dict[str, Row]: ...

    def page(self, after: str, limit: int) -> list[Row]: ...

    def blocks(self) -> Iterator[list[Row]]:
        """Every row. A block's keys may lapse when the next is read."""
        ...

    def vectors(self, keys: Sequence[int]) -> dict[int, bytes]: ...

    def write(self, rows: Sequence[NewRow] = (), deleting: Sequence[int] = ()) -> None:
        """A row replaces another by deleting it, and its claims with it."""
        ...

    def state(self) -> bytes | None: ...

    def freeze(self, state: bytes | None) -> bool:
        """Marks the encoder as fitted, keeping what it learnt. False if another writer was first."""
        ...

    def claims(self, ids: Sequence[str]) -> list[Claim]: ...

    def claims_after(self, last: Claim, limit: int) -> list[Claim]: ...

    def claim(self, claims: Iterable[Claim]) -> None: ...

    def release(self, claims: Iterable[Claim]) -> None: ...


class Shelf(Protocol):
    """Whichever collection has a certain name at the time of each call."""

    is_in_process: bool
    """Whether a search is this process's own work, and not a wait for a server."""

    def reading(self) -> AbstractContextManager[Table]: ...

    def writing(self) -> AbstractContextManager[Table]:
        """The changes are durable when the block ends."""
        ...

    def delete(self, ids: list[str] | None, where: Filter | None) -> int: ...

    def search(self, ask: Callable[[Table], list[Question]]) -> list[list[Hit]]: ...

    def sample(self, n: int, characters: int) -> tuple[list[Row], Floats]:
        """Rows with their texts cut short, and the mean of each one's vectors."""
        ...

    def duplicates(self, min_cosine: float, min_overlap: float) -> list[list[Duplicate]]: ...

    def holders(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        """How many records hold each term, and how many there are."""
        ...

    def faults(self) -> list[str]: ...

    def repair(self) -> None: ...

    def optimize(self) -> None: ...

    def finish(self) -> None:
        """Waits for background work."""
        ...


class Backend(Protocol):
    location: str
    scratch: Path

    def shelf(self, name: str) -> Shelf: ...

    def names(self) -> list[str]: ...

    def create(self, name: str, identity: Identity, state: bytes | None) -> None: ...

    def drafting(self, name: str, identity: Identity) -> AbstractContextManager[Shelf]:
        """A collection that takes its name when the block ends well, and otherwise vanishes."""
        ...

    def drop(self, name: str) -> None: ...

    def reencode(self, name: str, encoder: Encoder, advance: Callable[[int], None]) -> None: ...

    def copy_mode(self) -> int:
        """The widest permissions that a copy of the records may have."""
        ...

    def back_up(self, folder: Path) -> None: ...

    def close(self) -> None: ...


def spans(row: Row | NewRow) -> list[Span]:
    if row.spans is None:
        return [(0, len(row.text))]
    return [(start, end) for start, end in np.frombuffer(row.spans, "<i4").reshape(-1, 2).tolist()]


def missing(name: str, names: Sequence[str]) -> NotFoundError:
    remedy = (
        f"Choose from {', '.join(names[:20])}" if names else "This store has none yet; create or index one"
    )
    return NotFoundError(f"There is no collection {name!r}. {remedy}.", param="name")


def taken(name: str) -> ConflictError:
    return ConflictError(
        f"The collection {name!r} exists. Use it as it is (in Python, store[{name!r}]), drop it, "
        "or choose another name.",
        param="name",
    )
