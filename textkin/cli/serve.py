"""`textkin serve`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Exit, Option

from textkin.cli import options
from textkin.cli.index import index_files
from textkin.cli.inputs import RecordReading
from textkin.cli.terminal import say, show_log
from textkin.errors import ConflictError
from textkin.files.source import Source

_DATED = "%(asctime)s %(message)s"


def serve(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", help="Files or folders to index first, each under its stem."),
    ] = None,
    host: Annotated[
        str, Option(envvar="TEXTKIN_HOST", metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="TEXTKIN_PORT", min=0, max=65535, help="The port; 0 picks a free one.")
    ] = 8000,
    encoders: Annotated[
        list[str] | None,
        Option(
            "--encoder", metavar="SPEC", help="An encoder that clients may choose; the first is the default."
        ),
    ] = None,
    reranker: Annotated[str | None, Option(metavar="MODEL", help="A cross-encoder for reranking.")] = None,
    segmenter: Annotated[
        str | None, Option(metavar="MODEL", help="A trained segmenter, offered as `neural`.")
    ] = None,
    api_key: Annotated[list[str] | None, Option(metavar="KEY", help="A key that may read and write.")] = None,
    read_key: Annotated[list[str] | None, Option(metavar="KEY", help="A key that may only read.")] = None,
    no_auth: Annotated[
        bool, Option("--no-auth", help="Serve other machines, users and proxies without a key.")
    ] = False,
    allow_host: Annotated[list[str] | None, Option(metavar="NAME", help="A host name to answer to.")] = None,
    cors: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="A site whose pages may call the API.")
    ] = None,
    queue: Annotated[
        int | None, Option(help="How many of a client's requests may wait; 256 by default.")
    ] = None,
    max_upload_mb: Annotated[int | None, Option(help="The largest file; 1024 by default.")] = None,
    body_timeout: Annotated[
        float | None, Option(help="Seconds for which a request's body may stall; 60 by default.")
    ] = None,
    access_log: Annotated[bool, Option("--access-log", help="Log a line for each request.")] = False,
    grace: Annotated[
        int,
        Option(envvar="TEXTKIN_GRACE", min=1, max=1800, help="Seconds that accepted work gets on shutdown."),
    ] = 60,
    workers: Annotated[
        int | None,
        Option(
            envvar="TEXTKIN_WORKERS",
            min=1,
            max=256,
            help="Processes; by default one a core, or one with a GPU.",
        ),
    ] = None,
    *,
    reading: RecordReading,
    keep_unanswered: options.KeepUnanswered = 0,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Serve a store over HTTP, with a web page.

    Options that name an encoder, key, host or origin may be repeated. Each also has a TEXTKIN_ variable.
    """
    from textkin.indexer.store import Store
    from textkin.server import run
    from textkin.server.board import Board
    from textkin.server.settings import Settings
    from textkin.server.workers import choose_workers, inherited_plan, restart, supervise

    settings = Settings.of(
        encoders=encoders,
        reranker=reranker,
        segmenter=segmenter,
        api_key=api_key,
        read_key=read_key,
        no_auth=no_auth or None,
        allow_host=allow_host,
        cors=cors,
        queue=queue,
        max_upload_mb=max_upload_mb,
        body_timeout=body_timeout,
        access_log=access_log or None,
    )
    open_store = partial(Store, store, keep_unanswered=keep_unanswered)

    def announce() -> None:
        route = f"/{quote(names[0])}/search" if names else ""
        body = '{"query": "forgot my login", "k": 3}' if names else '{"name": "faq"}'
        key, url = " -H 'Authorization: Bearer KEY'" * settings.has_keys, run.url_of(host, port)
        say(t"Serving {location}. Open {url} in a browser (Ctrl+C stops it), or try:\n")
        example = f"curl {url}/v1/collections{route}{key} -H 'Content-Type: application/json' -d '{body}'"
        say(t"  {example}\n")

    def work(board: Board, on_ready: Callable[[], None]) -> None:
        with open_store() as opened:
            run.serve(opened, settings, board, host, port, grace, on_ready)

    if plan := inherited_plan():
        host, port, location, names = plan.host, plan.port, plan.location, plan.collections
        show_log(_DATED)
        raise Exit(supervise(plan, work, announce))

    workers = choose_workers(workers)
    host, port = run.claim_address(host, port, allow_remote=settings.no_auth or settings.has_keys)
    by_name: dict[str, list[Path]] = {}
    for path in paths or []:
        by_name.setdefault(_collection_name(path), []).append(path)
    with open_store() as opened:
        run.check_models(opened, settings)
        for name, files in by_name.items():
            try:
                index_files(opened, name, files, next(iter(settings.encoders), None), reading)
            except ConflictError as error:
                if error.param in ("replaces", "sync", "overwrite"):
                    remedy = (
                        t"Give that to `textkin index {name}`, or serve the store as it is, with no path."
                    )
                    raise ConflictError(t"{error} {remedy}") from None
                raise
        location, names = (
            opened.location,
            [*by_name, *(each.name for each in opened.collections() if each.encoder)],
        )
        if workers > 1:
            restart(opened, workers, host, port, names)
        show_log(_DATED)
        run.serve(opened, settings, Board(), host, port, grace, announce)


def _collection_name(path: Path) -> str:
    stem = Source(path.resolve() if path.is_dir() else path, str(path)).plain_name.stem
    return re.sub(r"[^\w.-]+", "-", stem).strip(".-") or "input"
