"""How often the first hit is right, wrong or withheld at each confidence, and which threshold to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from textkin.evaluation.judgements import JudgedQuery
from textkin.evaluation.tables import ReportTable, shortened
from textkin.indexer.records import Hit
from textkin.indexer.search.confidence import SURE
from textkin.messages import Text, sentences

_FEWEST_ANSWERS = 10
"""With fewer, a precision says too little to advise by."""
_KINDS: dict[str, Text] = {
    kind: kind for kind in (Text("wrong record"), Text("should get no answer"), Text("right but unsure"))
}


@dataclass(frozen=True)
class Outcome:
    """A query and its first hit."""

    query: str
    right_ids: list[str]
    """Empty if it should get no answer."""
    right_rank: int | None
    """From 1; None if no right record is among the hits."""
    found_id: str | None
    found_text: str | None
    confidence: float

    @staticmethod
    def of(query: JudgedQuery, hits: Sequence[Hit]) -> Outcome:
        right = [id_ for id_, grade in query.grades.items() if grade > 0]
        rank = next((rank for rank, hit in enumerate(hits, 1) if query.grades.get(hit.id, 0) > 0), None)
        if not hits:
            return Outcome(query.text, right, None, None, None, 0.0)
        text = shortened(hits[0].text[slice(*hits[0].passage)])
        return Outcome(query.text, right, rank, hits[0].id, text, hits[0].confidence or 0.0)


@dataclass(frozen=True)
class Miss(Outcome):
    kind: Literal["wrong record", "should get no answer", "right but unsure"]


@dataclass(frozen=True)
class Tally:
    """What comes of answering with the first hit, if it is at least this sure."""

    min_confidence: float
    right: int
    wrong: int
    unanswered: int
    """Queries that have an answer and get none."""
    rightly_unanswered: int
    precision: float | None
    """The share of the answers given that are right."""


@dataclass(frozen=True)
class Answers:
    ranking: str
    thresholds: list[Tally]
    advised: Tally | None
    """The threshold that gives the most right answers at the wanted precision."""
    advice: str
    misses: list[Miss]
    """At the advised threshold, or else at 0.5. The surest come first."""

    def threshold_table(self) -> ReportTable:
        rows = [
            (
                f"{each.min_confidence:.2f}",
                *(f"{n:,}" for n in (each.right, each.wrong, each.unanswered, each.rightly_unanswered)),
                "" if each.precision is None else f"{each.precision:.0%}",
            )
            for each in self.thresholds
        ]
        headings = ["min_confidence", "right", "wrong", "unanswered", "rightly unanswered", "precision"]
        return ReportTable(
            "Answers", Text(t"The first hit of {self.ranking}, if it is sure enough."), headings, rows
        )

    def miss_table(self) -> ReportTable:
        rows: list[Sequence[str | float]] = [
            (
                _KINDS[each.kind],
                each.query,
                ", ".join(each.right_ids),
                str(each.right_rank or ""),
                each.found_id or "",
                each.found_text or "",
                each.confidence,
            )
            for each in self.misses
        ]
        headings = ["kind", "query", "right_id", "right_rank", "found_id", "found_text", "confidence"]
        note = t"A query that is added to its right record as a variant will find it."
        return ReportTable("Misses, and what came first instead", note, headings, rows)


def judge_answers(ranking: str, outcomes: Sequence[Outcome], precision: float) -> Answers:
    confidence = np.array([-1 if each.found_id is None else each.confidence for each in outcomes])
    is_right = np.array([each.right_rank == 1 for each in outcomes])
    has_answer = np.array([bool(each.right_ids) for each in outcomes])

    def tally(threshold: float) -> Tally:
        given = confidence >= threshold
        kinds = given & is_right, given & ~is_right, ~given & has_answer, ~given & ~has_answer
        right, wrong, unanswered, declined = (int(kind.sum()) for kind in kinds)
        return Tally(
            threshold, right, wrong, unanswered, declined, right / (right + wrong) if given.any() else None
        )

    tallies = [tally(percent / 100) for percent in range(100)]
    fewest = min(_FEWEST_ANSWERS, int(has_answer.sum()))
    enough = [
        each for each in tallies if (each.precision or 0) >= precision and each.right + each.wrong >= fewest
    ]
    advised = None
    if enough:
        # Of thresholds that do equally well, the middle one leaves most room on both sides.
        best = max((each.right, -each.wrong) for each in enough)
        equals = [each for each in enough if (each.right, -each.wrong) == best]
        advised = equals[len(equals) // 2]
    shown = [each for place, each in enumerate(tallies) if place % 10 == 0 or each is advised]
    misses = _misses(outcomes, advised.min_confidence if advised else SURE)
    return Answers(ranking, shown, advised, _advice(advised, precision, bool(has_answer.all())), misses)


def _misses(outcomes: Sequence[Outcome], threshold: float) -> list[Miss]:
    misses = []
    for each in outcomes:
        is_given = each.found_id is not None and each.confidence >= threshold
        if not each.right_ids:
            misses += [Miss(**vars(each), kind="should get no answer")] * is_given
        elif each.right_rank != 1:
            misses.append(Miss(**vars(each), kind="wrong record"))
        elif not is_given:
            misses.append(Miss(**vars(each), kind="right but unsure"))
    return sorted(misses, key=lambda miss: -miss.confidence)


def _advice(advised: Tally | None, precision: float, all_have_answers: bool) -> str:
    if not advised:
        return Text(
            t"No threshold gives {precision:.0%} precision on enough queries. Add the misses as variants."
        )
    caveat = t"Every query here has an answer; add some that should get none, with an empty id."
    advice = Text(
        t"For {precision:.0%} precision, set min_confidence to {advised.min_confidence}: "
        t"{advised.right:,} right, {advised.wrong:,} wrong, and {advised.unanswered:,} unanswered."
    )
    return sentences([advice, caveat]) if all_have_answers else advice
