"""Routes for keywords and summaries. No field of theirs can name a file."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from textkin.errors import InputError
from textkin.indexer.vocabulary import CollectionCorpus, by_field
from textkin.server.api import Routes
from textkin.server.schemas import MAX_ITEMS, MAX_K, Request
from textkin.server.service import service
from textkin.text.checks import check_texts
from textkin.text.keywords import (
    Against,
    KeywordIdf,
    Weighted,
    keywords,
    keywords_by_category,
    keywords_many,
    labelled,
)
from textkin.text.summaries import Method, summarize
from textkin.text.weights import Tf

route = Routes("texts")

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


@dataclass(frozen=True)
class Found:
    keywords: list[Weighted]


@dataclass(frozen=True)
class Category:
    category: str
    keywords: list[Weighted]


@dataclass(frozen=True)
class AllFound:
    results: list[Found] | list[Category]


@dataclass(frozen=True)
class Summary:
    summary: str


@dataclass(frozen=True)
class Summaries:
    results: list[Summary]


@route("POST", "/keywords", heavy=True)
def find_keywords(body: Keywords) -> Found | AllFound:
    """Find the keywords of a text, of each text, or of each category."""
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
        return Found(labelled(keywords(body.text, corpus=corpus, **settings)))
    if categories is None:
        return AllFound([Found(labelled(each)) for each in keywords_many(texts, corpus=corpus, **settings)])
    grouped = keywords_by_category(texts, categories, corpus=corpus, **settings)
    return AllFound([Category(name, labelled(each)) for name, each in grouped.items()])


@route("POST", "/summarize")
def find_summary(body: Summarize) -> Summary | Summaries:
    """Sum up a text, or each text, in its own sentences."""
    if (body.text is None) == (body.texts is None):
        raise InputError("Give either text or texts.", param="text")
    texts = [body.text or ""] if body.texts is None else check_texts(body.texts)
    found = [Summary(summarize(text, body.sentences, method=body.method)) for text in texts]
    return found[0] if body.texts is None else Summaries(found)
