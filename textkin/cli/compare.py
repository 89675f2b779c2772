"""`textkin compare`."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.outputs import check_outputs
from textkin.cli.terminal import harmless, print_json, print_table, progress, say
from textkin.errors import InputError

if TYPE_CHECKING:
    from textkin.evaluation.findings import Comparison


def compare(
    texts: Annotated[
        list[str] | None, Argument(metavar="[TEXT TEXT]", help="Two texts or, with --files, two paths.")
    ] = None,
    files: Annotated[bool, Option("--files", help="Read the two arguments as documents.")] = False,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Pairs of texts, with or without labels.")
    ] = None,
    encoders: Annotated[
        list[str] | None,
        Option(
            "--encoder", metavar="SPEC", help="Repeat it for more, or give `all`. By default, all but bert."
        ),
    ] = None,
    fit: Annotated[bool, Option(help="Fit the encoders on the texts first.")] = True,
    as_json: options.AsJson = False,
    csv: Annotated[Path | None, Option(metavar="FILE.csv", help="Write every pair's scores.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report with plots.")] = None,
    text_field: options.TextFields = None,
    label_field: options.LabelField = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
) -> None:
    """Score two texts, or a file of pairs, under each encoder; with labels, find the best."""
    from textkin.evaluation import comparison
    from textkin.evaluation.pairs import check_pairs, load_pairs
    from textkin.evaluation.report import html_report
    from textkin.evaluation.tables import every_pair
    from textkin.files.documents import read_document
    from textkin.files.output import replacing, write_csv
    from textkin.files.pairs import PairFields
    from textkin.files.source import open_sources

    texts = texts or []
    if len(texts) != (0 if pairs else 2):
        raise InputError("Give two texts, each in quotes, or --pairs FILE.")
    if not files and (found_files := list(filter(_names_a_file, texts))):
        files = len(found_files) == 2
        say(
            "Both name files, so their contents are compared."
            if files
            else f"Only {found_files[0]} names a file, so both are compared as typed. For files, add --files."
        )
    paths = [pairs] if pairs else list(map(Path, texts)) if files else []
    check_outputs([csv, report], paths)
    with open_sources(paths, encoding, format, sheet) as sources:
        if pairs:
            given = load_pairs(replace(sources[0], tell=say), PairFields(text_field or (), label_field))
        else:
            given = check_pairs([[read_document(sources[0]), read_document(sources[-1])] if files else texts])
    if pairs and given.labels is None:
        say(
            "No labels were found, so no encoder is judged. "
            "If a column holds some, name it with --label-field."
        )
    named = comparison.named_encoders(encoders)
    with (
        progress("Scoring", len(given) * len(named)) if pairs else nullcontext(lambda count: None) as advance
    ):
        found = comparison.compare(given, named, fit=fit, advance=advance)
    if as_json:
        print_json(found.to_json() if pairs else {"results": found.side_by_side()})
    else:
        _show(found)
    if csv:
        write_csv(csv, *every_pair(found))
    if report:
        with replacing(report) as file:
            file.write(html_report(found, " and ".join(path.name for path in paths)).encode(errors="replace"))
    for path in filter(None, (csv, report)):
        say(f"Wrote {path}.")


def _names_a_file(text: str) -> bool:
    """A bare word is a text, even where a file happens to share its name."""
    return len(text.encode(errors="replace")) < 250 and not text.isalnum() and Path(text).is_file()


def _show(found: "Comparison") -> None:
    from textkin.evaluation.tables import tables

    for table in tables(found):
        if len(found.pairs) > 1:
            print(harmless(f"\n{table.title}. {table.note}\n"))
        print_table(table.headings, table.rows)
    if found.recommendation:
        print(harmless(f"\n{found.recommendation}"))
