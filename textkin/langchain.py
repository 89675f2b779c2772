"""LangChain's `Embeddings` and `VectorStore`, from the [langchain] extra."""

import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import DEFAULT, SEARCH_DEFAULT, load_encoder
from textkin.errors import ConflictError, InputError, NotFoundError, require
from textkin.indexer.records import Hit, Record
from textkin.indexer.search.filters import Where
from textkin.indexer.store import Store, check_name

require("langchain_core", extra="langchain", purpose="textkin.langchain")

from langchain_core.documents import Document  # noqa: E402
from langchain_core.embeddings import Embeddings  # noqa: E402
from langchain_core.vectorstores import VectorStore  # noqa: E402
from langchain_core.vectorstores.utils import maximal_marginal_relevance  # noqa: E402


class TextkinEmbeddings(Embeddings):
    def __init__(self, encoder: str | Encoder = DEFAULT) -> None:
        self.encoder = load_encoder(encoder)
        if self.encoder.sparse:
            raise InputError(
                f"{self.encoder.spec.name} is sparse, and LangChain takes dense vectors. "
                "Use another encoder.",
                param="encoder",
            )

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [row.tolist() for row in self.encoder.encode(texts)]

    def embed_query(self, text: str) -> list[float]:
        return list(self.encoder.encode([text], "query")[0].tolist())


class TextkinVectorStore(VectorStore):
    """A collection, created on the first write. Searches take `Collection.search`'s options, and `filter`.

    Without `embedding`, or with `TextkinEmbeddings`, the collection encodes, and so splits long texts into
    passages. With any other, it holds that one's vectors.
    """

    def __init__(
        self,
        embedding: Embeddings | None = None,
        collection: str = "langchain",
        store: Store | str | os.PathLike[str] | None = None,
    ) -> None:
        check_name(collection)
        self.store, self.name = store if isinstance(store, Store) else Store(store), collection
        self._encoder = embedding.encoder if isinstance(embedding, TextkinEmbeddings) else None
        self._embedding, self._foreign = embedding, None if self._encoder else embedding
        if (
            collection in self.store
            and self.store.open(collection, self._encoder).info().encoder
            and self._foreign
        ):
            raise ConflictError(
                f"The collection {collection!r} has an encoder of its own. "
                "Leave out embedding, or use another name.",
                param="embedding",
            )

    @property
    def embeddings(self) -> Embeddings | None:
        return self._embedding

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings | None = None,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        made = cls(embedding, **kwargs)
        made.add_texts(texts, metadatas, ids=ids)
        return made

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        listed = list(texts)
        if any(given and len(given) != len(listed) for given in (ids, metadatas)):
            raise InputError(
                "ids and metadatas must be as long as the texts. Give one for each.", param="texts"
            )
        if not listed:
            return []
        names = [id_ or str(uuid.uuid4()) for id_ in ids or [""] * len(listed)]
        vectors = self._foreign.embed_documents(listed) if self._foreign else None
        if self.name not in self.store:
            with suppress(ConflictError):  # Another writer created it meanwhile.
                self.store.create(
                    self.name, *((None, len(vectors[0])) if vectors else (self._encoder or SEARCH_DEFAULT,))
                )
        self.store[self.name].upsert(
            map(Record, names, listed, metadatas or [{}] * len(listed), strict=True), vectors
        )
        return names

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return list(map(_document, self.store[self.name].get(ids))) if self.name in self.store else []

    def delete(self, ids: list[str] | None = None, filter: Where | None = None, **kwargs: Any) -> bool:
        with suppress(NotFoundError):
            self.store[self.name].delete(ids, filter)
        return True

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return list(map(_document, self._hits(query, k, **kwargs)))

    def similarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """The score is the cosine, whatever ranked the hit."""
        return [(_document(hit), hit.cosine or 0.0) for hit in self._hits(query, k, **kwargs)]

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[Document]:
        return list(map(_document, self._hits(embedding, k, **kwargs)))

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        hits = self._hits(query, max(k, fetch_k), **kwargs)
        return self._diverse(hits, self._model().embed_query(query), k, lambda_mult) if hits else []

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        hits = self._hits(embedding, max(k, fetch_k), **kwargs)
        return self._diverse(hits, embedding, k, lambda_mult) if hits else []

    def _diverse(self, hits: list[Hit], query: list[float], k: int, lambda_mult: float) -> list[Document]:
        passages = self._model().embed_documents([hit.text[slice(*hit.passage)] for hit in hits])
        return [
            _document(hits[place])
            for place in maximal_marginal_relevance(np.array(query), passages, lambda_mult, k)
        ]

    def _model(self) -> Embeddings:
        return self._foreign or TextkinEmbeddings(self.store[self.name].encoder or DEFAULT)

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda cosine: max(cosine, 0.0)

    def _hits(
        self, query: str | list[float], k: int, filter: Where | None = None, **options: Any
    ) -> list[Hit]:
        options.pop("score_threshold", None)  # LangChain applies it, and may also pass it on.
        if self.name not in self.store:
            return []
        vector = self._foreign.embed_query(query) if self._foreign and isinstance(query, str) else None
        return self.store[self.name].search(query, k, where=filter, vector=vector, **options)


def _document(record: Record | Hit) -> Document:
    return Document(record.text, id=record.id, metadata=record.metadata)
