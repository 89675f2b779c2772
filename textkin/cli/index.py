"""`textkin index`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.inputs import Reading, RecordReading, is_file_name
from textkin.cli.terminal import print_json, progress, records_counted, say, say_skipped
from textkin.errors import InputError
from textkin.messages import Text, joined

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
        bool, Option("--sync", help="Remove the records that these paths now lack, even over half of them.")
    ] = False,
    keep: Annotated[bool, Option("--keep", help="Add and replace records, and remove none.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace records with these ids, whoever wrote them.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would change, and change nothing.")] = False,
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
    """Make a collection match files and folders.

    Without a path, all those that it was indexed from are read again.
    """
    from textkin.distributed.encoding import on_ray
    from textkin.indexer.store import Store

    if is_file_name(name) and Path(name).is_file():
        raise InputError(
            t"Give a collection's name and then files, as in `textkin index NAME PATH`. "
            t"{name!r} was taken as the name."
        )
    encode = on_ray(ray) if ray else None
    settings = {"sync": sync, "replaces": replaces or (), "encode": encode, "passage_tokens": passage_tokens}
    settings |= {"keep": keep, "overwrite": overwrite, "dry_run": dry_run}
    try:
        with Store(store, create=bool(paths)) as opened:
            result = index_files(opened, name, paths or None, encoder, reading, **settings)
    except KeyboardInterrupt:
        say("Stopped. Run the same command again to go on from here.")
        raise
    if as_json:
        print_json(result)


def index_files(
    store: Store, name: str, paths: list[Path] | None, encoder: str | None, reading: Reading, **settings: Any
) -> Indexed:
    """`Store.index_files`, with a progress bar and an account of what it did."""
    how = {name: getattr(reading, name) for name in ("id_field", "encoding", "format", "sheet")}
    result = store.index_files(
        name, paths, encoder, text_fields=reading.text_field or (), progress=progress, **how, **settings
    )
    headings = {
        "added": t"Would be added:",
        "replaced": t"Would be replaced:",
        "removed": t"Would be removed:",
    }
    for kind, lines in result.changes.items():
        more = ["…"] * (getattr(result, kind) > len(lines))
        say(joined("\n  ", [Text(headings[kind]), *lines, *more]))
    held = records_counted(result.records)
    state = t"{name} would hold {held}" if settings.get("dry_run") else t"{name} holds {held}"
    removed = t", {result.removed:,} removed" if result.removed or settings.get("sync") else ""
    say(
        t"{state}: {result.added:,} added, {result.replaced:,} replaced, "
        t"{result.unchanged:,} unchanged{removed}."
    )
    say_skipped(result.skipped)
    return result
