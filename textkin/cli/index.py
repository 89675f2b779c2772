"""`textkin index`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.embed import RayAddress
from textkin.cli.terminal import progress, say

if TYPE_CHECKING:
    from collections.abc import Callable


def index(
    name: options.Name,
    paths: Annotated[
        list[Path],
        Argument(help="Text lines, CSV, JSON, xlsx, Parquet, documents or folders; - for standard input."),
    ],
    sync: Annotated[
        bool, Option("--sync", help="Also remove the records that these paths gave before and now lack.")
    ] = False,
    encoder: options.EncoderSpec = None,
    text_field: options.TextFields = None,
    id_field: options.IdField = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    ray: RayAddress = None,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Add the records of files and folders to a collection, creating it if need be."""
    from textkin.cluster.encoding import on_ray
    from textkin.indexer.writing import encode_here

    index_files(
        store,
        name,
        paths,
        encoder,
        text_field,
        id_field=id_field,
        encoding=encoding,
        format=format,
        sheet=sheet,
        sync=sync,
        encode=on_ray(ray) if ray else encode_here,
    )


def index_files(
    location: str, name: str, paths: list[Path], encoder: str | None, texts: list[str] | None, **settings: Any
) -> None:
    """`Store.index_files`, with a progress bar and an account of what it did."""
    from textkin.indexer.ingest import describe
    from textkin.indexer.store import Store

    with Store(location) as store, ExitStack() as bars:
        advance: Callable[[int], None] | None = None
        shown = 0

        def show(done: int, total: int) -> None:
            nonlocal advance, shown
            if total:
                advance = advance or bars.enter_context(progress(f"Indexing {name}", total))
                advance(done - shown)
                shown = done

        result = store.index_files(name, paths, encoder, text_fields=texts or (), progress=show, **settings)
    removed = f", {result.removed:,} removed" if settings.get("sync") else ""
    say(
        f"{name} holds {result.records:,} records: {result.added:,} added, {result.replaced:,} replaced, "
        f"{result.unchanged:,} unchanged{removed}."
    )
    for line in describe(result.skipped):
        say(line)
