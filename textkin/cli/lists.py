"""`textkin match`, `classify`, `cluster` and `dedupe`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.inputs import RecordReading
from textkin.cli.outputs import check_outputs
from textkin.cli.terminal import excerpt, print_json, print_table, progress, say
from textkin.messages import Headings

if TYPE_CHECKING:
    from textkin.lists.results import Rows

_SHOWN_ROWS = 200
_WHAT = "A file, else a collection, else a folder."

Target = Annotated[str, Argument(metavar="FILE_OR_NAME", help=_WHAT)]
Csv = Annotated[Path | None, Option(metavar="FILE.csv", help="Write the rows, with the input's columns.")]
EncoderSpec = Annotated[
    str | None,
    Option(
        "--encoder", metavar="SPEC", help="NAME[:MODEL][,option=value...]; a collection's own, or granite."
    ),
]


def match(
    rows: Annotated[str, Argument(metavar="A", help=f"The rows that need partners. {_WHAT}")],
    partners: Annotated[str, Argument(metavar="B", help="The list to find them in.")],
    k: Annotated[int, Option("-k", help="How many partners for each row.")] = 1,
    min_confidence: Annotated[float | None, Option(help="Give no partner that is less sure.")] = None,
    min_cosine: Annotated[float | None, Option(help="Give no partner that is less alike.")] = None,
    one_to_one: Annotated[bool, Option("--one-to-one", help="Use no partner twice.")] = False,
    exact: Annotated[bool, Option("--exact", help="Compare every pair, even in long lists.")] = False,
    encoder: EncoderSpec = None,
    csv: Csv = None,
    *,
    reading: RecordReading,
    match_text_field: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Where B's text is, if not where A's is.")
    ] = None,
    match_id_field: Annotated[str | None, Option(metavar="COLUMN", help="Likewise B's id.")] = None,
    match_sheet: Annotated[str | None, Option(metavar="NAME", help="Likewise B's sheet.")] = None,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Find each row's best partners in another list."""
    from textkin.indexer.search.confidence import SURE
    from textkin.lists import matching

    _check_outputs([rows, partners], csv)
    found = matching.match(
        rows,
        partners,
        k,
        min_confidence=min_confidence,
        min_cosine=min_cosine,
        one_to_one=one_to_one,
        exact=exact,
        match_text_fields=match_text_field,
        match_id_field=match_id_field,
        match_sheet=match_sheet,
        **_common(reading, encoder, store),
    )
    _deliver(found, csv, as_json, ["id", "text", "match_id", "match_text", "cosine", "confidence"])
    chances = [row.confidence for row in found if row.confidence is not None]
    say(
        t"Pairs: {len(chances):,}, of which {sum(each < SURE for each in chances):,} have a confidence "
        t"under {SURE}. Rows without a partner: {found.unmatched:,}."
    )


def classify(
    rows: Target,
    examples: Annotated[str, Option(metavar="FILE_OR_NAME", help="Texts with their labels; a few of each.")],
    min_confidence: Annotated[
        float | None, Option(help="Leave the label empty where it is less sure.")
    ] = None,
    encoder: EncoderSpec = None,
    csv: Csv = None,
    *,
    reading: RecordReading,
    label_field: Annotated[str | None, Option(metavar="COLUMN", help="Where an example's label is.")] = None,
    examples_text_field: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Where its text is, if not where a row's is.")
    ] = None,
    examples_id_field: Annotated[str | None, Option(metavar="COLUMN", help="Likewise its id.")] = None,
    examples_sheet: Annotated[str | None, Option(metavar="NAME", help="Likewise its sheet.")] = None,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Label each row from a few examples."""
    from textkin.lists import classifying

    _check_outputs([rows, examples], csv)
    found = classifying.classify(
        rows,
        examples,
        min_confidence=min_confidence,
        label_field=label_field,
        examples_text_fields=examples_text_field,
        examples_id_field=examples_id_field,
        examples_sheet=examples_sheet,
        **_common(reading, encoder, store),
    )
    _deliver(found, csv, as_json, ["id", "text", "label", "confidence"])
    say(t"Rows labelled: {sum(row.label is not None for row in found):,} of {len(found):,}.")
    if found.accuracy is None:
        say("Accuracy cannot be estimated from one example a label. Give about five.")
    else:
        say(t"Leave-one-out accuracy on {found.tested:,} examples: {found.accuracy:.1%}.")
    for each in found.confusions:
        say(
            t"  {each.label} taken for {each.taken_for}: {each.count}, such as {excerpt(each.example, 0, 80)}"
        )


def cluster(
    rows: Target,
    clusters: Annotated[int | None, Option(metavar="N", help="How many groups; chosen if left out.")] = None,
    seed: Annotated[int, Option(help="Draws the sample from which a long list's groups are found.")] = 0,
    encoder: EncoderSpec = None,
    csv: Csv = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Draw the groups on a map.")] = None,
    *,
    reading: RecordReading,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Group texts by subject, and name each group."""
    from textkin.files.output import replacing
    from textkin.lists import clustering

    _check_outputs([rows], csv, report)
    found = clustering.cluster(rows, clusters, seed=seed, **_common(reading, encoder, store))
    _deliver(found, csv, as_json)
    if report:
        page = found.html_report(Path(rows).name)
        with replacing(report) as file:
            file.write(page.encode(errors="replace"))
        say(t"Wrote {report}.")
    if not as_json:
        print_table(
            ["cluster", "size", "keywords", "typical texts"],
            [
                (
                    each.cluster,
                    each.size,
                    ", ".join(each.keywords),
                    "\n".join(excerpt(text, 0, 60) for text in each.typical),
                )
                for each in found.clusters
            ],
        )


def dedupe(
    target: Target,
    min_cosine: Annotated[float, Option(help="How alike a record must be to its group's first.")] = 0.95,
    min_overlap: Annotated[
        float, Option(help="The share of terms that they must have in common; 0 admits translations.")
    ] = 0.6,
    ignore_numbers: Annotated[
        bool, Option("--ignore-numbers", help="Group texts even if their numbers or codes differ.")
    ] = False,
    encoder: EncoderSpec = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the list without its repeats: csv, jsonl, json or txt.",
        ),
    ] = None,
    csv: Csv = None,
    *,
    reading: RecordReading,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Show groups of near-duplicates. The input is not changed."""
    from textkin.lists import deduplicating

    _check_outputs([target], csv, output)
    if output:
        deduplicating.check_ending(output)
    found = deduplicating.dedupe(
        target, min_cosine, min_overlap, ignore_numbers=ignore_numbers, **_common(reading, encoder, store)
    )
    groups = found.groups
    _deliver(found, csv, as_json=False)
    if output:
        found.write_kept(output)
        say(t"Wrote {len(found.kept):,} of {len(found):,} rows to {output}.")
    shown = [] if csv else groups
    if output and not as_json:
        # One word can reverse a text's meaning and barely move its vector.
        shown = [group for group in groups if len({_wording(each.text) for each in group}) > 1]
        if shown:
            say("These groups differ in wording, and only the first row of each was kept. Check them.")
    if as_json:
        print_json(groups)
    elif shown:
        rows = [(at, each.cosine, each.id, each.text) for at, group in enumerate(shown, 1) for each in group]
        _show(["group", "cosine", "id", "text"], rows)
    say(t"Groups: {len(groups):,}. Records beyond each one's first: {sum(map(len, groups)) - len(groups):,}.")


def _wording(text: str) -> str:
    """Without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, text.casefold()))


def _check_outputs(inputs: Sequence[str], csv: Path | None, other: Path | None = None) -> None:
    from textkin.lists.results import check_csv_name

    check_outputs([csv, other], inputs)
    if csv:
        check_csv_name(csv)


def _common(reading: RecordReading, encoder: str | None, store: str) -> dict[str, Any]:
    stated = asdict(reading)
    return {
        "text_fields": stated.pop("text_field"),
        **stated,
        "encoder": encoder,
        "store": store,
        "progress": progress,
    }


def _deliver(found: Rows[Any], csv: Path | None, as_json: bool, shown: Headings = ()) -> None:
    if csv:
        found.write_csv(csv)
        say(t"Wrote {csv}.")
    if as_json:
        print(found.to_json().decode())
    elif shown and not csv:
        _show(shown, [[getattr(row, name) for name in shown] for row in found])


def _show(headings: Headings, rows: Sequence[Sequence[object]]) -> None:
    def cell(value: object) -> object:
        return "" if value is None else excerpt(value) if isinstance(value, str) else value

    print_table(headings, [[*map(cell, row)] for row in rows[:_SHOWN_ROWS]])
    if len(rows) > _SHOWN_ROWS:
        say(t"These are the first {_SHOWN_ROWS} of {len(rows):,} rows. For all, add --csv FILE or --json.")
