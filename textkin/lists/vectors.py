"""Lists as vectors: by their meaning, and by their terms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from textkin.embeddings.encoder import Encoder, Matrix, Role
from textkin.embeddings.registry import SEARCH_DEFAULT, load_encoder
from textkin.errors import InputError
from textkin.indexer.neighbours import sums_by, unit_rows
from textkin.indexer.search.bm25 import idf
from textkin.lists.items import Items
from textkin.messages import Text
from textkin.progress import Progress
from textkin.runtime.batching import chunk_texts
from textkin.text.analyser import Analyser
from textkin.text.checks import has_content
from textkin.text.counts import count_terms

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_BATCH = 2048


class Encoded(NamedTuple):
    spec: str | None
    """None for a collection's own vectors."""
    vectors: list[Matrix]
    """For each list, a unit vector a row; zeros for a row that is blank or unknown to the encoder."""


def encode(
    lists: Sequence[Items], roles: Sequence[Role], encoder: str | Encoder | None, progress: Progress
) -> Encoded:
    """Unless an encoder is named, that of a collection among the lists, whose stored vectors then serve."""
    if len(lists) == 1 and encoder is None and not lists[0].encoder and lists[0].vectors is not None:
        return Encoded(None, [lists[0].vectors])
    named = None if encoder is None else load_encoder(encoder)
    owned = [items.encoder for items in reversed(lists) if items.encoder]
    model = next((each for each in owned if not named or each.fingerprint == named.fingerprint), None)
    if model is None or model.sparse:
        model = model or named or load_encoder(SEARCH_DEFAULT)
        texts = [text for items in lists for text in _wordings(items)[0]]
        model = model.fit(texts) if not model.state() and any(map(has_content, texts)) else model
    return Encoded(
        str(model.spec),
        [
            items.vectors
            if items.encoder is model and items.vectors is not None
            else _encoded(items, model, role, progress)
            for items, role in zip(lists, roles, strict=True)
        ],
    )


def _wordings(items: Items) -> tuple[list[str], list[int]]:
    """Every text and variant, and the row of each."""
    texts, owners = [], []
    for place, record in enumerate(items.records):
        if record.text.strip():
            texts += [record.text, *record.variants]
            owners += [place] * (1 + len(record.variants))
    return texts, owners


def _encoded(items: Items, model: Encoder, role: Role, progress: Progress) -> Matrix:
    """A row with variants gets the mean of its wordings."""
    from scipy.sparse import vstack

    texts, owners = _wordings(items)
    if not texts:
        raise InputError(
            t"{items.name} holds vectors without texts, so there is nothing to encode. Give texts."
        )
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    distinct, parts = list(numbers), []
    with progress(Text(t"Encoding {items.name}"), len(distinct)) as advance:
        for chunk in chunk_texts(distinct, _BATCH):
            parts.append(unit_rows(model.embed(distinct[chunk], role).comparable()))
            advance(parts[-1].shape[0])
    vectors = vstack(parts, format="csr") if model.sparse else np.concatenate(parts)
    parts.clear()
    if len(distinct) < len(texts):
        vectors = vectors[[numbers[text] for text in texts]]
    if owners == list(range(len(items))):
        return vectors
    return unit_rows(sums_by(np.array(owners, np.int64), len(items), vectors))


def term_vectors(texts: list[str]) -> csr_matrix:
    """A unit row for each text, with the idf of each term that it holds."""
    from scipy.sparse import csr_matrix, vstack

    analyser = Analyser(units="characters+bigrams", stem=True, parts=True)
    counted = []
    for chunk in chunk_texts(texts):
        counts = count_terms(analyser, texts[chunk])
        cells = np.ones(len(counts.terms), np.float32), (counts.texts, counts.terms)
        counted.append((counts.ids, csr_matrix(cells, shape=(counts.size, len(counts.ids)))))
    ids = np.unique(np.concatenate([own for own, _ in counted]))
    held = vstack(
        [
            csr_matrix(
                (part.data, ids.searchsorted(own)[part.indices], part.indptr), (part.shape[0], len(ids))
            )
            for own, part in counted
        ],
        format="csr",
    )
    held.data = idf(np.bincount(held.indices).astype(np.float64), len(texts)).astype(np.float32)[held.indices]
    return unit_rows(held)
