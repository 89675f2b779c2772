"""`textkin embed`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from textkin.cli import options
from textkin.cli.inputs import RecordReading, numbered, texts_or_paths
from textkin.cli.terminal import print_json, progress, say_skipped
from textkin.errors import InputError


def embed(
    inputs: options.TextsOrPaths = None,
    are_paths: options.ArePaths = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write .npy (.npz if sparse), or a folder named .parquet.")
    ] = None,
    encoder: options.EncoderSpec = None,
    role: Annotated[
        Literal["document", "query"], Option(help="Which of the model's prompts to use.")
    ] = "document",
    *,
    reading: RecordReading,
    ray: options.RayAddress = None,
) -> None:
    """Print each text's vector as JSON, or save them all."""
    from textkin.distributed.parquet import embed_to_parquet
    from textkin.embeddings.registry import DEFAULT, load_encoder
    from textkin.files.vectors import as_json, matrix_file
    from textkin.indexer.ingest.read import RecordReader
    from textkin.text.checks import check_texts

    if not inputs:
        raise InputError("Give texts or files.")
    texts, paths = texts_or_paths(inputs, are_paths)
    as_parquet = output is not None and output.suffix == ".parquet"
    if ray and not as_parquet:
        raise InputError("With --ray, the vectors go to Parquet. Add --output NAME.parquet.")
    with reading.sources(paths) as sources:
        if texts:
            total, batches = len(texts), iter([list(map(vars, numbered(check_texts(texts))))])
        else:
            reader = RecordReader(sources, reading.fields, Path.cwd())
            survey = reader.survey()
            say_skipped(survey.skipped)
            total, batches = survey.records, reader.batches()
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
                named = {"id": record["id"], "text": record["text"]}
                print_json({**named, "vector": vector, "known": known, "windows": windows})
