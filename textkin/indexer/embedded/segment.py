"""A segment: the records of one range of keys, laid out for search and never changed."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from textkin.indexer import snapshots
from textkin.indexer.columns import Mask
from textkin.indexer.embedded.database import Table
from textkin.indexer.snapshots import Arrays, DamagedError
from textkin.runtime.network import Floats

if TYPE_CHECKING:
    from textkin.indexer.embedded.quantised import Quantised

Rows = NDArray[np.int64]
Blocks = Iterator[tuple[list[int], list[str]]]

_MOST_PARTS = 64


class Segment:
    """Records are numbered in key order; record `r` has passages `bounds[r]` up to `bounds[r + 1]`."""

    def __init__(self, low: int, high: int, arrays: Arrays, vectors: Floats, folder: Path | None) -> None:
        self.low, self.high, self.folder = low, high, folder
        self.keys: Rows = arrays["keys"]
        self.bounds: Rows = arrays["bounds"]
        self.norms: Floats = arrays["norms"]
        self.checksums: NDArray[np.uint32] = arrays["checksums"]
        self._marks: NDArray[np.uint32] = arrays["marks"]
        self.is_split = len(self.norms) > len(self.keys)
        self._vectors, self._verified = vectors, folder is None
        self._parts: dict[str, tuple[Any, Rows]] = {}
        self._building = threading.Lock()
        self.fields: tuple[str, ...] = ()
        """The latest fields filtered on, which a segment that replaces this one indexes at once."""
        self.indexes: dict[str, Quantised] = {}

    @staticmethod
    def read(table: Table, low: int, high: int, width: int, folder: Path | None = None) -> Segment:
        """From SQLite into memory or, a block at a time, into a new folder."""
        keys, sizes, norms, checksums = [], [0], [np.empty(0, np.float32)], [np.empty(0, np.uint32)]
        # A checksum cannot tell one-hot vectors apart; their shadows on an arbitrary line can.
        marks, direction = [np.empty(0, np.uint32)], np.sin(np.arange(1, width + 1, dtype=np.float32) ** 1.5)
        with (folder / "vectors.f32").open("wb") if folder else io.BytesIO() as sink:
            for block in table.scan("data", low, high):
                block_keys, blobs = zip(*block, strict=True)
                keys += block_keys
                sizes += [len(blob) // (4 * width) for blob in blobs] if width else [1] * len(blobs)
                data = b"".join(blobs)
                sink.write(data)
                vectors = np.frombuffer(data, "<f4").reshape(-1 if width else len(blobs), width)
                norms.append(
                    np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)).astype(np.float32)
                )
                checksums.append(_checksums(vectors))
                marks.append(np.vecdot(vectors, direction).view(np.uint32))
            held = sink.getvalue() if isinstance(sink, io.BytesIO) else b""
        arrays: Arrays = {
            "keys": np.array(keys, np.int64),
            "bounds": np.cumsum(sizes),
            "norms": np.concatenate(norms),
            "checksums": np.concatenate(checksums),
            "marks": np.concatenate(marks),
        }
        if folder is None:
            return Segment(low, high, arrays, np.frombuffer(held, "<f4").reshape(sum(sizes), width), None)
        snapshots.save(folder / "rows", arrays)
        return Segment.open(folder, low, high, width)

    @staticmethod
    def open(folder: Path, low: int, high: int, width: int) -> Segment:
        arrays, path = snapshots.load(folder / "rows"), folder / "vectors.f32"
        shape = len(arrays["norms"]), width
        try:
            vectors = np.memmap(path, "<f4", "r", shape=shape) if all(shape) else np.empty(shape, np.float32)
        except (OSError, ValueError) as error:
            raise DamagedError(path) from error
        return Segment(low, high, arrays, np.asarray(vectors), folder)

    def vectors(self, passages: Rows | None = None) -> Floats:
        """These passages' vectors, or all. They are verified as they are read, so opening costs nothing."""
        found = self._vectors if passages is None else self._vectors.take(passages, axis=0)
        if not self._verified and self.folder:
            expected = self.checksums if passages is None else self.checksums[passages]
            if (_checksums(found) != expected).any():
                raise DamagedError(self.folder / "vectors.f32")
            self._verified |= passages is None
        return found

    def verify(self) -> None:
        self._verified = False
        self.vectors()

    @cached_property
    def sample(self) -> tuple[NDArray[np.uint32], Rows]:
        """The lowest distinct hashes of the vectors, and a passage with each."""
        marks = self._marks * np.uint32(2654435761)
        low = np.flatnonzero(marks <= min(1, 8192 / max(len(marks), 1)) * 2.0**32)
        distinct, firsts = np.unique(marks[low], return_index=True)
        return distinct, low[firsts]

    @cached_property
    def owners(self) -> Rows:
        """Each passage's record."""
        return np.arange(len(self.keys)).repeat(np.diff(self.bounds))

    def passages_of(self, records: Rows) -> tuple[Rows, Rows]:
        """All passages of these records, and where each record's first stands among them."""
        if not self.is_split:
            return records, np.arange(len(records))
        counts = self.bounds[records + 1] - self.bounds[records]
        firsts = counts.cumsum() - counts
        return np.arange(counts.sum()) + (self.bounds[records] - firsts).repeat(counts), firsts

    def part[Part](
        self,
        name: str,
        table: Table,
        alive: Mask | None,
        column: Literal["text", "metadata"],
        build: Callable[[Blocks], Arrays],
        wrap: Callable[[Arrays], Part],
    ) -> Part:
        """A further index of these records, built from blocks of (rows, values) when first needed.

        It lacks the records that were deleted by then, so an older reader may have to build its own.
        """

        def serves(absent: Rows) -> bool:
            return not len(absent) or (alive is not None and not alive[absent].any())

        known = self._parts.get(name)
        if known is None or not serves(known[1]):
            with self._building:
                known = self._parts.get(name)
                if known is None or not serves(known[1]):
                    arrays = self._saved_part(name)
                    if arrays is None or not serves(arrays["absent"]):
                        arrays = self._build_part(name, table, column, build)
                    if len(self._parts) >= _MOST_PARTS:
                        del self._parts[next(reversed(self._parts))]
                    known = self._parts[name] = wrap(arrays), arrays["absent"]
        part: Part = known[0]
        return part

    def _saved_part(self, name: str) -> Arrays | None:
        with suppress(DamagedError):
            return snapshots.load(self.folder / name) if self.folder else None
        return None

    def _build_part(
        self, name: str, table: Table, column: Literal["text", "metadata"], build: Callable[[Blocks], Arrays]
    ) -> Arrays:
        absent = np.ones(len(self.keys), np.bool_)

        def blocks() -> Blocks:
            for block in table.scan(column, self.low, self.high):
                keys, values = zip(*block, strict=True)
                rows = self.keys.searchsorted(np.array(keys))
                absent[rows] = False
                yield rows.tolist(), list(values)

        arrays = {**build(blocks()), "absent": np.flatnonzero(absent)}
        if self.folder and len(arrays["rows"]):
            with suppress(OSError):  # Saving only spares the next process this work.
                snapshots.save(self.folder / name, arrays)
        return arrays


def _checksums(vectors: Floats) -> NDArray[np.uint32]:
    sums: NDArray[np.uint32] = vectors.view(np.uint32).sum(axis=1, dtype=np.uint32)
    return sums
