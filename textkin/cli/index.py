"""`textkin index`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from textkin.cli import options
from textkin.cli.terminal import progress, say

if TYPE_CHECKING:
    from textkin.files.records import Fields


def index(
    name: options.Name,
    paths: Annotated[
        list[Path], Argument(help="Text lines, JSON Lines, JSON, CSV or TSV; - for standard input.")
    ],
    encoder: options.EncoderSpec = None,
    text_field: options.TextFields = None,
    id_field: options.IdField = None,
    encoding: options.Encoding = None,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Add files' records to a collection, creating it if need be."""
    from textkin.files.records import Fields

    index_files(store, name, paths, Fields(text_field or (), id_field), encoding, encoder)


def index_files(
    folder: Path, name: str, paths: list[Path], fields: "Fields", encoding: str | None, encoder: str | None
) -> None:
    from textkin.embeddings.registry import DEFAULT
    from textkin.files.source import open_sources
    from textkin.indexer.ingest import Feed
    from textkin.indexer.records import Written
    from textkin.indexer.store import Store, check_name

    check_name(name)
    with open_sources(paths, encoding) as sources:
        feed = Feed(sources, fields, folder)
        survey, written = feed.survey(), Written()
        with Store(folder) as store:
            collection = (
                store.open(name, encoder) if name in store else store.create(name, encoder or DEFAULT)
            )
            with progress(f"Indexing {name}", survey.records) as advance:
                for batch in feed.batches():
                    written += collection.upsert(batch)
                    advance(len(batch))
            total = len(collection)
    skipped = f", {survey.blank_rows:,} rows without text skipped" if survey.blank_rows else ""
    say(
        f"{name} holds {total:,} records: {written.added:,} added, {written.replaced:,} replaced, "
        f"{written.unchanged:,} unchanged{skipped}."
    )
