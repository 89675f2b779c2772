"""`textkin serve`."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.index import index_files
from textkin.cli.terminal import say


def serve(
    paths: Annotated[
        list[Path] | None, Argument(help="Files or folders to index first, each under its stem.")
    ] = None,
    host: Annotated[str, Option(envvar="TEXTKIN_HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="TEXTKIN_PORT", min=0, max=65535, help="The port; 0 picks a free one.")
    ] = 8000,
    encoders: Annotated[
        list[str] | None,
        Option(
            "--encoder",
            metavar="SPEC",
            help="An encoder that clients may choose; repeat it for more. The first is the default.",
        ),
    ] = None,
    reranker: Annotated[
        str | None, Option(metavar="MODEL", help="The cross-encoder for clients that ask to rerank.")
    ] = None,
    no_auth: Annotated[
        bool, Option("--no-auth", help="Allow an address that other machines reach, open to all of them.")
    ] = False,
    text_field: options.TextFields = None,
    id_field: options.IdField = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Serve a store over HTTP."""
    from textkin.embeddings.registry import load_encoder
    from textkin.embeddings.reranker import load_reranker
    from textkin.files.source import Source
    from textkin.indexer.store import Store
    from textkin.server import run

    host, port = run.claim_address(host, port, allow_remote=no_auth)
    for spec in encoders or []:
        load_encoder(spec)  # A mistyped one should stop the server now, not fail a client later.
    if reranker:
        load_reranker(reranker)
    by_name: dict[str, list[Path]] = {}
    for path in paths or []:
        name = (
            re.sub(
                r"[^\w.-]+", "-", Source(path.resolve() if path.is_dir() else path, str(path)).plain_name.stem
            ).strip(".-")
            or "input"
        )
        by_name.setdefault(name, []).append(path)
    for name, files in by_name.items():
        index_files(
            store,
            name,
            files,
            encoders[0] if encoders else None,
            text_field,
            id_field=id_field,
            encoding=encoding,
            format=format,
            sheet=sheet,
        )
    with Store(store) as opened:
        names = [*by_name, *(info.name for info in opened.collections() if info.encoder)]

    def announce(url: str) -> None:
        route = f"/{quote(names[0])}/search" if names else ""
        body = '{"query": "forgot my login", "k": 3}' if names else '{"name": "faq"}'
        say(f"Serving {opened.path} at {url} (Ctrl+C stops it). Try:\n")
        say(f"  curl {url}/v1/collections{route} -H 'Content-Type: application/json' -d '{body}'\n")

    run.serve(opened.path, encoders, reranker, host, port, announce)
