"""`textkin search`."""

from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
from typer import Argument, Option

from textkin.cli import options
from textkin.cli.inputs import Reading
from textkin.cli.terminal import (
    EXCERPT_CHARACTERS,
    excerpt,
    harmless,
    print_json,
    print_table,
    print_text,
    say,
)
from textkin.errors import InputError
from textkin.indexer.search.query import OPTIONS, Query
from textkin.messages import Text, translate

if TYPE_CHECKING:
    from textkin.indexer.collection import Collection
    from textkin.indexer.records import Hit

_SHOWN_FIELDS = 4
_LEAD_IN = 30


def search(
    name: options.Name,
    query: Annotated[str | None, Argument(metavar="QUERY", help="The text to look for.")] = None,
    *,
    asked: Query,
    like: Annotated[
        str | None, Option(metavar="ID", help="Find a stored record's neighbours instead.")
    ] = None,
    queries: Annotated[
        Path | None,
        Option(metavar="FILE", help="Run each query in a file instead; the file options below are for it."),
    ] = None,
    reading: Reading,
    as_json: options.AsJson = False,
    keep_unanswered: options.KeepUnanswered = 0,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Find a collection's best passages for a text."""
    from textkin.indexer.store import Store

    if (query, like, queries) == (None, None, None):
        raise InputError(
            t"Give a collection's name and then a query, --like ID or --queries FILE, as in "
            t"`textkin search NAME QUERY`. {name!r} was taken as the name."
        )
    if sum(given is not None for given in (query, like, queries)) > 1:
        raise InputError("Give only one of a query, --like ID and --queries FILE.")
    ranking: dict[str, Any] = {name: getattr(asked, name) for name in OPTIONS}
    ranking["where"] = _json_filter(ranking["where"])
    ranking["omit_text"] &= as_json  # The table shows no whole text anyway.
    with Store(store, create=False, keep_unanswered=keep_unanswered) as opened:
        collection = opened[name]
        if queries:
            read = filter(None, reading.texts([queries]))
            for texts in batched(read, 1024, strict=False):
                found = collection.search_many(texts, **ranking)
                for text, hits in zip(texts, found, strict=True):
                    if as_json:
                        print_json({"query": text, "hits": hits})
                    else:
                        print(f"\n{harmless(text)}")
                        _show(hits, as_json=False)
            return
        if like is None:
            hits = collection.search(query or "", **ranking)
        else:
            hits = collection.neighbours(like, **ranking)
        if hits or as_json or asked.min_confidence is None:
            _show(hits, as_json)
        if asked.min_cosine is not None and not hits:
            say(t"Hits with a cosine under {asked.min_cosine} are left out. Try a lower --min-cosine.")
        if asked.min_confidence is not None and not hits:
            say(t"No close match: none has a confidence of {asked.min_confidence} or more.")
        elif asked.where and not hits:
            _say_fields(collection)


def _say_fields(collection: Collection) -> None:
    """A filter on a misspelt field, or with a string for a number, is valid, and matches nothing."""
    found = [pair for record in collection.page() for pair in record.metadata.items()]
    fields = dict(found) | {name: value for name, value in reversed(found) if value}
    say('Check the names and kinds of values in --where: "1" is not 1. The first records have these fields:')
    for name, value in islice(fields.items(), 20):
        say(t"  {excerpt(f'{name}: {orjson.dumps(value).decode()}')}")


def _show(hits: list[Hit], as_json: bool) -> None:
    if as_json:
        print_json(hits)
    elif hits:
        from textkin.indexer.search.confidence import SURE

        if hits[0].confidence is not None and all((hit.confidence or 0) < SURE for hit in hits):
            print_text("No close match. The nearest are:")
        names = (Text("confidence"), Text("score"), "bm25", Text("cosine"), Text("euclidean"))
        figures = [name for name in names if getattr(hits[0], name) is not None]
        rows = [[*(getattr(hit, name) for name in figures), _place(hit), _described(hit)] for hit in hits]
        print_table([*figures, "id", "text"], rows)
    else:
        say("Nothing matches.")
    if hits and not any(hit.known for hit in hits):
        say("The encoder knows nothing in this query, so every cosine is 0.")


def _place(hit: Hit) -> str:
    return Text(t"{hit.id}, page {hit.page}") if hit.page else f"{hit.id}:{hit.line}" if hit.line else hit.id


def _shown_part(hit: Hit) -> tuple[int, int]:
    """The passage, from shortly before the stretch with the most matched words if that is far into it."""
    (start, end), spans = hit.passage, hit.matches[:100]

    def matched(first: int) -> int:
        return sum(
            map(len, {hit.text[a:b] for a, b in spans if first <= a and b <= first + EXCERPT_CHARACTERS})
        )

    return max([start, *(max(start, first - _LEAD_IN) for first, _ in spans)], key=matched), end


def _described(hit: Hit) -> str:
    fields = [excerpt(f"{name}: {value}") for name, value in hit.metadata.items() if value not in ("", None)]
    shown = [*fields[:_SHOWN_FIELDS], *["…"] * (len(fields) > _SHOWN_FIELDS)]
    variant = [excerpt(translate(t"also asked as: {hit.variant}"))] if hit.variant else []
    under = [excerpt(translate(t"under: {' > '.join(hit.headings)}"))] if hit.headings else []
    # A table's rows, run together, would seem to say something else.
    text = hit.text.replace("\n", "¶") if " | " in hit.excerpt else hit.text
    return "\n  ".join([excerpt(text, *_shown_part(hit)).replace("¶", " ¶ "), *under, *variant, *shown])


def _json_filter(where: str | None) -> Any:
    try:
        return None if where is None else orjson.loads(where)
    except orjson.JSONDecodeError as error:
        raise InputError(t"""--where is not JSON ({error}). Write it like '{{"lang": "zh"}}'.""") from None
