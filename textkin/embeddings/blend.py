"""`blend`: `sbert` and `tfidf` side by side, so that a cosine is a weighted mean of theirs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack

from textkin.embeddings import sbert
from textkin.embeddings.encoder import Embedding, Encoder, Role, State
from textkin.embeddings.spec import Spec
from textkin.embeddings.tfidf import TfidfEncoder, TfidfOptions
from textkin.errors import InputError


@dataclass(frozen=True)
class BlendOptions(sbert.SbertOptions, TfidfOptions):
    weight: float = 0.2
    """TF-IDF's share."""


class BlendEncoder(Encoder):
    sparse = True

    def __init__(self, meaning: Encoder, wording: Encoder, weight: float) -> None:
        self._meaning, self._wording, self._weight = meaning, wording, weight
        self.spec = replace(meaning.spec, name="blend").having(**wording.spec.options, weight=weight)
        self.dim, self.parts = meaning.dim + wording.dim, (meaning, wording)

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {
            **self._meaning.fingerprint,
            **self._wording.fingerprint,
            "encoder": "blend",
            "weight": self._weight,
        }

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        return self.join(*(part.embed_batch(texts, role) for part in self.parts))

    def join(self, meaning: Embedding, wording: Embedding) -> Embedding:
        dense = meaning.comparable()
        unit = csr_matrix(dense / np.linalg.norm(dense, axis=1, keepdims=True).clip(1e-30))
        parts = [unit * math.sqrt(1 - self._weight), wording.vectors * math.sqrt(self._weight)]
        return Embedding(
            hstack(parts, format="csr", dtype=np.float32), meaning.known | wording.known, meaning.windows
        )

    def fit(self, texts: Iterable[str]) -> Encoder:
        return BlendEncoder(self._meaning, self._wording.fit(texts), self._weight)

    def state(self) -> State:
        return self._wording.state()

    def restore(self, state: State) -> Encoder:
        return BlendEncoder(self._meaning, self._wording.restore(state), self._weight)


def load(spec: Spec) -> Encoder:
    options = spec.read(BlendOptions)
    if options.weight > 1 or options.norm != "l2":
        raise InputError(
            "blend joins unit vectors by a weight from 0 to 1. Correct weight, or leave out norm.",
            param="encoder",
        )

    def options_of(kind: Any) -> dict[str, str]:
        return {field.name: spec.options[field.name] for field in fields(kind) if field.name in spec.options}

    meaning = sbert.load(Spec("sbert", spec.model, options_of(sbert.SbertOptions)))
    return BlendEncoder(meaning, TfidfEncoder(Spec("tfidf", None, options_of(TfidfOptions))), options.weight)
