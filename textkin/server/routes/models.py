"""Other services' interfaces: OpenAI's for embeddings, and Cohere's and Jina's for reranking."""

import base64
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, field_validator

from textkin.embeddings import bert, granite, sbert
from textkin.embeddings.encoder import Role
from textkin.embeddings.reranker import relevance
from textkin.embeddings.spec import Spec
from textkin.embeddings.truncation import with_dimensions
from textkin.errors import InputError, NotFoundError
from textkin.runtime.network import NumberList
from textkin.server.api import Routes
from textkin.server.monitoring import request_id
from textkin.server.schemas import MAX_TEXTS, Request, Text, check_size, example
from textkin.server.service import service
from textkin.text.checks import check_texts

route = Routes("models", "")

_OPENAI_MODELS = ("text-embedding-3-small", "text-embedding-3-large", "text-embedding-ada-002")
_DEFAULT_MODELS = {"sbert": sbert.DEFAULT_MODEL, "bert": bert.DEFAULT_MODEL}
_DEFAULT_MODELS |= {name: each.model for name, each in granite.CHECKPOINTS.items()}


class Embed(Request):
    model_config = example(input=["如何重置密码", "reset my password"])

    input: Text | Annotated[list[Text], Field(min_length=1, max_length=MAX_TEXTS)]
    model: str | None = None
    """One of /v1/models, or its name on the hub. OpenAI's names stand for the server's default."""
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None
    """Fewer than the model's own, if it allows that."""
    user: str | None = None
    """Accepted and not used."""
    input_type: Role = "document"
    """Which of the model's prompts to use."""
    normalize: bool = True
    """Whether each vector has length 1, as OpenAI's do."""

    @field_validator("input", mode="before")
    @classmethod
    def _texts(cls, given: Any) -> Any:
        if isinstance(given, list) and given and isinstance(given[0], int | list):
            raise InputError(
                "send text, not another model's token ids. In LangChain, set check_embedding_ctx_length=False"
            )
        if isinstance(given, list) and not 1 <= len(given) <= MAX_TEXTS:
            raise InputError(t"send from 1 to {MAX_TEXTS:,} texts in a request")
        return given


class Rerank(Request):
    # Each vendor's clients send options of their own, mostly on where to cut long texts. None is cut here.
    model_config = ConfigDict(extra="ignore")

    query: Text
    documents: Annotated[list[Text | dict[str, Any]], Field(max_length=MAX_TEXTS)]
    model: str | None = None
    """An enabled encoder's name chooses that encoder; anything else, the server's choice."""
    rank_fields: Annotated[list[str], Field(min_length=1, max_length=100)] | None = None
    """Which fields to read of the documents that are objects; `text` unless given."""
    top_n: Annotated[int, Field(ge=1)] | None = None
    return_documents: bool | None = None
    """True unless given."""


@dataclass(frozen=True)
class Vector:
    index: int
    embedding: NumberList | str
    object: Literal["embedding"] = "embedding"


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    total_tokens: int


@dataclass(frozen=True)
class Vectors:
    data: list[Vector]
    model: str
    usage: Usage
    object: Literal["list"] = "list"


@dataclass(frozen=True)
class Model:
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "textkin"


@dataclass(frozen=True)
class Models:
    data: list[Model]
    object: Literal["list"] = "list"


@dataclass(frozen=True)
class Ranked:
    index: int
    relevance_score: float
    document: dict[str, Any] | None


@dataclass(frozen=True)
class Reranked:
    id: str
    model: str
    results: list[Ranked]


@route("POST", "/v1/embeddings")
def embed(body: Embed) -> Vectors:
    """Encode texts, as OpenAI's API does."""
    texts = [body.input] if isinstance(body.input, str) else body.input
    check_size(texts, "input")
    name = body.model or service().for_vectors
    name = name if name in service().enabled else describe_model(name).id
    encoder = service().encoder(name)
    if encoder.sparse:
        raise InputError(
            t"{name} gives sparse vectors, which this interface cannot carry. Use another.", param="model"
        )
    encoder = with_dimensions(encoder, body.dimensions)
    embedding = encoder.embed(check_texts(texts, "input"), body.input_type)
    vectors = np.asarray(embedding.vectors, "<f4")
    if body.normalize:
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    rows = (
        [base64.b64encode(row).decode() for row in vectors] if body.encoding_format == "base64" else vectors
    )
    tokens = 0 if embedding.tokens is None else int(embedding.tokens.sum())
    return Vectors([Vector(*each) for each in enumerate(rows)], name, Usage(tokens, tokens))


@route("GET", "/v1/models")
def list_models() -> Models:
    """List the dense encoders, which /v1/embeddings takes."""
    return Models(
        [Model(spec) for spec in service().enabled if Spec.parse(spec).name not in ("tfidf", "blend")]
    )


@route("GET", "/v1/models/<path:model>")
def describe_model(model: str) -> Model:
    """Describe one of those."""
    names = [each.id for each in list_models().data]
    if names and model in _OPENAI_MODELS:
        return Model(names[0])
    if found := next((name for name in names if model.lower() in _aliases(name)), None):
        return Model(model if model in names else found)
    remedy = t"Use one of {', '.join(names)}" if names else t"Ask the operator to enable a dense encoder"
    raise NotFoundError(t"There is no such model here. {remedy}.", param="model")


def _aliases(spec: str) -> tuple[str, ...]:
    """In lower case: the spec, and its model's name with and without the publisher's."""
    parsed = Spec.parse(spec)
    model = (parsed.model or _DEFAULT_MODELS.get(parsed.name, spec)).lower()
    return spec.lower(), model, model.rpartition("/")[2]


@route("POST", "/v1/rerank")
def rerank(body: Rerank) -> Reranked:
    """Order documents by their relevance to a query, as Cohere's and Jina's APIs do."""
    here = service()
    texts = [_ranked_text(each, body.rank_fields or ["text"], at) for at, each in enumerate(body.documents)]
    documents = [
        {"text": text} | (each if isinstance(each, dict) else {})
        for text, each in zip(texts, body.documents, strict=True)
    ]
    check_size(texts, "documents")
    named = body.model if body.model in here.enabled else None
    reranker = None if named else here.reranker
    scores = relevance(body.query, texts, here.encoder(named), reranker)
    results = [
        Ranked(place, float(scores[place]), None if body.return_documents is False else documents[place])
        for place in np.argsort(-scores, kind="stable")[: min(body.top_n or MAX_TEXTS, MAX_TEXTS)].tolist()
    ]
    return Reranked(request_id(), reranker or named or here.enabled[0], results)


def _ranked_text(document: str | dict[str, Any], fields: list[str], place: int) -> str:
    if isinstance(document, str):
        return document
    values = [document[field] for field in dict.fromkeys(fields) if document.get(field) is not None]
    if not values or not all(isinstance(value, str | int | float) for value in values):
        raise InputError(
            t"Document {place} needs a string or a number in {', '.join(fields)}. "
            t"Name the fields to read in rank_fields.",
            param="documents",
        )
    return "\n".join(map(str, values))


@route("POST", "/v2/rerank")
def rerank_v2(body: Rerank) -> Reranked:
    """The same, where Cohere's newer clients look for it."""
    return rerank(body)
