"""`textkin collections`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textkin.cli import options
from textkin.cli.terminal import excerpt, print_json, print_table, progress, records_counted, say
from textkin.messages import Text, translate

if TYPE_CHECKING:
    from textkin.indexer.store import Store

commands = typer.Typer()


@commands.callback(invoke_without_command=True)
def show(
    context: typer.Context, as_json: options.AsJson = False, store: options.StorePath = options.DEFAULT_STORE
) -> None:
    """List a store's collections, or manage one."""
    if context.invoked_subcommand:
        source = context.get_parameter_source("store")
        if source and source.name == "COMMANDLINE":
            raise typer.BadParameter(translate(t"Put --store after `{context.invoked_subcommand}`."))
        return
    with _opened(store) as opened:
        infos = opened.collections()
    if as_json:
        print_json(infos)
    else:
        rows = [
            (
                info.name,
                f"{info.records:,}",
                info.dim or Text("sparse"),
                _short(info.encoder) if info.encoder else Text("own vectors"),
            )
            for info in infos
        ]
        print_table(["name", "records", "dim", "encoder"], rows)


@commands.command()
def drop(
    name: options.Name,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Delete a collection and all of its records."""
    with _opened(store) as opened:
        count = len(opened[name])
        if not yes:
            typer.confirm(translate(t"Delete {name} and its {count:,} records?"), abort=True, err=True)
        opened.drop(name)
    say(t"Dropped {name}.")


@commands.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder.")],
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Copy the whole store while it is in use."""
    with _opened(store) as opened:
        opened.backup(folder)
    say(t"Backed up. Open the copy with --store {folder}")


@commands.command()
def restore(
    backup: Annotated[Path, typer.Argument(help="A folder that `backup` made.")],
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Put a backup in place of the store, even a damaged one."""
    from textkin.indexer.store import Store

    kept = Store.restore(backup, store)
    say("Restored. Restart any program that has the store open.")
    if kept:
        say(t"The store as it was is kept in {kept}. Delete that once you are sure.")


@commands.command()
def sources(
    name: options.Name,
    remove: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Forget this one, and delete its records.")
    ] = None,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """List the files, folders and uploads that a collection was indexed from."""
    with _opened(store) as opened:
        if remove is not None:
            is_path = all(each.name != remove for each in opened.sources(name)) and Path(remove).exists()
            removed = opened.remove_source(name, str(Path(remove).resolve()) if is_path else remove)
            say(t"Removed {remove} and its {records_counted(removed)}.")
            return
        found = opened.sources(name)
    if as_json:
        print_json(found)
    else:
        rows = [(each.name, f"{each.records:,}", _flags(each.options), each.last_run) for each in found]
        print_table(["source", "records in it", "options", "last run"], rows)


@commands.command()
def export(
    name: options.Name,
    path: Annotated[Path, typer.Argument(help="The .jsonl file to write.")],
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Write a collection, vectors and all, as JSON Lines."""
    with _opened(store) as opened:
        say(t"Wrote {opened.export_collection(name, path):,} records to {path}.")


@commands.command("import")
def import_(
    name: options.Name,
    path: Annotated[Path, typer.Argument(help="A file that `export` wrote.")],
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Make a collection from an export, without encoding again."""
    with _opened(store, create=True) as opened:
        say(t"{name} holds {len(opened.import_collection(name, path)):,} records.")


@commands.command()
def check(
    name: Annotated[str | None, typer.Argument(help="One collection; all by default.")] = None,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Report damaged records, and rebuild damaged indexes."""
    with _opened(store) as opened:
        found = {each: opened[each].check() for each in ([name] if name else opened)}
    if as_json:
        print_json(found)
    for each, faults in found.items():
        for fault in faults or ["ok"]:
            say(t"{each}: {fault}")
    sys.exit(any(found.values()))


@commands.command()
def reencode(
    name: options.Name,
    encoder: Annotated[str | None, typer.Option(metavar="SPEC", help="Another encoder.")] = None,
    passage_tokens: options.PassageTokens = None,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Cut and encode a collection again, as with another encoder.

    The old vectors serve until the new are ready.
    """
    with _opened(store) as opened:
        info = opened.reencode(name, encoder, progress, passage_tokens=passage_tokens).info()
    say(t"{name} now uses {info.encoder}, on passages of up to {info.passage_tokens} tokens.")


@commands.command()
def unanswered(
    name: options.Name,
    clear: Annotated[bool, typer.Option("--clear", help="Delete them instead.")] = False,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """List the queries that got no sure answer, grouped by likeness."""
    with _opened(store) as opened:
        if clear:
            opened[name].clear_unanswered()
            say(t"Deleted the unanswered queries of {name}.")
            return
        groups = opened[name].unanswered()
    if as_json:
        print_json(groups)
    elif groups:
        rows = [
            (
                f"{group.count:,}",
                "\n".join(excerpt(query.text) for query in group.queries),
                *((group.nearest.id, excerpt(group.nearest.text)) if group.nearest else ("", "")),
            )
            for group in groups
        ]
        print_table(["asked", "queries", "nearest id", "its text"], rows)
        say(t"If a record answers one, say so: textkin collections add-variant {name} ID QUERY")
    else:
        say("There are none. `serve` and `search` keep them only with --keep-unanswered N.")


@commands.command()
def add_variant(
    name: options.Name,
    id_: Annotated[str, typer.Argument(metavar="ID", help="The record's id.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Another way to ask it.")],
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Give a record another wording, which stays when its file is indexed again."""
    with _opened(store) as opened:
        record = opened[name].add_variant(id_, text)
    say(t"Variants of {excerpt(record.text)}: {len(record.variants):,}.")


@commands.command()
def remove_variant(
    name: options.Name,
    id_: Annotated[str, typer.Argument(metavar="ID", help="The record's id.")],
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Take back a wording that add-variant gave."""
    with _opened(store) as opened:
        record = opened[name].remove_variant(id_, text)
    say(t"Variants of {excerpt(record.text)}: {len(record.variants):,}.")


def _flags(given: dict[str, Any]) -> str:
    pairs = [("text-field", each) for each in given.get("text_fields", ())]
    pairs += [(name.replace("_", "-"), value) for name, value in given.items() if name != "text_fields"]
    return " ".join(f"--{name} {value}" for name, value in pairs)


def _short(spec: str) -> str:
    """JSON has the whole of each revision."""
    return re.sub(r"(revision=[0-9a-f]{7})[0-9a-f]+", r"\1…", spec)


def _opened(location: str, *, create: bool = False) -> Store:
    from textkin.indexer.store import Store

    return Store(location, create=create)
