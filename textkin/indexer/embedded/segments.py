"""A segment: the records of one range of keys, laid out for search and never changed."""

import io
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.indexer.embedded import checksums
from textkin.indexer.embedded.checksums import Arrays, DamagedError
from textkin.indexer.embedded.transaction import FolderTransaction
from textkin.indexer.search.query import Metric
from textkin.indexer.search.selection import ranges_of
from textkin.runtime.batching import map_in_background
from textkin.runtime.network import Floats
from textkin.text.folding import Flags, Offsets

Blocks = Iterator[tuple[list[int], list[Any]]]

ANN_COLLECTION = 30_000
"""A collection of fewer vectors has no approximate index."""
_MOST_PARTS = 1100
"""Enough for every field of the largest filter."""


class Segment:
    """Records are numbered in key order. Record `r` has passages `firsts[r]` up to `firsts[r + 1]`,
    and passage `p` has vectors `bounds[p]` up to `bounds[p + 1]`: its own, and any variants'."""

    def __init__(self, low: int, high: int, arrays: Arrays, vectors: Floats, folder: Path | None) -> None:
        self.low, self.high, self.folder = low, high, folder
        self.keys: Offsets = arrays["keys"]
        self.firsts: Offsets = arrays["firsts"]
        self.bounds: Offsets = arrays["bounds"]
        self.norms: Floats = arrays["norms"]
        self.checksums: NDArray[np.uint32] = arrays["checksums"]
        self._hashes: NDArray[np.uint32] = arrays["hashes"]
        self.passages = len(self.bounds) - 1
        self.is_split, self.has_variants = self.passages > len(self.keys), len(self.norms) > self.passages
        self._vectors, self._is_verified = vectors, np.full(len(self.norms), folder is None)
        self._parts: dict[str, tuple[Any, Offsets] | None] = {}
        self._building = threading.Lock()
        self.fields: tuple[str, ...] = ()
        """The latest fields filtered on, which a segment that replaces this one indexes at once."""
        self._ann: dict[Metric, Any] = {}

    @staticmethod
    def read(transaction: FolderTransaction, low: int, high: int, folder: Path | None = None) -> Segment:
        """From SQLite into memory or, a block at a time, into a new folder."""
        width = transaction.meta.dim
        spans = {key: np.frombuffer(data, "<i4")[::2] for key, data in transaction.spans(low, high)}
        keys, sizes = list[int](), [0]

        def blocks() -> Iterator[Floats]:
            for block in transaction.scan("vectors", low, high):
                block_keys, blobs = zip(*block, strict=True)
                counts = (
                    [len(blob) // (4 * width) for blob in blobs]
                    if width
                    else [len(spans[key]) if key in spans else 1 for key in block_keys]
                )
                keys.extend(block_keys)
                sizes.extend(counts)
                yield np.frombuffer(b"".join(blobs), "<f4").reshape(sum(counts), width)

        def stored(vectors: Floats) -> Arrays:
            sink.write(vectors.ravel().data)
            return _figures(vectors)

        with (folder / "vectors.f32").open("wb") if folder else io.BytesIO() as sink:
            written = map_in_background(stored, blocks()) if folder else map(stored, blocks())
            figures = [*written] or [_figures(np.empty((0, width), np.float32))]
            held = sink.getvalue() if isinstance(sink, io.BytesIO) else b""
        ordered, starts = np.array(keys, np.int64), np.cumsum(sizes)
        is_passage = np.ones(starts[-1] + 1, np.bool_)
        for record, own in zip(ordered.searchsorted([*spans]).tolist(), spans.values(), strict=True):
            is_passage[starts[record] : starts[record + 1]] = own >= 0
        arrays: Arrays = {
            "keys": ordered,
            "firsts": is_passage.cumsum()[starts] - 1,
            "bounds": np.flatnonzero(is_passage),
            **{name: np.concatenate([each[name] for each in figures]) for name in figures[0]},
        }
        if folder is None:
            return Segment(low, high, arrays, np.frombuffer(held, "<f4").reshape(sum(sizes), width), None)
        checksums.save(folder / "rows", arrays)
        return Segment.open(folder, low, high, width)

    @staticmethod
    def open(folder: Path, low: int, high: int, width: int) -> Segment:
        arrays, path = checksums.load(folder / "rows"), folder / "vectors.f32"
        shape = len(arrays["norms"]), width
        try:
            vectors = np.memmap(path, "<f4", "r", shape=shape) if all(shape) else np.empty(shape, np.float32)
        except (OSError, ValueError) as error:
            raise DamagedError(path) from error
        return Segment(low, high, arrays, np.asarray(vectors), folder)

    def vectors(self, numbers: Offsets | None = None) -> Floats:
        """These vectors, or all. Each is verified when it is first read, so opening costs nothing."""
        found = self._vectors if numbers is None else self._vectors.take(numbers, axis=0)
        places = slice(None) if numbers is None else numbers
        if self.folder and np.count_nonzero(self._is_verified[places]) < len(found):
            if np.count_nonzero(_checksums(found) != self.checksums[places]):
                raise DamagedError(self.folder / "vectors.f32")
            self._is_verified[places] = True
        return found

    def verify(self) -> None:
        """Reads every file. Damage raises, as it would in a search."""
        self._is_verified.fill(False)
        self.vectors()
        for path in self.folder.iterdir() if self.folder else ():
            if path.suffix not in (".f32", ".draft"):
                checksums.load(path)

    @cached_property
    def sample(self) -> tuple[NDArray[np.uint32], Offsets]:
        """The lowest hashes of the vectors, ascending, and their numbers."""
        hashes = self._hashes * np.uint32(2654435761)
        low = np.flatnonzero(hashes <= min(1, 8192 / max(len(hashes), 1)) * 2.0**32)
        low = low[hashes[low].argsort(kind="stable")]
        return hashes[low], low

    @cached_property
    def owners(self) -> Offsets:
        """Each passage's record."""
        return np.arange(len(self.keys)).repeat(np.diff(self.firsts))

    def records_of(self, passages: Offsets) -> Offsets:
        return self.owners[passages] if self.is_split else passages

    def by_passage(self, records: Flags | None) -> Flags | None:
        return records[self.owners] if records is not None and self.is_split else records

    @cached_property
    def vector_owners(self) -> Offsets:
        """Each vector's passage."""
        return np.arange(self.passages).repeat(np.diff(self.bounds))

    def passages_of(self, vectors: Offsets) -> Offsets:
        return self.vector_owners[vectors] if self.has_variants else vectors

    def vectors_of(self, passages: Offsets) -> tuple[Offsets, Offsets]:
        return ranges_of(self.bounds, passages) if self.has_variants else (passages, np.arange(len(passages)))

    def parts[Part](
        self,
        kind: type[Part],
        names: Sequence[str],
        alive: Flags | None,
        build: Callable[[list[str]], tuple[Sequence[Any], Offsets]],
    ) -> list[Part]:
        """Further indexes of these records, each a dataclass of arrays. `build` makes those that are missing.

        One lacks the records that were deleted when it was built, so an older reader may need its own.
        """

        def usable(known: tuple[Any, Offsets] | None) -> bool:
            return known is not None and (
                not len(known[1]) or (alive is not None and not alive[known[1]].any())
            )

        found = {name: self._parts.get(name) for name in names}
        if not all(map(usable, found.values())):
            with self._building:
                found = {name: self._parts.get(name) or self._load(kind, name) for name in names}
                if absent := [name for name in names if not usable(found[name])]:
                    parts, deleted = build(absent)
                    for name, part in zip(absent, parts, strict=True):
                        found[name] = part, deleted
                        if self.folder and len(part.rows):
                            arrays = {field.name: getattr(part, field.name) for field in fields(part)}
                            with suppress(OSError):  # Saving only spares the next process this work.
                                checksums.save(self.folder / name, arrays | {"deleted": deleted})
                self._parts = (self._parts if len(self._parts) < _MOST_PARTS else {}) | found
        return [known[0] for known in found.values() if known]

    def scan[Built](
        self,
        transaction: FolderTransaction,
        column: str,
        build: Callable[[Blocks], Built],
    ) -> tuple[Built, Offsets]:
        """What `build` makes of blocks of record numbers and their values, and the records that are gone."""
        deleted = np.ones(len(self.keys), np.bool_)

        def blocks() -> Blocks:
            for block in transaction.scan(column, self.low, self.high):
                keys, values = zip(*block, strict=True)
                deleted[rows := self.keys.searchsorted(np.array(keys))] = False
                yield rows.tolist(), list(values)

        return build(blocks()), np.flatnonzero(deleted)

    def ann_index(self, metric: Metric) -> Any:
        """None if none has been saved, or it is damaged. FAISS is imported only once there is one."""
        if metric not in self._ann and self.folder and (path := ann_file(self.folder, metric)).exists():
            from textkin.indexer.embedded.ann import AnnIndex

            try:
                self._ann[metric] = AnnIndex(path)
            except DamagedError:
                with suppress(OSError):
                    path.unlink()
        return self._ann.get(metric)

    def _load(self, kind: Any, name: str) -> tuple[Any, Offsets] | None:
        with suppress(DamagedError):
            if self.folder:
                deleted = (arrays := {**checksums.load(self.folder / name)}).pop("deleted")
                return kind(**arrays), deleted
        return None


def wants_ann(passages: int, in_collection: int) -> bool:
    """Smaller segments and collections are scanned whole."""
    return passages >= 6000 and in_collection >= ANN_COLLECTION


def ann_file(folder: Path, metric: Metric) -> Path:
    return folder / f"faiss-{metric}"


def _figures(vectors: Floats) -> Arrays:
    # A checksum cannot tell one-hot vectors apart; their projections on an arbitrary direction can.
    direction = np.sin(np.arange(1, vectors.shape[1] + 1, dtype=np.float32) ** 1.5)
    return {
        "norms": np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)).astype(np.float32),
        "checksums": _checksums(vectors),
        "hashes": np.vecdot(vectors, direction).view(np.uint32),
    }


def _checksums(vectors: Floats) -> NDArray[np.uint32]:
    sums: NDArray[np.uint32] = vectors.view(np.uint32).sum(axis=1, dtype=np.uint32)
    return sums
