"""What a back end supplies: rows, and candidates for a query. It never runs a model or scores a hit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from textkin.errors import ConflictError, NotFoundError
from textkin.indexer.passages import PASSAGE_TOKENS
from textkin.indexer.records import Row
from textkin.indexer.search.filters import Filter
from textkin.indexer.search.query import Query
from textkin.indexer.search.scoring import Retrieval
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids


class Identity(NamedTuple):
    """What a collection's vectors are. `spec` is None for the user's own, and `dim` 0 for tfidf."""

    spec: str | None
    fingerprint: str | None
    dim: int
    passage_tokens: int = PASSAGE_TOKENS


@dataclass(frozen=True)
class Meta:
    """A collection's metadata."""

    number: int
    """Never given to another collection."""
    name: str
    token: str
    """Changes whenever the encoder does."""
    spec: str | None
    fingerprint: str | None
    dim: int
    passage_tokens: int
    fitted: int

    def same_encoder(self, other: Meta) -> bool:
        return self.token == other.token and self.fitted == other.fitted


class RecordSource(NamedTuple):
    """Says that a file supplies a record as it now stands. A sync leaves a record without any alone."""

    id: str
    origin: str
    stamp: str = ""
    """A document's digest, by which it is known to be unchanged."""


class Transaction(Protocol):
    """One collection, for the length of one operation."""

    @property
    def meta(self) -> Meta: ...

    def count(self) -> int: ...

    def get(self, ids: Sequence[str], *, vectors: bool = False) -> dict[str, Row]: ...

    def page(self, after: str, limit: int) -> list[Row]: ...

    def blocks(self, *, oldest_first: bool = False) -> Iterable[Sequence[Row]]:
        """Every row, with its vectors."""

    def sample(self, n: int) -> Iterator[Row]: ...

    def write(self, rows: Sequence[Row] = (), deleting: Sequence[str] = ()) -> None:
        """`deleting` holds ids that were read here, those that `rows` replace too. Their sources go too."""

    def state(self) -> bytes | None: ...

    def freeze(self, state: bytes | None) -> bool:
        """Marks the encoder as fitted, keeping what it learnt. False if another writer was first."""

    def sources(self, ids: Sequence[str]) -> list[RecordSource]: ...

    def sources_after(self, last: RecordSource, limit: int) -> list[RecordSource]: ...

    def change_sources(self, adding: Sequence[RecordSource], removing: Sequence[RecordSource]) -> None: ...


class Searcher(Protocol):
    """A collection's indexes, for the length of one operation."""

    @property
    def meta(self) -> Meta: ...

    def retrieve(self, query: Query) -> Retrieval: ...

    def doc_freqs(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        """How many records hold each term, and how many there are."""


type Opened = AbstractContextManager[Transaction]
type Reencoder = Callable[[Sequence[Row]], tuple[list[Row], bytes | None]]
"""Gives the rows with their new vectors, and the state of the encoder that made them."""


class Backend(Protocol):
    """A name stands for whichever collection has it at the time of the call."""

    location: str
    scratch: Path
    is_local: bool
    """Whether a search is this process's own work, and not a wait for a server."""

    def names(self) -> list[str]: ...

    def create(self, name: str, identity: Identity, state: bytes | None) -> None: ...

    def drafting(self, name: str, identity: Identity) -> AbstractContextManager[Callable[[], Opened]]:
        """Opens writes to a collection that takes its name if the block ends well, and else vanishes."""

    def drop(self, name: str) -> None: ...

    def reading(self, name: str) -> Opened: ...

    def writing(self, name: str) -> Opened:
        """The changes are durable when the block ends."""

    def searching[Result](self, name: str, work: Callable[[Searcher], Result]) -> Result:
        """`work` runs again if an index proves to be damaged."""

    def delete(self, name: str, ids: list[str] | None, where: Filter | None) -> int: ...

    def has_field(self, name: str, field: str) -> bool:
        """Whether any record's metadata has it."""

    def reencode(self, name: str, identity: Identity, state: bytes | None, encode: Reencoder) -> None: ...

    def check(self, name: str) -> list[str]:
        """The faults in the records. If they have none, whatever derives from them is repaired."""

    def optimize(self, name: str) -> None: ...

    def copy_mode(self) -> int:
        """The widest permissions that a copy of the records may have."""

    def back_up(self, folder: Path) -> None: ...

    def finish(self) -> None:
        """Waits for background work."""

    def close(self) -> None: ...


def missing(name: object, names: Sequence[str]) -> NotFoundError:
    remedy = (
        t"Choose from {', '.join(names[:20])}" if names else t"This store has none yet; create or index one"
    )
    return NotFoundError(t"There is no collection {name!r}. {remedy}.", param="name")


def taken(name: str) -> ConflictError:
    return ConflictError(
        t"The collection {name!r} exists. Use it, drop it, or choose another name.", param="name"
    )
