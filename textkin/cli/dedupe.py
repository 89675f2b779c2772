"""`textkin dedupe`."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.index import index_files
from textkin.cli.inputs import RecordReading
from textkin.cli.terminal import excerpt, print_json, print_table, say
from textkin.errors import NotFoundError


def dedupe(
    target: Annotated[
        str, Argument(metavar="FILE_OR_NAME", help="A file, else a collection, else a folder.")
    ],
    min_cosine: Annotated[float, Option(help="How alike a record must be to its group's first.")] = 0.95,
    min_overlap: Annotated[
        float, Option(help="The share of terms that they must have in common; 0 admits translations.")
    ] = 0.6,
    encoder: options.EncoderSpec = None,
    *,
    reading: RecordReading,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Show groups of near-duplicates. Nothing is deleted."""
    from textkin.indexer.store import Store

    with tempfile.TemporaryDirectory() as scratch:
        is_file = target == "-" or (Path(target).exists() and not _names_collection(store, target))
        with Store(scratch if is_file else store, create=is_file) as opened:
            if is_file:
                index_files(opened, "input", [Path(target)], encoder, reading, home=Path.cwd())
            groups = opened.open("input" if is_file else target, encoder).duplicates(min_cosine, min_overlap)
    if as_json:
        print_json(groups)
    elif groups:
        rows = [
            (number, each.cosine, each.id, excerpt(each.text))
            for number, group in enumerate(groups, 1)
            for each in group
        ]
        print_table(["group", "cosine", "id", "text"], rows)
    say(f"Groups: {len(groups):,}. Records beyond each one's first: {sum(map(len, groups)) - len(groups):,}.")


def _names_collection(location: str, target: str) -> bool:
    """A collection is often called after the folder that it was made from; `./NAME` is the folder."""
    from textkin.indexer.store import Store

    if Path(target).is_dir():
        with suppress(NotFoundError), Store(location, create=False) as store:
            return target in store
    return False
