"""`textkin summarize`."""

from typing import Annotated, Literal

from typer import Option

from textkin.cli import options
from textkin.cli.inputs import RecordReading, numbered, texts_or_paths
from textkin.cli.terminal import harmless, print_json
from textkin.errors import InputError


def summarize(
    inputs: options.TextsOrPaths = None,
    are_paths: options.ArePaths = None,
    sentences: Annotated[int, Option("--sentences", "-n", help="How many sentences.")] = 3,
    method: Annotated[
        Literal["central", "mean", "first"],
        Option(help="Those most like the whole text, of highest mean TF-IDF weight, or first."),
    ] = "central",
    *,
    reading: RecordReading,
    as_json: options.AsJson = False,
) -> None:
    """Sum up each text or document in its own sentences."""
    from textkin.text import summaries

    if not inputs:
        raise InputError("Give texts or files.")
    texts, paths = texts_or_paths(inputs, are_paths, takes_words=False)
    records = reading.documents(paths) if paths else numbered(texts)
    found = ((each.id, summaries.summarize(each.text, sentences, method=method)) for each in records)
    if as_json:
        print_json([{"id": id_, "summary": summary} for id_, summary in found])
        return
    for id_, summary in found:
        print(harmless(f"{id_}\n{summary}\n" if len(records) > 1 else summary))
