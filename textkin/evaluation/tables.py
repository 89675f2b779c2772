"""A comparison as tables, for the terminal, the report and CSV."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from textkin.evaluation.advice import TITLES, best_first
from textkin.evaluation.findings import Comparison, Example, Result
from textkin.messages import Headings, Message, Text, sentences

_LISTED_PAIRS = 20
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class ReportTable:
    title: Message
    note: Message
    headings: Headings
    rows: Sequence[Sequence[str | float]]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    results, size = best_first(comparison.results), len(comparison.pairs)
    if size == 1:
        rows = [
            (
                each.encoder if each.known else Text(t"{each.encoder} (knows nothing in a text)"),
                each.cosine,
                each.euclidean,
                each.angle,
            )
            for each in comparison.side_by_side()
        ]
        yield ReportTable(
            "Similarity", "The angle is in radians.", ["encoder", "cosine", "euclidean", "angle"], rows
        )
        return
    if comparison.criterion:
        yield from _agreement(results, comparison.criterion)
    else:
        pairs = comparison.pairs
        listed = [
            Example(
                place,
                pairs.first[place],
                pairs.second[place],
                None,
                [each.cosines[place] for each in results],
            )
            for place in range(min(size, _LISTED_PAIRS))
        ]
        note = t"The first {_LISTED_PAIRS} of {size:,} pairs; CSV and JSON have all."
        yield _examples("Cosines", note if size > _LISTED_PAIRS else "", comparison, listed)
    yield ReportTable(
        "Cost",
        "Timed on these texts, from cold. A pair with a text that the encoder does not know has cosine 0.",
        ["encoder", "texts a second", "bytes a vector", "unknown pairs"],
        [
            (
                each.encoder,
                f"{each.texts_per_second:,.0f}",
                f"{each.bytes_per_vector:,}",
                f"{len(each.unknown):,}",
            )
            for each in results
        ],
    )
    if results[0].misses:
        note = t"Pairs that it ranks far below their label, then far above. Some may be mislabelled."
        yield _examples(t"Worst misses of {results[0].encoder}", note, comparison, results[0].misses)
    elif comparison.disagreements:
        note = t"Pairs that one encoder ranks among the most alike and another among the least."
        yield _examples("Where the encoders disagree most", note, comparison, comparison.disagreements)


def every_pair(comparison: Comparison) -> tuple[list[str], Iterable[Sequence[object]]]:
    """A header, and a row for each pair."""
    pairs = comparison.pairs
    columns: dict[str, Sequence[object]] = {"text1": pairs.first, "text2": pairs.second}
    if pairs.labels is not None:
        columns["label"] = pairs.labels.tolist()
    for result in comparison.results:
        for name, values in (
            ("cosine", result.cosines),
            ("euclidean", result.euclideans),
            ("angle", result.angles),
        ):
            columns[f"{result.encoder} {name}"] = values.tolist()
    return list(columns), zip(*columns.values(), strict=True)


def shortened(text: str, most: int = _SHOWN_CHARACTERS) -> str:
    return " ".join(text[:most].split()) + "…" * (len(text) > most)


def _agreement(results: list[Result], criterion: str) -> Iterator[ReportTable]:
    measures = ["auc"] * (criterion == "auc") + ["spearman", "pearson"]
    headings = ["encoder", *(TITLES[measure] for measure in measures)]

    def figures(result: Result, prefix: str) -> list[str]:
        names = [prefix + measure for measure in measures]
        return [
            result.encoder,
            *(
                Text(t"{getattr(result, name):.3f} ({low:.3f} to {high:.3f})")
                for name in names
                for low, high in [result.intervals[name]]
            ),
        ]

    def gap(result: Result) -> str:
        if not (lead := result.behind):
            return Text("best")
        return Text(t"{lead.by:.3f}, a real gap" if lead.real else t"{lead.by:.3f}, could be chance")

    yield ReportTable(
        "Agreement of cosine with the labels",
        "1 is perfect. In brackets, the 95% bootstrap interval.",
        [*headings, Text(t"{TITLES[criterion]} behind by")],
        [[*figures(result, ""), gap(result)] for result in results],
    )
    yield ReportTable(
        "Agreement of Euclidean distance",
        "Nearer counts as more alike.",
        headings,
        [figures(result, "euclidean_") for result in results],
    )
    rows = [
        (
            result.encoder,
            str(cut.min_cosine),
            *(f"{figure:.3f}" for figure in (cut.precision, cut.recall, cut.f1)),
        )
        for result in results
        if (cut := result.threshold)
    ]
    if rows:
        note = Text("The threshold gives the best F1; the other figures are cross-validated.")
        if criterion != "auc" and (cut := results[0].threshold):
            note = sentences([note, t"A pair graded {cut.match_grade:g} or more counts as a match."])
        yield ReportTable(
            "What counts as a match between two texts",
            note,
            ["encoder", "cosine from", "precision", "recall", "F1"],
            rows,
        )


def _examples(title: Message, note: Message, comparison: Comparison, examples: list[Example]) -> ReportTable:
    labelled = comparison.pairs.labels is not None
    rows: list[Sequence[str | float]] = [
        [
            shortened(each.text1),
            shortened(each.text2),
            *([f"{each.label:g}"] if labelled else []),
            *each.cosines,
        ]
        for each in examples
    ]
    return ReportTable(
        title,
        note,
        ["text 1", "text 2", *["label"] * labelled, *(each.encoder for each in comparison.results)],
        rows,
    )
