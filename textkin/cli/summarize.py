"""`textkin summarize`."""

from typing import Annotated, Literal

from typer import Option

from textkin.cli import documents, options
from textkin.cli.terminal import harmless, print_json
from textkin.errors import InputError


def summarize(
    inputs: documents.Inputs = None,
    text: documents.Text = None,
    sentences: Annotated[int, Option("--sentences", "-n", help="How many sentences.")] = 3,
    method: Annotated[
        Literal["central", "mean", "first"],
        Option(help="Those most like the whole text, of highest mean TF-IDF weight, or first."),
    ] = "central",
    text_field: options.TextFields = None,
    id_field: options.IdField = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    as_json: options.AsJson = False,
) -> None:
    """Sum up a text, or each document, in its own sentences."""
    from textkin.text import summaries

    paths, text = documents.paths_or_text(inputs, text)
    if not paths and text is None:
        raise InputError("Give a text or files.")
    texts = {"text": text or ""}
    if paths:
        records = documents.read_documents(paths, text_field, id_field, encoding, format, sheet)
        texts = {record.id: record.text for record in records}
    found = ((id_, summaries.summarize(each, sentences, method=method)) for id_, each in texts.items())
    if as_json:
        print_json([{"id": id_, "summary": summary} for id_, summary in found])
        return
    for id_, summary in found:
        print(harmless(f"{id_}\n{summary}\n" if len(texts) > 1 else summary))
