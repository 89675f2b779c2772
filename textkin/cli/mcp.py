"""`textkin mcp`."""

from typing import Annotated

from typer import Argument

from textkin.cli import options


def mcp(
    names: Annotated[
        list[str] | None, Argument(metavar="NAME", help="The collections to offer; all by default.")
    ] = None,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Let an assistant search and read collections, over MCP on standard input and output."""
    from textkin.indexer.store import Store
    from textkin.mcp import mcp_server

    with Store(store, create=False) as opened:
        mcp_server(opened, names or ()).run()
