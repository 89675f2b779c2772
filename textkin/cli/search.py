"""`textkin search`."""

from typing import Annotated, Any, Literal

import orjson
from typer import Argument, Option

from textkin.cli import options
from textkin.cli.terminal import print_json, print_table, say
from textkin.errors import InputError


def search(
    name: options.Name,
    query: Annotated[str, Argument(help="The text to look for.")],
    k: Annotated[int, Option("-k", help="How many hits.")] = 10,
    rank_by: Annotated[Literal["cosine", "euclidean"] | None, Option(help="The ranking.")] = None,
    where: Annotated[
        str | None, Option(metavar="JSON", help='A filter on metadata, such as {"year": {"$gte": 2020}}.')
    ] = None,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Find a collection's records nearest to a text."""
    from textkin.indexer.store import Store

    with Store(store, create=False) as opened:
        hits = opened[name].search(query, k, rank_by, _json_filter(where))
        if as_json:
            print_json(hits)
        elif hits:
            rows = [(hit.cosine, hit.euclidean, hit.id, _excerpt(hit.text, *hit.passage)) for hit in hits]
            print_table(["cosine", "euclidean", "id", "text"], rows)
        else:
            say("Nothing matches.")
        if hits and not any(hit.known for hit in hits):
            say("The encoder knows nothing in this query, so every cosine is 0.")


def _json_filter(where: str | None) -> Any:
    try:
        return None if where is None else orjson.loads(where)
    except orjson.JSONDecodeError as error:
        raise InputError(f"""--where is not JSON ({error}). Write it like '{{"lang": "zh"}}'.""") from None


def _excerpt(text: str, start: int, end: int) -> str:
    end = min(end, start + 240)
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
