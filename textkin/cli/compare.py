"""`textkin compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.inputs import PairReading, texts_or_paths
from textkin.cli.outputs import check_outputs
from textkin.cli.terminal import print_json, print_table, print_text, progress, say
from textkin.errors import InputError
from textkin.messages import Text, all_of

if TYPE_CHECKING:
    from textkin.evaluation.findings import Comparison


def compare(
    inputs: Annotated[
        list[str] | None, Argument(metavar="TEXT | PATH", help="Two texts, or two documents.")
    ] = None,
    are_paths: options.ArePaths = None,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Pairs of texts, with or without labels.")
    ] = None,
    encoders: Annotated[
        list[str] | None,
        Option(
            "--encoder",
            metavar="SPEC",
            help="Repeat it for more, or give `all`. By default, all but bert and granite-fast.",
        ),
    ] = None,
    fit: Annotated[bool, Option(help="Fit the encoders on the texts first.")] = True,
    match_grade: Annotated[
        float | None, Option(metavar="LABEL", help="With graded labels, the lowest that counts as a match.")
    ] = None,
    as_json: options.AsJson = False,
    csv: Annotated[Path | None, Option(metavar="FILE.csv", help="Write every pair's scores.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report with plots.")] = None,
    *,
    reading: PairReading,
) -> None:
    """Score two texts, or pairs, under each encoder.

    With labels, it also finds the best encoder.
    """
    from textkin.evaluation import comparison
    from textkin.evaluation.pairs import check_pairs
    from textkin.evaluation.report import html_report
    from textkin.evaluation.tables import every_pair
    from textkin.files.documents import read_document
    from textkin.files.output import replacing, write_csv
    from textkin.progress import unwatched

    if len(inputs or ()) != (0 if pairs else 2):
        raise InputError("Give two texts, each in quotes, or two files, or --pairs FILE.")
    texts, paths = ([], [pairs]) if pairs else texts_or_paths(inputs, are_paths)
    check_outputs([csv, report], paths)
    if pairs:
        given = reading.pairs(pairs)
    elif paths:
        say("Comparing the contents of the two files.")
        with reading.sources(paths) as sources:
            given = check_pairs([(read_document(sources[0]).text, read_document(sources[-1]).text)])
    else:
        given = check_pairs([texts])
    if pairs and given.labels is None:
        say(
            "No labels were found, so no encoder is judged. "
            "If a column holds some, name it with --label-field."
        )
    found = comparison.compare(
        given, encoders, fit=fit, match_grade=match_grade, progress=progress if pairs else unwatched
    )
    if as_json:
        print_json(found.to_json() if pairs else {"results": found.side_by_side()})
    else:
        _show(found)
    if csv:
        write_csv(csv, *every_pair(found))
    if report:
        with replacing(report) as file:
            file.write(
                html_report(found, all_of(path.name for path in paths) if paths else "").encode(
                    errors="replace"
                )
            )
    for path in filter(None, (csv, report)):
        say(t"Wrote {path}.")


def _show(found: Comparison) -> None:
    from textkin.evaluation.tables import tables

    for table in tables(found):
        if len(found.pairs) > 1:
            print_text(t"\n{Text(table.title)}. {Text(table.note)}\n")
        print_table(table.headings, table.rows)
    if found.recommendation:
        print_text(t"\n{found.recommendation}")
