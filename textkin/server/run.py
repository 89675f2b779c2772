"""Running the app on granian."""

import asyncio
import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server.embed.asyncio import Server

from textkin.embeddings.reranker import load_reranker
from textkin.errors import InputError
from textkin.indexer import fields
from textkin.indexer.store import Store
from textkin.messages import Text
from textkin.server.app import body_allowance, worker_app
from textkin.server.board import Board
from textkin.server.service import Service
from textkin.server.settings import Settings
from textkin.server.transport import Transport
from textkin.text.segmenters import load_segmenter

log = logging.getLogger(__name__)

STOPPING = Text("Stopping, once the accepted requests and jobs are done.")
_SPARE_THREADS = 32
"""Beyond those that the queues can hold, so that refusals and health checks are always prompt."""


def claim_address(host: str, port: int, *, allow_remote: bool) -> tuple[str, int]:
    """The numeric address and the port to listen on. Port 0 picks a free one."""
    try:
        family, _, _, _, address = socket.getaddrinfo(
            "127.0.0.1" if host == "localhost" else host, port, type=socket.SOCK_STREAM
        )[0]
        if not allow_remote and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                t"On {host}, anyone who reaches this machine could read and change the store. "
                t"Keep to 127.0.0.1, set a key with TEXTKIN_API_KEY or --api-key, or add --no-auth."
            )
        # granian would share a port that another granian holds, and the two would split the requests.
        with socket.create_server(address[:2], family=family) as probe:
            return str(address[0]), probe.getsockname()[1]
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]  # The rest repeats the address.
        raise InputError(
            t"Cannot listen on {host}:{port} ({reason}). Choose another --host or --port."
        ) from error


def url_of(host: str, port: int) -> str:
    return f"http://{f'[{_local(host)}]' if ':' in host else _local(host)}:{port}"


def _local(host: str) -> str:
    return ("::1" if ":" in host else "127.0.0.1") if ipaddress.ip_address(host).is_unspecified else host


def check_models(store: Store, settings: Settings) -> None:
    """A mistyped one should stop the server now, not fail a client later."""
    for spec in settings.encoders:
        store.encoders.get(spec)
    if settings.reranker:
        load_reranker(settings.reranker)
    if settings.segmenter:
        load_segmenter("neural", model=settings.segmenter)


def serve(
    store: Store,
    settings: Settings,
    board: Board,
    host: str,
    port: int,
    grace: int,
    on_ready: Callable[[], None],
) -> None:
    """Serves until told to stop, then gives accepted work `grace` seconds."""
    fields.log.setLevel(logging.ERROR)  # Replies carry these warnings, and the log names no field.
    app, supervisor = worker_app(store, settings, board), board.each("pid")[-1]
    service: Service = app.extensions["textkin"]
    threads = service.light.capacity + service.heavy.capacity + _SPARE_THREADS
    server = Server(
        Transport(app, partial(body_allowance, app), threads, settings.body_timeout, board),
        host,
        port,
        interface=Interfaces.RSGI,
        http=HTTPModes.http1,
        backpressure=max(4096, 2 * threads),
        websockets=False,
        log_level=LogLevels.error,
    )
    deadline = threading.Timer(grace, os._exit, [1])
    deadline.daemon = True

    def stop() -> None:
        if not deadline.is_alive():
            if not supervisor:
                log.info(STOPPING)
            deadline.start()
            server.stop()  # type: ignore[no-untyped-call]

    async def watch() -> None:
        """Says when it is ready, and stops when the supervisor says so or is gone."""
        is_ready = False
        while not deadline.is_alive() and (supervisor or not is_ready):
            if not is_ready and service.warm.is_set():
                with suppress(OSError), socket.create_connection((_local(host), port)):
                    is_ready = True
                    on_ready()
            if supervisor and (board.total("stopping") or os.getppid() != supervisor):
                stop()
            await asyncio.sleep(0.1 if is_ready else 0.01)

    async def run() -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows lacks this, and asyncio handles Ctrl+C there.
                loop.add_signal_handler(number, stop)
        if board.total("ready"):  # It replaces a worker, and the others serve until it can do so as quickly.
            await asyncio.to_thread(service.warm.wait)
        await asyncio.gather(server.serve(), watch())
        for finish in (*(jobs.finish for jobs in service.jobs.values()), store.close):
            await asyncio.to_thread(finish)

    if sys.platform == "win32":
        asyncio.run(run())
    else:
        import uvloop

        uvloop.run(run())
