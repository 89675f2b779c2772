"""`textkin search`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import orjson
from typer import Argument, Option

from textkin.cli import options
from textkin.cli.terminal import excerpt, harmless, print_json, print_table, say
from textkin.errors import InputError

if TYPE_CHECKING:
    from textkin.indexer.records import Hit
    from textkin.indexer.searching import Refinements


def search(
    name: options.Name,
    query: Annotated[str | None, Argument(help="The text to look for.")] = None,
    k: Annotated[int, Option("-k", help="How many hits.")] = 10,
    rank_by: Annotated[
        Literal["hybrid", "cosine", "euclidean", "bm25"] | None,
        Option(help="The ranking; hybrid by default."),
    ] = None,
    where: Annotated[
        str | None, Option(metavar="JSON", help='A filter, such as {"year": {"$gte": 2020}}.')
    ] = None,
    like: Annotated[
        str | None, Option(metavar="ID", help="Find a stored record's neighbours instead.")
    ] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="Run each query in a file instead.")] = None,
    min_cosine: Annotated[float | None, Option(help="Leave out hits that are less alike than this.")] = None,
    all_terms: Annotated[
        bool, Option("--all-terms", help="Only records with every word of the query.")
    ] = False,
    exact: Annotated[bool, Option("--exact", help="Scan every record.")] = False,
    rerank: Annotated[
        str | None, Option(metavar="MODEL", help="Score the best hits again with a cross-encoder.")
    ] = None,
    text_field: options.TextFields = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Find a collection's best records for a text."""
    from textkin.indexer.store import Store

    if sum(given is not None for given in (query, like, queries)) != 1:
        raise InputError("Give one of a query, --like ID and --queries FILE.")
    common = k, rank_by, _json_filter(where)
    refinements: Refinements = {
        "min_cosine": min_cosine,
        "all_terms": all_terms,
        "exact": exact,
        "rerank": rerank,
    }
    with Store(store, create=False) as opened:
        collection = opened[name]
        if like is not None:
            _show(collection.neighbours(like, *common, **refinements), as_json)
        elif query is not None:
            _show(collection.search(query, *common, **refinements), as_json)
        for texts in _batches(queries, text_field, encoding, format, sheet) if queries else ():
            for text, hits in zip(texts, collection.search_many(texts, *common, **refinements), strict=True):
                if as_json:
                    print_json({"query": text, "hits": hits})
                else:
                    print(f"\n{harmless(text)}")
                    _show(hits, as_json=False)


def _batches(
    path: Path, columns: list[str] | None, encoding: str | None, format: str | None, sheet: str | None
) -> Iterator[list[str]]:
    from textkin.files.records import Fields, read_records
    from textkin.files.source import open_sources

    with open_sources([path], encoding, format, sheet) as [source]:
        texts = (record.text for record in read_records(source, Fields(columns or ())) if record.text)
        while batch := list(islice(texts, 1024)):
            yield batch


def _show(hits: "list[Hit]", as_json: bool) -> None:
    if as_json:
        print_json(hits)
    elif hits:
        figures = [
            name for name in ("score", "bm25", "cosine", "euclidean") if getattr(hits[0], name) is not None
        ]
        rows = [
            [*(getattr(hit, name) for name in figures), hit.id, excerpt(hit.text, *hit.passage)]
            for hit in hits
        ]
        print_table([*figures, "id", "text"], rows)
    else:
        say("Nothing matches.")
    if hits and not any(hit.known for hit in hits):
        say("The encoder knows nothing in this query, so every cosine is 0.")


def _json_filter(where: str | None) -> Any:
    try:
        return None if where is None else orjson.loads(where)
    except orjson.JSONDecodeError as error:
        raise InputError(f"""--where is not JSON ({error}). Write it like '{{"lang": "zh"}}'.""") from None
