"""Routes for keywords and summaries. No field of theirs can name a file."""

from typing import Annotated, Any, Literal

from flask import Blueprint, Response
from pydantic import Field

from textkin.errors import InputError
from textkin.indexer.vocabulary import CollectionCorpus, by_field
from textkin.server.protocol import parse_body, reply
from textkin.server.schemas import MAX_ITEMS, MAX_K, Request
from textkin.server.service import service
from textkin.text.checks import check_texts
from textkin.text.keywords import Against, KeywordIdf, keywords, keywords_by_category, keywords_many, labelled
from textkin.text.summaries import Method, summarize
from textkin.text.weights import Tf

routes = Blueprint("keywords", __name__, url_prefix="/v1")

Texts = Annotated[list[str], Field(min_length=1, max_length=MAX_ITEMS)]


class Keywords(Request):
    text: str | None = None
    texts: Texts | None = None
    by: str | None = None
    """Instead of texts: the records of `collection`, in categories by this field."""
    categories: Texts | None = None
    corpus: Texts | None = None
    collection: str | None = None
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 5
    phrases: bool = True
    tf: Tf = "raw"
    idf: KeywordIdf = "smooth"
    stopwords: Literal["builtin", "none"] = "builtin"
    segmenter: Literal["jieba", "fmm", "bmm", "bimm"] = "jieba"


class Summarize(Request):
    text: str | None = None
    texts: Texts | None = None
    sentences: int = 3
    method: Method = "central"


@routes.post("/keywords")
def find_keywords() -> Response:
    body = parse_body(Keywords)
    if [body.text, body.texts, body.by].count(None) != 2 or (body.by is not None and body.collection is None):
        raise InputError("Give one of text, texts, and by with a collection.", param="text")
    if body.corpus and body.collection is not None:
        raise InputError("Give either corpus or collection.", param="corpus")
    if body.categories and not body.texts:
        raise InputError("categories go with texts. Give one for each text.", param="categories")
    texts, categories = check_texts(body.texts or ()), body.categories
    corpus: Against = body.corpus or (texts if len(texts) > 1 else None)
    if body.collection is not None:
        collection = service().store[body.collection]
        corpus = CollectionCorpus(collection)
        if body.by is not None:
            texts, categories = by_field(collection, body.by)
    settings: dict[str, Any] = body.model_dump(
        include={"k", "phrases", "tf", "idf", "stopwords", "segmenter"}
    )
    if body.text is not None:
        return reply({"keywords": labelled(keywords(body.text, corpus=corpus, **settings))})
    if categories is None:
        found = keywords_many(texts, corpus=corpus, **settings)
        return reply({"results": [{"keywords": labelled(each)} for each in found]})
    grouped = keywords_by_category(texts, categories, corpus=corpus, **settings)
    return reply(
        {"results": [{"category": name, "keywords": labelled(each)} for name, each in grouped.items()]}
    )


@routes.post("/summarize")
def find_summary() -> Response:
    body = parse_body(Summarize)
    if (body.text is None) == (body.texts is None):
        raise InputError("Give either text or texts.", param="text")
    if body.text is not None:
        return reply({"summary": summarize(body.text, body.sentences, method=body.method)})
    found = (summarize(text, body.sentences, method=body.method) for text in check_texts(body.texts or ()))
    return reply({"results": [{"summary": summary} for summary in found]})
