"""A Model Context Protocol server that searches and reads collections, from the [mcp] extra."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

from pydantic import Field

from textkin.errors import InputError, NotFoundError, TextkinError, require
from textkin.indexer.backend import missing
from textkin.indexer.collection import Collection, Info
from textkin.indexer.search.query import OPTIONS, RankBy
from textkin.indexer.store import Store

require("mcp", extra="mcp", purpose="The MCP server")

from mcp.server import MCPServer  # noqa: E402
from mcp.server.mcpserver.exceptions import ToolError  # noqa: E402
from mcp.types import ToolAnnotations  # noqa: E402

MAX_HITS = 50
MAX_QUERY_CHARACTERS = 10_000
MAX_READ_CHARACTERS = 50_000
MAX_EXCERPT_CHARACTERS = 4000

_INSTRUCTIONS = (
    "Searches the user's own documents and FAQs, in Chinese and English, by meaning and keywords. "
    "Call search, and cite each passage by its id with its page or line. For the text around one, call read."
)

Name = Annotated[str | None, Field(description="The collection's name. Leave it out if there is only one.")]


@dataclass(frozen=True)
class Collections:
    collections: list[Info]


@dataclass(frozen=True)
class Passage:
    id: str
    excerpt: str
    headings: list[str]
    page: int | None
    line: int | None
    start: int
    confidence: float | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Passages:
    hits: list[Passage]
    warnings: list[str]


@dataclass(frozen=True)
class Part:
    id: str
    text: str
    metadata: dict[str, Any]
    characters: int
    next_start: int | None


def mcp_server(store: Store, names: Sequence[str] = ()) -> MCPServer[None]:
    """It offers the named collections, or all, and has no tool that changes one."""
    for name in names:
        store.open(name)
    server = MCPServer[None](
        "textkin", instructions=_INSTRUCTIONS, version=version("textkin"), log_level="WARNING"
    )

    def tool[**Arguments, Result](work: Callable[Arguments, Result]) -> None:
        @wraps(work)
        def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            try:
                return work(*arguments, **options)
            except TextkinError as error:
                raise ToolError(str(error)) from None

        server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))(run)

    def opened(name: str | None) -> Collection:
        offered = list(dict.fromkeys(names or store))
        if name is None and len(offered) > 1:
            raise InputError(t"There are several collections. Name one of {', '.join(offered[:20])}.")
        if not offered or (name is not None and name not in offered):
            raise missing(name or "", offered)
        return store[name or offered[0]]

    @tool
    def list_collections() -> Collections:
        """List the collections that can be searched, with how many records each holds."""
        return Collections([info for info in store.collections() if not names or info.name in names])

    @tool
    def search(
        query: Annotated[
            str, Field(max_length=MAX_QUERY_CHARACTERS, description="A question, or words to find.")
        ],
        collection: Name = None,
        k: Annotated[int, Field(ge=1, le=MAX_HITS, description=OPTIONS["k"].doc)] = 5,
        per_record: Annotated[int, Field(ge=1, description=OPTIONS["per_record"].doc)] = 3,
        rank_by: Annotated[
            RankBy | None, Field(description="By default hybrid; bm25 is keywords alone.")
        ] = None,
        all_terms: Annotated[bool, Field(description=OPTIONS["all_terms"].doc)] = False,
        where: Annotated[
            dict[str, Any] | None, Field(description=f"{OPTIONS['where'].doc} It tests metadata.")
        ] = None,
    ) -> Passages:
        """Find the passages that best answer a query, best first.

        The nearest always come back, so judge each by its excerpt. `confidence` is cautious on documents.
        `start` is where the passage starts in its record, for `read`. An FAQ's answer is in `metadata`.
        """
        hits = opened(collection).search(query, k, rank_by, where, per_record=per_record, all_terms=all_terms)
        return Passages(
            [
                Passage(
                    hit.id,
                    hit.excerpt[:MAX_EXCERPT_CHARACTERS],
                    hit.headings,
                    hit.page,
                    hit.line,
                    hit.passage[0],
                    hit.confidence and round(hit.confidence, 2),
                    hit.metadata,
                )
                for hit in hits
            ],
            opened(collection).filter_warnings(where, has_hits=bool(hits)),
        )

    @tool
    def read(
        id: Annotated[str, Field(description="A hit's id.")],
        collection: Name = None,
        start: Annotated[int, Field(ge=0, description="The character to start at.")] = 0,
        length: Annotated[int, Field(ge=1, le=MAX_READ_CHARACTERS, description="How many to read.")] = 8000,
    ) -> Part:
        """Read part of a record's text. `characters` is its whole length; go on from `next_start`."""
        if not (records := opened(collection).get([id])):
            raise NotFoundError(t"There is no record {id!r}. Give an id that search returned.")
        text, end = records[0].text, start + length
        return Part(id, text[start:end], records[0].metadata, len(text), end if end < len(text) else None)

    return server
