"""LangChain's `Embeddings` and `VectorStore`, from the [langchain] extra."""

import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import accumulate
from typing import Any, Self

import numpy as np
import orjson

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import DEFAULT, SEARCH_DEFAULT, load_encoder
from textkin.errors import ConflictError, InputError, NotFoundError, require
from textkin.indexer.ingest.read import file_and_sheet
from textkin.indexer.records import Hit, Record
from textkin.indexer.search.entries import units
from textkin.indexer.search.filters import Where
from textkin.indexer.store import Store, check_name

require("langchain_core", extra="langchain", purpose="textkin.langchain")

from langchain_core.documents import Document  # noqa: E402
from langchain_core.embeddings import Embeddings  # noqa: E402
from langchain_core.vectorstores import VectorStore  # noqa: E402


class TextkinEmbeddings(Embeddings):
    """A dense encoder as LangChain's `Embeddings`."""

    def __init__(self, encoder: str | Encoder = DEFAULT) -> None:
        self.encoder = load_encoder(encoder)
        if self.encoder.sparse:
            raise InputError(
                t"{self.encoder.spec.name} is sparse, and LangChain takes dense vectors. "
                t"Use another encoder.",
                param="encoder",
            )

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [row.tolist() for row in self.encoder.encode(texts)]

    def embed_query(self, text: str) -> list[float]:
        return list(self.encoder.encode([text], "query")[0].tolist())


class TextkinVectorStore(VectorStore):
    """A collection, created on the first write. Searches take `Collection.search`'s options, and `filter`.

    Without `embedding`, or with `TextkinEmbeddings`, the collection encodes, and searches return passages
    of long texts. With any other, it holds that one's vectors.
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
                t"The collection {collection!r} has an encoder of its own. "
                t"Leave out embedding, or use another name.",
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
        names = [id_ or str(uuid.uuid4()) for id_ in ids or [""] * len(listed)]
        records, blank = [], []
        for id_, text, metadata in zip(names, listed, metadatas or [{}] * len(listed), strict=True):
            if isinstance(text, str) and not text.strip():  # Loaders give such Documents for empty pages.
                blank.append(id_)
            else:
                records.append(Record(id_, text, _plain(metadata)))
        if records:
            self._upsert(records)
        if blank:
            self.delete(blank)
        return names

    def _upsert(self, records: list[Record]) -> None:
        vectors = self._foreign.embed_documents([each.text for each in records]) if self._foreign else None
        if self.name not in self.store:
            with suppress(ConflictError):  # Another writer created it meanwhile.
                self.store.create(
                    self.name, *((None, len(vectors[0])) if vectors else (self._encoder or SEARCH_DEFAULT,))
                )
        self.store[self.name].upsert(records, vectors)

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        records = self.store[self.name].get(ids) if self.name in self.store else []
        return [Document(record.text, id=record.id, metadata=record.metadata) for record in records]

    def delete(self, ids: list[str] | None = None, filter: Where | None = None, **kwargs: Any) -> bool:
        with suppress(NotFoundError):
            self.store[self.name].delete(ids, _plain(filter))
        return True

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return self._documents(self._hits(query, k, **kwargs))

    def similarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """The score is the cosine. A hit that keywords put above nearer ones takes the highest of theirs."""
        hits = self._hits(query, k, **kwargs)
        return list(zip(self._documents(hits), _scores(hits), strict=True))

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[Document]:
        return self._documents(self._hits(embedding, k, **kwargs))

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        return self._diverse(self._hits(query, max(k, fetch_k), **kwargs), k, lambda_mult)

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        return self._diverse(self._hits(embedding, max(k, fetch_k), **kwargs), k, lambda_mult)

    def _diverse(self, hits: list[Hit], k: int, lambda_mult: float) -> list[Document]:
        """Not LangChain's own function, which knows only cosines, and so would drop what keywords found."""
        if not hits:
            return []
        vectors = units(np.array(self._model().embed_documents([hit.excerpt for hit in hits]), np.float32))
        gains, likeness, chosen = lambda_mult * np.array(_scores(hits)), vectors @ vectors.T, [0]
        while len(chosen) < min(k, len(hits)):
            worth = gains - (1 - lambda_mult) * likeness[chosen].max(axis=0)
            worth[chosen] = -np.inf
            chosen.append(int(worth.argmax()))
        return self._documents([hits[place] for place in chosen[:k]])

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
        options.setdefault("per_record", k)
        return self.store[self.name].search(query, k, where=_plain(filter), vector=vector, **options)

    def _documents(self, hits: list[Hit]) -> list[Document]:
        """Passages, with where they came from. A short text that a program added comes back as it was."""
        if not hits:
            return []
        with self.store[self.name].reading() as transaction:
            files = {
                each.id: file_and_sheet(each.origin)[0]
                for each in transaction.sources([hit.id for hit in hits])
            }
        documents = []
        for hit in hits:
            cited: dict[str, Any] = {}
            if hit.id in files or hit.excerpt != hit.text:
                cited = {"source": files.get(hit.id) or hit.id, "start_index": hit.passage[0]}
                where = {"page": hit.page, "line": hit.line, "headings": hit.headings}
                cited |= {name: value for name, value in where.items() if value}
            documents.append(Document(hit.excerpt, id=hit.id, metadata=cited | hit.metadata))
        return documents


def _plain(fields: Any) -> Any:
    """Metadata or a filter as a loader gives it, with dates and paths made strings and NaN made None."""

    def spelt(value: object) -> str:
        if isinstance(value, date):  # orjson takes no subclass, such as pandas's.
            return value.isoformat()
        if isinstance(value, os.PathLike | Decimal):
            return str(value)
        raise TypeError

    try:
        return orjson.loads(orjson.dumps(fields, spelt, orjson.OPT_SERIALIZE_NUMPY))
    except TypeError:
        return fields  # The collection then says what is wrong with it.


def _scores(hits: list[Hit]) -> list[float]:
    """Each hit's cosine or, if keywords put it above nearer ones, the highest of theirs."""
    return [*accumulate((hit.cosine or 0.0 for hit in reversed(hits)), max)][::-1]
