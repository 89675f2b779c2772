"""`textkin collections`."""

from typing import Annotated

import typer

from textkin.cli import options
from textkin.cli.terminal import print_json, print_table, say

commands = typer.Typer()


@commands.callback(invoke_without_command=True)
def show(
    context: typer.Context, as_json: options.AsJson = False, store: options.StorePath = options.DEFAULT_STORE
) -> None:
    """List a store's collections, or manage one."""
    if context.invoked_subcommand:
        source = context.get_parameter_source("store")
        if source and source.name == "COMMANDLINE":
            raise typer.BadParameter(f"Put --store after `{context.invoked_subcommand}`.")
        return
    from textkin.indexer.store import Store

    with Store(store, create=False) as opened:
        infos = opened.collections()
    if as_json:
        print_json(infos)
    else:
        rows = [
            (info.name, f"{info.records:,}", info.dim or "sparse", info.encoder or "own vectors")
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
    from textkin.indexer.store import Store

    with Store(store, create=False) as opened:
        count = len(opened[name])
        if not yes:
            typer.confirm(f"Delete {name} and its {count:,} records?", abort=True, err=True)
        opened.drop(name)
    say(f"Dropped {name}.")
