"""Comparing the texts of a request, and finding their words."""

from dataclasses import dataclass
from itertools import chain
from typing import Annotated

from pydantic import Field

from textkin.embeddings.similarity import Similarity, similarity
from textkin.errors import InputError
from textkin.evaluation.comparison import compare
from textkin.evaluation.findings import Comparison, Example, PairFigures, Result
from textkin.evaluation.pairs import Roles
from textkin.evaluation.report import html_report
from textkin.server.api import Routes
from textkin.server.schemas import MAX_ITEMS, MAX_PAIRS, Request, Text, check_size, example
from textkin.server.service import service
from textkin.text.discovery import NewWord, new_words

route = Routes("texts")


class Pair(Request):
    model_config = example(text1="如何重置密码", text2="reset my password")

    text1: Text
    text2: Text
    encoder: str | None = None


class Compare(Request):
    model_config = example(pairs=[["退款", "refund", 1], ["退款", "parcel", 0]])

    text1: Text | None = None
    text2: Text | None = None
    pairs: Annotated[list[list[Text | float | bool | None]], Field(max_length=MAX_PAIRS)] | None = None
    """Instead of two texts: [text, text] or [text, text, label] each."""
    encoders: Annotated[list[str], Field(min_length=1, max_length=100)] | None = None
    fit: bool = True
    match_grade: float | None = None
    """The label from which a pair counts as a match."""
    report: bool = False
    """Whether to add the HTML report."""


class NewWords(Request):
    texts: list[str]
    k: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = 100
    min_count: int = 5
    max_length: int = 6
    min_cohesion: float = 1.5
    min_entropy: float = 1.0
    unknown_only: bool = False


@dataclass(frozen=True)
class SideBySide:
    results: list[PairFigures]
    report: str | None


@dataclass(frozen=True)
class Compared:
    pairs: int
    results: list[Result]
    roles: Roles
    criterion: str | None
    best: str | None
    recommended: str | None
    recommendation: str | None
    disagreements: list[Example]
    report: str | None

    @staticmethod
    def of(found: Comparison, report: str | None) -> Compared:
        return Compared(**found.to_json(), report=report)


@dataclass(frozen=True)
class Words:
    words: list[NewWord]


@route("POST", "/similarity")
def compare_two(body: Pair) -> Similarity:
    """Measure how alike two texts are."""
    return similarity(body.text1, body.text2, service().encoder(body.encoder or service().for_vectors))


@route("POST", "/compare", heavy=True)
def compare_encoders(body: Compare) -> SideBySide | Compared:
    """Score two texts, or pairs, under each encoder; with labels, find the best."""
    if [body.text1, body.text2].count(None) != (0 if body.pairs is None else 2):
        raise InputError("Give either text1 and text2, or pairs.", param="pairs")
    check_size(chain.from_iterable(body.pairs or ()), "pairs")
    pairs = [[body.text1, body.text2]] if body.pairs is None else body.pairs
    found = compare(pairs, service().encoders(body.encoders), fit=body.fit, match_grade=body.match_grade)
    report = html_report(found) if body.report else None
    return SideBySide(found.side_by_side(), report) if body.pairs is None else Compared.of(found, report)


@route("POST", "/new-words", heavy=True)
def find_new_words(body: NewWords) -> Words:
    """Find a Chinese corpus's own words."""
    return Words(new_words(**vars(body)))
