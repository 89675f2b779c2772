"""The Encoder protocol."""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from textkin.embeddings.spec import Spec
from textkin.errors import ModelError
from textkin.files.outline import Outline
from textkin.runtime.batching import map_chunks
from textkin.text.checks import check_choice, check_texts
from textkin.text.passages import split_texts, word_starts

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Role = Literal["document", "query"]
"""Chooses the prompt, for a model that has prompts."""
type Matrix = NDArray[np.float32] | csr_matrix
State = Mapping[str, NDArray[Any]]
Span = tuple[int, int]


@dataclass(frozen=True)
class Embedding:
    """Vectors, a row a text, with what the encoder noticed about each text."""

    vectors: Matrix
    known: NDArray[np.bool_]
    """False where the encoder knew nothing in the text, which then has cosine 0 to everything."""
    windows: NDArray[np.int32]
    """Above 1 where the text passed the model's token limit and was pooled over windows."""
    tokens: NDArray[np.int32] | None = None
    """How many tokens or words were read, if the encoder counts them."""

    @staticmethod
    def of(vectors: Matrix) -> Embedding:
        """For an encoder with no token limit, whose answer to an unknown text is zeros."""
        known = vectors.any(axis=1) if isinstance(vectors, np.ndarray) else np.diff(vectors.indptr) > 0
        return Embedding(vectors, np.asarray(known), np.ones(vectors.shape[0], np.int32))

    def comparable(self) -> Matrix:
        """The vectors, with zeros for the texts that are not known."""
        if self.known.all() or not isinstance(self.vectors, np.ndarray):
            return self.vectors
        return np.where(self.known[:, None], self.vectors, np.float32(0))


@runtime_checkable
class Encoder(Protocol):
    """Turns texts into vectors. It never changes, and threads may share it.

    A subclass sets `spec` and `dim` and writes `embed_batch`; the rest has working defaults.
    """

    spec: Spec
    """Loads this very encoder again: paths are absolute and revisions pinned."""
    dim: int
    sparse: bool = False
    """Whether vectors come as a CSR matrix."""
    threads: int = 1
    """How many batches to run at once: 2 where about half of the work frees Python's lock."""

    @property
    def fingerprint(self) -> dict[str, Any]:
        """JSON that is equal for two encoders only if their vectors can be compared."""
        return {"encoder": str(self.spec), "dim": self.dim}

    @abstractmethod
    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        """Encode a bounded number of distinct, valid texts."""

    def encode(self, texts: Iterable[str], role: Role = "document") -> Matrix:
        """A float32 row for each text: a NumPy array, or a CSR matrix from a sparse encoder."""
        return self.embed(texts, role).vectors

    def embed(self, texts: Iterable[str], role: Role = "document") -> Embedding:
        """Like `encode`, and tells which texts were unknown or over the token limit."""
        check_choice(role, "role", ("document", "query"))
        return _embed_distinct(self, check_texts(texts), role)

    def passages(
        self, texts: Sequence[str], limit: int | None = None, outlines: Sequence[Outline] = ()
    ) -> list[list[Span]]:
        """The stretches of each text that fit the model, and `limit` tokens if that is fewer."""
        return split_texts(texts, word_starts, limit or sys.maxsize, outlines)

    def fit(self, texts: Iterable[str]) -> Encoder:
        """An encoder adapted to these texts, without labels; this one, if it learns nothing."""
        check_texts(texts)
        return self

    def state(self) -> State:
        """What `fit` learnt, as numeric arrays."""
        return {}

    def restore(self, state: State) -> Encoder:
        """This encoder with what another's `state` returned."""
        return self


def _embed_distinct(encoder: Encoder, texts: list[str], role: Role) -> Embedding:
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == len(texts):
        source = firsts = np.arange(len(texts))
    else:
        numbers = {text: number for number, text in enumerate(distinct)}
        source = np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))
        firsts = np.unique(source, return_index=True)[1]

    known, (windows, tokens) = np.empty(len(distinct), np.bool_), np.empty((2, len(distinct)), np.int32)
    dense, sparse = None, []
    for chunk, part in map_chunks(lambda batch: encoder.embed_batch(batch, role), distinct, encoder.threads):
        known[chunk], windows[chunk] = part.known, part.windows
        tokens[chunk] = 0 if part.tokens is None else part.tokens
        if not isinstance(part.vectors, np.ndarray):
            sparse.append(part.vectors)
            continue
        if part.vectors.shape != (len(part.known), encoder.dim) or not np.isfinite(part.vectors).all():
            raise ModelError(
                t"{encoder.spec} gave vectors that are not {encoder.dim} finite numbers. Check the model."
            )
        if dense is None:
            dense = np.empty((len(texts), encoder.dim), np.float32)
        dense[firsts[chunk]] = part.vectors

    notes = known[source], windows[source], tokens[source]
    if dense is None:
        from scipy.sparse import vstack

        stacked = sparse[0] if len(sparse) == 1 else vstack(sparse, format="csr")
        return Embedding(stacked if source is firsts else stacked[source], *notes)
    # Repeats are filled in place, a block at a time, so the result is never in memory twice.
    for start in range(0, 0 if source is firsts else len(texts), 8192):
        dense[start : start + 8192] = dense[firsts[source[start : start + 8192]]]
    return Embedding(dense, *notes)
