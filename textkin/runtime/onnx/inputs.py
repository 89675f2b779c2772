"""What a compiled graph is fed: the tokens' embeddings end to end, and how attention should lay them out."""

from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textkin.runtime.models.architecture import Architecture
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats, Readout, Rows

Feed = dict[str, NDArray[Any]]

EMBEDDINGS = "embeddings"
BATCH_TOKENS = 256
"""Small enough for a batch's activations to stay in one core's cache."""
_BLOCK = 64
"""Local attention over a long text takes this many queries at a time, with only the keys in their reach."""


class Scope(NamedTuple):
    """The tokens of each text that a layer works on. None stands for all."""

    window: int | None
    reads: int | None
    writes: int | None
    rope_theta: float | None = None

    def name(self, part: str) -> str:
        return f"{part}.{self.window}.{self.reads}.{self.writes}"

    def parts(self) -> list[str]:
        """The arrays of `_layout` that the layer reads."""
        rotary = ["query_positions", "key_positions"] if self.rope_theta else []
        return ["queries", "keys", "mask", "unpadded", *rotary, *["kept"] * (self.writes != self.reads)]


def scopes(model: Architecture, readout: Readout) -> list[Scope]:
    """Where only the first token is pooled, the last layers skip the tokens that cannot affect it."""
    needed = 1 if readout.pooling == "cls" and len(readout.layers) == 1 else None
    found = []
    for layer in reversed(model.layers[: max(readout.layers)]):
        reads = needed + layer.window if needed and layer.window else None
        found.append(Scope(layer.window, reads, needed, layer.rope_theta))
        needed = reads
    return found[::-1]


def rotary_names(theta: float) -> tuple[str, str]:
    return f"cos.{theta}", f"sin.{theta}"


def write_tables(model: Architecture, weights: Weights, folder: Path) -> None:
    np.save(folder / "words.npy", weights[model.words])
    if model.positions and model.token_types:
        types = weights[model.token_types]
        np.save(folder / "positions.npy", weights[model.positions][model.first_position :] + types[0])
        np.save(folder / "second_type.npy", types[min(1, len(types) - 1)] - types[0])


class Inputs:
    """Looks tokens up outside the graph, so that only the rows in use are ever in memory."""

    def __init__(self, tables: Path, model: Architecture, readout: Readout) -> None:
        self.model, self.readout = model, readout
        self._tables: dict[str, Floats] = {
            path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in tables.glob("*.npy")
        }
        self.scopes = tuple(scopes(model, readout))
        self._thetas = {scope.rope_theta for scope in self.scopes if scope.rope_theta}

    def feed(self, rows: Rows) -> Feed:
        lengths = tuple(map(len, rows))
        # Queries have few lengths, and laying one out takes a tenth as long as encoding it.
        lay_out = _remembered_layouts if len(rows) == 1 and lengths[0] <= _BLOCK else _layouts
        feed = {EMBEDDINGS: self._embedded(rows), **lay_out(self.scopes, lengths)}
        for theta in self._thetas:
            size = max(512, 1 << (max(lengths) - 1).bit_length())
            tables = _rotary_tables(theta, self.model.width, self.model.heads, size)
            feed.update(zip(rotary_names(theta), tables, strict=True))
        return feed

    def _embedded(self, rows: Rows) -> Floats:
        embedded = self._tables["words"][list(chain.from_iterable(rows))]
        start, separator = 0, self.readout.separator
        for row in rows if self.model.positions else []:
            embedded[start : start + len(row)] += self._tables["positions"][: len(row)]
            if separator is not None:
                embedded[start + row.index(separator) + 1 : start + len(row)] += self._tables["second_type"]
            start += len(row)
        return embedded


@lru_cache(maxsize=8)
def _rotary_tables(theta: float, width: int, heads: int, positions: int) -> tuple[Floats, Floats]:
    """Repeated for each head, so that all heads turn in one pass."""
    size = width // heads
    angles = np.arange(positions)[:, None] * theta ** -(np.arange(0, size, 2) / size)
    return np.tile(np.cos(angles).astype(np.float32), heads), np.tile(
        np.sin(angles).astype(np.float32), heads
    )


def _layouts(scopes: tuple[Scope, ...], lengths: tuple[int, ...]) -> Feed:
    feed, longest = {}, max(lengths)
    distinct: dict[Scope, Feed] = {}
    for scope in set(scopes):
        effective = Scope(*(limit if limit and limit < longest else None for limit in scope[:3]))
        if effective not in distinct:
            distinct[effective] = _layout(effective, np.array(lengths))
        feed.update({scope.name(part): distinct[effective][part] for part in scope.parts()})
    return feed


_remembered_layouts = lru_cache(maxsize=256)(_layouts)


def _layout(scope: Scope, lengths: NDArray[np.int64]) -> Feed:
    """Blocks of queries and their keys, as indexes into the packed tokens. Most blocks are whole texts."""
    read = lengths.clip(max=scope.reads) if scope.reads else lengths
    written = lengths.clip(max=scope.writes) if scope.writes else lengths
    # A text of over half a batch runs alone, so its blocks, and its rounding, depend on no other text.
    if scope.window and read.max() > max(_BLOCK + 2 * scope.window, BATCH_TOKENS // 2):
        texts, blocks = np.nonzero(np.arange(0, written.max(), _BLOCK) < written[:, None])
        queries = _BLOCK * blocks[:, None] + np.arange(_BLOCK)
        keys = _BLOCK * blocks[:, None] + np.arange(-scope.window, _BLOCK + scope.window)
    else:
        texts, queries, keys = (
            np.arange(len(lengths)),
            np.arange(written.max())[None],
            np.arange(read.max())[None],
        )
    real_queries, real_keys = queries < written[texts, None], (keys >= 0) & (keys < read[texts, None])
    visible = real_keys[:, None]
    if scope.window:
        visible = visible & (np.abs(queries[:1, :, None] - keys[:1, None]) <= scope.window)
    mask = np.empty((len(texts), 1, queries.shape[1], keys.shape[1]), np.float32)
    mask[:, 0] = np.where(visible, np.float32(0), np.float32(-1e30))
    starts = (read.cumsum() - read)[texts, None]
    queries, keys = queries * real_queries, keys * real_keys
    return {
        "queries": starts + queries,
        "keys": starts + keys,
        "query_positions": queries,
        "key_positions": keys,
        "mask": mask,
        "unpadded": np.ascontiguousarray(np.argwhere(real_queries)),
        "kept": (starts + queries)[real_queries],
    }
