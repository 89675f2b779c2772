"""Judging a collection's answers, and learning from the queries that got none."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from textkin.evaluation.answers import Answers
from textkin.evaluation.report import html_report
from textkin.evaluation.retrieval import RankingResult, evaluate
from textkin.indexer.records import Record
from textkin.indexer.search.query import RankBy
from textkin.indexer.unanswered import UnansweredGroup, dismiss
from textkin.server.api import Routes
from textkin.server.protocol import within_limit
from textkin.server.schemas import MAX_ITEMS, Request, Text, check_size
from textkin.server.service import service

route = Routes("answers", "/v1/collections")


class Judged(Request):
    query: Text
    id: str | None
    """The right record's; null if the query should get no answer."""
    grade: float = 1


class Evaluate(Request):
    queries: Annotated[list[Judged], Field(max_length=MAX_ITEMS)]
    rank_by: list[RankBy] | None = None
    k: Annotated[int, Field(ge=1, le=100)] = 10
    precision: float = 0.9
    report: bool = False
    """Whether to add the HTML report."""


class Queries(Request):
    queries: Annotated[list[Text], Field(max_length=MAX_ITEMS)]


class Variant(Request):
    id: str
    text: str


@dataclass(frozen=True)
class Evaluated:
    results: list[RankingResult]
    verdict: str
    answers: Answers
    unknown_ids: list[str]
    report: str | None


@dataclass(frozen=True)
class Unanswered:
    groups: list[UnansweredGroup]
    keep_unanswered: int
    """How many this server keeps; 0 if it keeps none."""


@dataclass(frozen=True)
class Dismissed:
    dismissed: list[str]


@route("POST", "/<name>/evaluate", heavy=True)
def evaluate_collection(name: str, body: Evaluate) -> Evaluated:
    """Judge a collection on your own queries, and get a threshold for a wanted precision."""
    check_size([each.query for each in body.queries], "queries")
    rows = [(each.query, each.id, each.grade) for each in body.queries]
    found = evaluate(rows, service().store[name], rank_by=body.rank_by, k=body.k, precision=body.precision)
    report = html_report(found, name) if body.report else None
    return Evaluated(found.results, found.verdict, found.answers, found.unknown_ids, report)


@route("GET", "/<name>/unanswered", access="write", heavy=True)
def list_unanswered(name: str) -> Unanswered:
    """List the kept queries that got no sure answer. They are other people's, so this needs a write key."""
    groups = service().store[name].unanswered()
    return Unanswered(
        within_limit(groups, "Run `textkin collections unanswered`."), service().store.keep_unanswered
    )


@route("DELETE", "/<name>/unanswered", access="write", heavy=True)
def clear_unanswered(name: str) -> Unanswered:
    """Delete the kept queries."""
    service().store[name].clear_unanswered()
    return Unanswered([], service().store.keep_unanswered)


@route("POST", "/<name>/unanswered/dismiss", access="write", heavy=True)
def dismiss_unanswered(name: str, body: Queries) -> Dismissed:
    """Take some queries off the list."""
    dismiss(service().store[name].backend, name, body.queries)
    return Dismissed(body.queries)


@route("POST", "/<name>/variants", access="write", heavy=True)
def add_variant(name: str, body: Variant) -> Record:
    """Give a record another wording."""
    return service().store[name].add_variant(body.id, body.text)
