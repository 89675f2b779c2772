"""Running the app on granian."""

import ipaddress
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from flask import Flask
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from textkin.errors import InputError, TextkinError
from textkin.indexer.store import Store
from textkin.server.app import LOOPBACK_NAMES, create_app

log = logging.getLogger(__name__)

_THREADS = 16


def claim_address(host: str, port: int, *, allow_remote: bool) -> tuple[str, int]:
    """The numeric address and the port to listen on. Port 0 picks a free one."""
    try:
        family, _, _, _, address = socket.getaddrinfo(
            "127.0.0.1" if host == "localhost" else host, port, type=socket.SOCK_STREAM
        )[0]
        if not allow_remote and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                f"On {host}, anyone who reaches this machine could read and change the store. "
                "Keep to 127.0.0.1, or add --no-auth."
            )
        # granian would share a port that another granian holds, and the two would split the requests.
        with socket.create_server(address[:2], family=family) as probe:
            return str(address[0]), probe.getsockname()[1]
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error}). Choose another --host or --port."
        ) from error


def serve(
    store: Path,
    encoders: Sequence[str] | None,
    reranker: str | None,
    host: str,
    port: int,
    on_ready: Callable[[str], None],
) -> None:
    """Serves until interrupted. `on_ready` gets the base URL once requests are accepted."""
    name = f"[{host}]" if ":" in host else host
    address = ipaddress.ip_address(host)
    local = ("::1" if ":" in host else "127.0.0.1") if address.is_unspecified else host

    def announce() -> None:
        while True:
            try:
                socket.create_connection((local, port), timeout=1).close()
            except OSError:
                time.sleep(0.05)
            else:
                return on_ready(f"http://{f'[{local}]' if ':' in local else local}:{port}")

    threading.Thread(target=announce, daemon=True).start()
    server = Granian(
        "textkin",
        host,
        port,
        interface=Interfaces.WSGI,
        blocking_threads=_THREADS,
        websockets=False,
        log_level=LogLevels.error,
        workers_kill_timeout=60,
    )
    hosts = list(dict.fromkeys([name, *LOOPBACK_NAMES])) if address.is_loopback else None
    server.serve(target_loader=partial(_worker_app, store, encoders, hosts, reranker), wrap_loader=False)


def _worker_app(
    path: Path, encoders: Sequence[str] | None, hosts: Sequence[str] | None, reranker: str | None
) -> Flask:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_parent, daemon=True).start()
    store = Store(path)
    for name in store:
        try:
            store[name].warm_up()
        except TextkinError as error:
            log.warning("%s", error)
    return create_app(store, encoders, hosts, reranker)
