"""`textkin index`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.inputs import Reading, RecordReading, is_file_name
from textkin.cli.terminal import print_json, progress, say, say_skipped
from textkin.errors import InputError

if TYPE_CHECKING:
    from textkin.indexer.ingest.load import Indexed
    from textkin.indexer.store import Store


def index(
    name: options.Name,
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="PATH",
            help="Text lines, CSV, JSON, xlsx, Parquet, documents or folders; - for standard input.",
        ),
    ] = None,
    sync: Annotated[
        bool, Option("--sync", help="Also remove the records that these paths gave before and now lack.")
    ] = False,
    replaces: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="An earlier name of these paths, whose records they take over."),
    ] = None,
    encoder: options.EncoderSpec = None,
    passage_tokens: options.PassageTokens = None,
    *,
    reading: RecordReading,
    ray: options.RayAddress = None,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Add files and folders to a new or existing collection."""
    from textkin.cluster.encoding import on_ray
    from textkin.indexer.store import Store

    if not paths or (is_file_name(name) and Path(name).is_file()):
        raise InputError(
            f"Give a collection's name and then files, as in `textkin index NAME PATH`. "
            f"{name!r} was taken as the name."
        )
    encode = on_ray(ray) if ray else None
    settings = {"sync": sync, "replaces": replaces or (), "encode": encode, "passage_tokens": passage_tokens}
    try:
        with Store(store) as opened:
            result = index_files(opened, name, paths, encoder, reading, **settings)
    except KeyboardInterrupt:
        say("Stopped. Run the same command again to go on from here.")
        raise
    if as_json:
        print_json(result)


def index_files(
    store: Store, name: str, paths: list[Path], encoder: str | None, reading: Reading, **settings: Any
) -> Indexed:
    """`Store.index_files`, with a progress bar and an account of what it did."""
    how = {name: getattr(reading, name) for name in ("id_field", "encoding", "format", "sheet")}
    result = store.index_files(
        name, paths, encoder, text_fields=reading.text_field or (), progress=progress, **how, **settings
    )
    removed = f", {result.removed:,} removed" if settings.get("sync") else ""
    say(
        f"{name} holds {result.records:,} record{'s' * (result.records != 1)}: {result.added:,} added, "
        f"{result.replaced:,} replaced, {result.unchanged:,} unchanged{removed}."
    )
    if result.records > result.added + result.replaced + result.unchanged and not removed:
        say("The rest were there before. `textkin index --sync` removes any that these paths no longer hold.")
    say_skipped(result.skipped)
    return result
