"""Scoring given documents for a query, above all with cross-encoders, which read the two together."""

from functools import lru_cache
from typing import Protocol

import numpy as np

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.similarity import measure
from textkin.runtime.network import Doubles, Floats
from textkin.text.checks import check_text, check_texts


def relevance(query: str, documents: list[str], encoder: Encoder, reranker: str | None = None) -> Doubles:
    """Each document's best passage, from 0 to 1: by the cross-encoder if one is named, or else by cosine."""
    check_text(query, "query")
    spans = encoder.passages(check_texts(documents, "documents"))
    passages = [text[start:end] for text, each in zip(documents, spans, strict=True) for start, end in each]
    if not passages:
        return np.empty(0)
    if reranker:
        scores = load_reranker(reranker)(query, passages, sigmoid=True).astype(np.float64)
    else:
        asked = encoder.embed([query], "query").comparable()[np.zeros(len(passages), np.int64)]
        scores = measure(encoder.embed(passages).comparable(), asked)[0].clip(0)
    return np.maximum.reduceat(scores, np.cumsum([0, *map(len, spans[:-1])]))


class Reranker(Protocol):
    def __call__(self, query: str, passages: list[str], *, sigmoid: bool = False) -> Floats:
        """A score for each passage; higher is better. `sigmoid` replaces the model's own activation."""
        ...


@lru_cache(maxsize=2)
def load_reranker(model: str) -> Reranker:
    from textkin.embeddings.cross_encoder import load_cross_encoder
    from textkin.runtime.engines import RunOptions

    return load_cross_encoder(model, RunOptions())
