"""`whiten=N`: any dense encoder, centred and scaled along its N strongest directions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Embedding, Encoder, Role, Span, State
from textkin.embeddings.spec import Spec
from textkin.errors import InputError
from textkin.files.outline import Outline
from textkin.runtime.batching import chunk_texts
from textkin.text.checks import check_texts

_MOST_TEXTS = 50_000
"""A larger corpus is sampled evenly; more texts would not change the directions."""
_PREFIX = "whiten."


@dataclass(frozen=True)
class WhitenOptions:
    whiten: int


class WhitenedEncoder(Encoder):
    def __init__(self, inner: Encoder, dim: int, state: State | None = None) -> None:
        self.inner, self.dim, self._state = inner, dim, state or {}
        self.spec = inner.spec.having(whiten=dim)

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {**self.inner.fingerprint, "whiten": self.dim}

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        if not self._state:
            raise InputError(
                t"whiten={self.dim} has to be fitted on your texts first. Use it in a collection or a "
                t"comparison, which fit it, or in Python call encoder.fit(texts).",
                param="encoder",
            )
        raw = self.inner.embed_batch(texts, role)
        return replace(
            raw, vectors=((raw.vectors - self._state["mean"]) @ self._state["axes"]).astype(np.float32)
        )

    def passages(
        self, texts: Sequence[str], limit: int | None = None, outlines: Sequence[Outline] = ()
    ) -> list[list[Span]]:
        return self.inner.passages(texts, limit, outlines)

    def fit(self, texts: Iterable[str]) -> Encoder:
        listed = check_texts(texts)
        sample = list(dict.fromkeys(listed))
        sample = sample[:: len(sample) // _MOST_TEXTS + 1]
        too_few = InputError(
            t"whiten={self.dim} needs over {self.dim} varied texts, "
            t"and these {len(sample):,} are too few or too alike. "
            t"Fit on more at once, or lower it.",
            param="texts",
        )
        if len(sample) <= self.dim:
            raise too_few
        inner = self.inner.fit(listed)
        count, total, products = 0, np.zeros(inner.dim), np.zeros((inner.dim, inner.dim))
        for chunk in chunk_texts(sample):
            embedding = inner.embed(sample[chunk])
            vectors = embedding.vectors[embedding.known].astype(np.float64)
            count, total, products = (
                count + len(vectors),
                total + vectors.sum(axis=0),
                products + vectors.T @ vectors,
            )
        mean = total / max(count, 1)
        variances, directions = np.linalg.eigh(products / max(count, 1) - np.outer(mean, mean))
        variances, directions = variances[::-1][: self.dim], directions[:, ::-1][:, : self.dim]
        if count <= self.dim or variances[0] <= 0:
            raise too_few
        # Layer normalisation leaves a direction with no variance, where there is only rounding to magnify.
        scales = np.where(variances > 1e-9 * variances[0], np.maximum(variances, 1e-300) ** -0.5, 0)
        return WhitenedEncoder(inner, self.dim, {"mean": mean, "axes": directions * scales})

    def state(self) -> State:
        return {**self.inner.state(), **{_PREFIX + name: array for name, array in self._state.items()}}

    def restore(self, state: State) -> Encoder:
        own = {name.removeprefix(_PREFIX): array for name, array in state.items() if name.startswith(_PREFIX)}
        rest = {name: array for name, array in state.items() if not name.startswith(_PREFIX)}
        return WhitenedEncoder(self.inner.restore(rest), self.dim, own)


def whitened(inner: Encoder, setting: str) -> Encoder:
    dim = Spec("whiten", options={"whiten": setting}).read(WhitenOptions).whiten
    if inner.sparse:
        raise InputError(
            t"{inner.spec.name} is sparse, and whiten is for dense encoders. Leave it out.", param="encoder"
        )
    if dim > inner.dim:
        raise InputError(
            t"whiten={dim} is more than the {inner.dim} dimensions of {inner.spec.name}. Lower it.",
            param="encoder",
        )
    return WhitenedEncoder(inner, dim)
