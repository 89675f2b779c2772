"""`textkin evaluate`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.inputs import RecordReading
from textkin.cli.outputs import check_outputs
from textkin.cli.terminal import print_json, print_table, print_text, progress, say, say_skipped
from textkin.errors import InputError
from textkin.messages import Message

if TYPE_CHECKING:
    from textkin.evaluation.retrieval import Evaluation


def evaluate(
    queries: Annotated[Path, Argument(help="A BEIR folder, or a file of queries and their right ids.")],
    corpus: Annotated[
        list[Path] | None, Argument(help="The records to search, in any form that `index` reads.")
    ] = None,
    collection: Annotated[str | None, Option(metavar="NAME", help="Search this collection instead.")] = None,
    encoders: Annotated[
        list[str] | None,
        Option("--encoder", metavar="SPEC", help="Repeat it for more; granite, sbert and tfidf by default."),
    ] = None,
    rank_by: Annotated[
        list[str] | None, Option(metavar="RANKING", help="hybrid, cosine, euclidean or bm25; all by default.")
    ] = None,
    k: Annotated[int, Option("-k", help="How many hits count.")] = 10,
    precision: Annotated[
        float, Option(help="The share of answers that should be right; a threshold is advised for it.")
    ] = 0.9,
    split: Annotated[
        str | None, Option(metavar="NAME", help="The file in a BEIR folder's qrels/; test by default.")
    ] = None,
    query_field: Annotated[str | None, Option(metavar="COLUMN", help="Where the query is.")] = None,
    answer_field: Annotated[str | None, Option(metavar="COLUMN", help="Where the right id is.")] = None,
    grade_field: Annotated[str | None, Option(metavar="COLUMN", help="Where its grade is.")] = None,
    *,
    reading: RecordReading,
    as_json: options.AsJson = False,
    csv: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write the table as CSV.")] = None,
    misses: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write each miss, with what came first instead.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write all of it as a report.")] = None,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Judge encoders and rankings on your own queries.

    A query with an empty id should get no answer.
    --format and --sheet are for the file of queries; --text-field and --id-field, for the records.
    """
    from textkin.evaluation import retrieval
    from textkin.evaluation.corpus import CorpusLike
    from textkin.evaluation.judgements import QueryFields, beir_file, beir_files, load_beir, load_judgements
    from textkin.evaluation.report import html_report
    from textkin.files.output import replacing, write_csv
    from textkin.files.source import open_sources
    from textkin.indexer.ingest.read import RecordReader
    from textkin.indexer.locations import home_of
    from textkin.indexer.store import Store

    check_outputs(
        [csv, misses, report],
        [queries, *(corpus or ()), *beir_files(queries), *Path(store).glob("textkin.*")],
    )
    if queries.is_dir():
        judged = load_beir(queries, split, reading.encoding)
        corpus = corpus or ([] if collection else [beir_file(queries, "corpus")])
    elif split:
        raise InputError("Only a BEIR folder has splits. Leave out --split.")
    else:
        with reading.sources([queries]) as [source]:
            fields = QueryFields(query_field, answer_field, grade_field)
            judged = load_judgements(replace(source, tell=say), fields)
    if bool(corpus) == bool(collection):
        raise InputError("Say what to search: either files after the queries, or --collection NAME.")
    if missing := [path for path in corpus or () if str(path) != "-" and not os.path.lexists(path)]:
        raise InputError(
            t"There is no file {missing[0]}. Check the path or, for a collection, use --collection."
        )

    with ExitStack() as stack:
        records: CorpusLike = (
            stack.enter_context(Store(store, create=False))[collection]
            if collection
            else RecordReader(
                stack.enter_context(open_sources(corpus or [], reading.encoding)),
                reading.fields,
                home_of(store),  # So that documents get the ids that `index` gives them.
            )
        )
        rankings: Any = rank_by
        found = retrieval.evaluate(
            judged, records, encoders, rank_by=rankings, k=k, precision=precision, progress=progress
        )

    for note in _notes(found):
        say(note)
    say_skipped(found.skipped_files)
    table, thresholds = found.ranking_table(), found.answers.threshold_table()
    headings, rows = table.headings, table.rows
    if as_json:
        print_json(found)
    else:
        print_table(headings, rows)
        print_text(t"\n{found.verdict}\n\n{thresholds.note}")
        print_table(thresholds.headings, thresholds.rows)
        print_text(t"\n{found.answers.advice}")
        if found.answers.misses and not (misses or report):
            say(t"Misses: {len(found.answers.misses):,}. --misses FILE.csv lists them.")
    if misses:
        missed = found.answers.miss_table()
        write_csv(misses, missed.headings, missed.rows)
    if report:
        with replacing(report) as file:
            file.write(html_report(found, queries.name).encode(errors="replace"))
    if csv:
        write_csv(
            csv,
            [*headings, "ndcg_low", "ndcg_high", "clearly_behind"],
            (
                [*row, *each.ndcg_interval, "yes" if each.clearly_behind else "no"]
                for row, each in zip(rows, found.results, strict=True)
            ),
        )


def _notes(found: Evaluation) -> Iterator[Message]:
    yield t"Queries: {found.queries:,}. Records: {found.records:,}."
    for what, counted in (
        (t"Further queries that should get no answer", found.unanswerable_queries),
        (t"Empty records, left out", found.empty_records),
        (t"Right ids that no record has, counted as missed", found.unknown_ids),
        (t"Queries without judgements, left out", found.unjudged_queries),
        (t"Judged ids that no query has, left out", found.unknown_queries),
        (t"Queries with no grade above 0, which score 0", found.queries_without_relevant),
    ):
        if counted and isinstance(counted, list):
            examples = ", ".join(map(repr, counted[:3])) + ", …" * (len(counted) > 3)
            yield t"{what}: {len(counted):,} ({examples})."
        elif counted:
            yield t"{what}: {counted:,}."
