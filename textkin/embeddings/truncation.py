"""Keeping only a vector's leading dimensions, which models trained as Matryoshka allow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Embedding, Encoder, Role, Span
from textkin.embeddings.whitening import WhitenedEncoder
from textkin.errors import InputError
from textkin.files.outline import Outline
from textkin.runtime.head import normalise


class TruncatedEncoder(Encoder):
    """An encoder whose leading dimensions can stand alone, cut to `dim` of them, which may be all."""

    def __init__(self, inner: Encoder, dim: int, *, implied: int | None = None, unit: bool = False) -> None:
        """`implied` is the size that the fingerprint leaves unsaid, by default the whole."""
        self.inner, self.spec, self.dim, self._unit = inner, inner.spec, dim, unit
        self._noted = {} if dim == (implied or inner.dim) else {"truncate_dim": dim}

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {**self.inner.fingerprint, **self._noted}

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        whole = self.inner.embed_batch(texts, role)
        vectors = np.asarray(whole.vectors[:, : self.dim])
        return replace(whole, vectors=normalise(vectors) if self._unit else vectors)

    def passages(
        self, texts: Sequence[str], limit: int | None = None, outlines: Sequence[Outline] = ()
    ) -> list[list[Span]]:
        return self.inner.passages(texts, limit, outlines)


def with_dimensions(encoder: Encoder, dimensions: int | None) -> Encoder:
    """For one request with OpenAI's `dimensions`: shortened vectors at length 1, if the model allows it."""
    if dimensions is None or dimensions == encoder.dim:
        return encoder
    if not isinstance(encoder, TruncatedEncoder | WhitenedEncoder):
        raise InputError(
            t"This model gives {encoder.dim} dimensions, and does not say that fewer can stand alone. "
            t"Leave out dimensions.",
            param="dimensions",
        )
    if not 0 < dimensions < encoder.dim:
        raise InputError(
            t"dimensions is {dimensions}. Give a whole number from 1 to {encoder.dim}.", param="dimensions"
        )
    return TruncatedEncoder(encoder, dimensions, unit=True)
