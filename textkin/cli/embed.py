"""`textkin embed`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.terminal import print_json, progress, say
from textkin.errors import InputError

RayAddress = Annotated[
    str | None,
    Option(
        "--ray", metavar="ADDRESS", help="Encode on a Ray cluster: HOST:PORT, auto, or local to start one."
    ),
]


def embed(
    texts: Annotated[list[str] | None, Argument(help="Texts to encode.")] = None,
    files: Annotated[
        list[Path] | None,
        Option("--file", "-f", help="Encode a file's or folder's records instead; - for standard input."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write .npy (.npz if sparse), or a folder named .parquet.")
    ] = None,
    encoder: options.EncoderSpec = None,
    role: Annotated[
        Literal["document", "query"], Option(help="Which of the model's prompts to use.")
    ] = "document",
    text_field: options.TextFields = None,
    id_field: options.IdField = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    ray: RayAddress = None,
) -> None:
    """Print each text's vector as a line of JSON, or save them all."""
    from textkin.cluster.parquet import embed_to_parquet
    from textkin.embeddings.registry import DEFAULT, load_encoder
    from textkin.files.records import Fields
    from textkin.files.source import open_sources
    from textkin.files.vectors import as_json, matrix_file
    from textkin.indexer.ingest import Feed, describe
    from textkin.text.checks import check_texts

    if bool(texts) == bool(files):
        raise InputError("Give either texts or --file PATH.")
    as_parquet = output is not None and output.suffix == ".parquet"
    if ray and not as_parquet:
        raise InputError("With --ray, the vectors go to Parquet. Add --output NAME.parquet.")
    for text in check_texts(texts or []):
        if len(text) < 200 and Path(text).suffix and Path(text).is_file():
            say(f"Encoding the name {text} itself. For that file's records, write --file {text}.")
    with open_sources(files or [], encoding, format, sheet) as sources:
        feed = Feed(sources, Fields(text_field or (), id_field), Path.cwd())
        survey = None if texts else feed.survey()
        total = survey.records if survey else len(texts or ())
        for line in describe(survey.skipped if survey else {}):
            say(line)
        batches = (
            [[{"id": str(place), "text": text} for place, text in enumerate(texts)]]
            if texts
            else feed.batches()
        )
        model = load_encoder(encoder or DEFAULT)
        if output and as_parquet:
            with progress("Encoding", total) as advance:
                embed_to_parquet(output, model, batches, role, ray, advance)
            return
        embedded = ((batch, model.embed([record["text"] for record in batch], role)) for batch in batches)
        if output:
            with matrix_file(output, total) as append, progress("Encoding", total) as advance:
                for batch, embedding in embedded:
                    append(embedding.vectors)
                    advance(len(batch))
            return
        for batch, embedding in embedded:
            for record, vector, known, windows in zip(
                batch, as_json(embedding.vectors), embedding.known, embedding.windows, strict=True
            ):
                named = {} if texts else {"id": record["id"]}
                print_json(
                    {**named, "text": record["text"], "vector": vector, "known": known, "windows": windows}
                )
