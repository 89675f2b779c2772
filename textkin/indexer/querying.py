"""Checking a query, encoding it, and fitting it to a collection."""

from collections.abc import Sequence
from typing import Any, get_args

from numpy.typing import ArrayLike

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.tfidf import TfidfEncoder
from textkin.errors import InputError, Option
from textkin.indexer.backend import Meta
from textkin.indexer.records import check_vectors
from textkin.indexer.search.bm25 import QueryTerms
from textkin.indexer.search.confidence import model_name
from textkin.indexer.search.filters import parse_filter
from textkin.indexer.search.query import OPTIONS, Query, RankBy
from textkin.messages import Message, Text
from textkin.text.checks import check_choice, check_count, check_number, text_fault


def check_options(**options: Any) -> dict[str, Any]:
    """The options with the filter parsed, for any number of queries."""
    if unknown := options.keys() - OPTIONS:
        raise InputError(t"A search has no option {unknown.pop()!r}. Use {', '.join(OPTIONS)}.")
    if options["rank_by"] is not None:
        check_choice(options["rank_by"], "rank_by", get_args(RankBy))
    if options.get("min_cosine") is not None:
        check_number(options["min_cosine"], "min_cosine", -1, 1)
    if options.get("min_confidence") is not None:
        check_number(options["min_confidence"], "min_confidence", 0, 1)
    if not isinstance(options.get("rerank") or "", str):
        raise InputError("rerank takes a cross-encoder. Give its name or folder as a string.", param="rerank")
    if "per_record" in options:
        options["per_record"] = check_count(options["per_record"], "per_record")
    return options | {"k": check_count(options["k"], "k"), "filter": parse_filter(options["where"])}


def check_query(
    given: str | ArrayLike,
    options: dict[str, Any],
    vector: ArrayLike | None = None,
    name: Message = t"The query",
) -> Query:
    if isinstance(given, str):
        if fault := text_fault(given):
            raise InputError(
                t"{Text(name)} {fault if given.strip() else t'is blank. Give it some text.'}", param="query"
            )
        return Query(**options, text=given, vector=vector)
    if given is None:
        raise InputError(t"{Text(name)} is None. Give a text or a vector.", param="query")
    if vector is not None:
        raise InputError(
            "`vector` goes with a text query. Give one of the two as text, or leave it out.", param="vector"
        )
    return Query(**options, vector=given)


def encode(queries: Sequence[Query], meta: Meta, encoder: Encoder | None) -> list[Query]:
    """Copies in which each text that came without a vector has one. The texts are encoded together."""
    copies = [Query(**vars(query)) for query in queries]
    texts = [query for query in copies if query.vector is None]
    if isinstance(encoder, TfidfEncoder):
        for query in texts:
            query.tfidf = encoder
    elif encoder and texts and meta.fitted:  # Until its encoder is fitted, a collection has no records.
        vectors = encoder.embed([query.text or "" for query in texts], "query").comparable()
        for query, vector in zip(texts, vectors, strict=True):
            query.vector = vector
    return copies


def resolve(query: Query, meta: Meta) -> Query:
    """Fills in the default ranking and the terms, and refuses what this collection cannot answer."""
    text, has_vector = query.text, bool(meta.spec) or query.vector is not None
    rank_by = query.rank_by = query.rank_by or ("cosine" if not text else "hybrid" if has_vector else "bm25")
    needs_terms = query.all_terms or rank_by in ("hybrid", "bm25")
    if not text and (needs_terms or query.rerank):
        raise InputError(
            t"hybrid, bm25, {Option('all_terms')} and {Option('rerank')} need words. "
            t"Give a text query, or rank by cosine or euclidean.",
            param="rank_by",
        )
    if not has_vector and (rank_by != "bm25" or query.min_cosine is not None):
        raise InputError(
            "This collection holds your own vectors, so a text has no cosine. "
            "Give `vector` too, or rank by bm25.",
            param="rank_by",
        )
    if query.vector is not None:
        if not meta.dim:
            raise InputError("A tfidf collection is searched by text. Give the query as text.", param="query")
        query.vector = check_vectors(query.vector, (meta.dim,), "vector" if text else "query")
    query.terms = QueryTerms(text, hybrid=rank_by == "hybrid") if text and needs_terms else None
    if text and not query.is_record:
        query.calibration = model_name(meta.spec, vector=has_vector, terms=needs_terms)
    elif query.min_confidence is not None:
        raise InputError(
            t"Only a text query's hits have a confidence. Use {Option('min_cosine')}.", param="min_confidence"
        )
    return query
