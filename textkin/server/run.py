"""Running the app on granian."""

import http.client
import ipaddress
import logging
import multiprocessing.connection
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from flask import Flask
from granian import Granian, _signals
from granian.constants import Interfaces
from granian.log import LogLevels

from textkin.embeddings.registry import load_encoder
from textkin.embeddings.reranker import load_reranker
from textkin.errors import InputError
from textkin.server.app import create_app
from textkin.server.service import gates
from textkin.server.settings import Settings
from textkin.text.segmenters import load_segmenter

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
                f"On {host}, anyone who reaches this machine could read and change the store. "
                "Keep to 127.0.0.1, set a key with TEXTKIN_API_KEY or --api-key, or add --no-auth."
            )
        # granian would share a port that another granian holds, and the two would split the requests.
        with socket.create_server(address[:2], family=family) as probe:
            return str(address[0]), probe.getsockname()[1]
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]  # The rest repeats the address.
        raise InputError(
            f"Cannot listen on {host}:{port} ({reason}). Choose another --host or --port."
        ) from error


def check_models(settings: Settings) -> None:
    """A mistyped one should stop the server now, not fail a client later."""
    for spec in settings.encoders:
        load_encoder(spec)
    if settings.reranker:
        load_reranker(settings.reranker)
    if settings.segmenter:
        load_segmenter("neural", model=settings.segmenter)


def serve(
    store: str, settings: Settings, host: str, port: int, grace: int, on_ready: Callable[[str], None]
) -> None:
    """Serves until told to stop, then gives accepted work `grace` seconds. `on_ready` gets the base URL."""
    local = ("::1" if ":" in host else "127.0.0.1") if ipaddress.ip_address(host).is_unspecified else host

    def announce() -> None:
        while True:
            with (
                suppress(OSError, http.client.HTTPException),
                closing(http.client.HTTPConnection(local, port, timeout=5)) as probe,
            ):
                probe.request("GET", "/health/ready", headers={"Host": "localhost"})
                if probe.getresponse().status == 200:
                    return on_ready(f"http://{f'[{local}]' if ':' in local else local}:{port}")
            time.sleep(0.05)

    threading.Thread(target=announce, daemon=True).start()
    threads = sum(gate.capacity for gate in gates(settings)) + _SPARE_THREADS
    server = Granian(
        "textkin",
        host,
        port,
        interface=Interfaces.WSGI,
        blocking_threads=threads,
        backpressure=max(4096, 2 * threads),
        websockets=False,
        log_level=LogLevels.error,
        workers_kill_timeout=grace,
    )
    server.serve(target_loader=partial(_worker_app, store, settings), wrap_loader=False)


def _worker_app(store: str, settings: Settings) -> Flask:
    _stop_when_told()
    log = logging.getLogger("textkin")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.handlers[0].setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.setLevel(logging.INFO)
    return create_app(store, **vars(settings))


def _stop_when_told() -> None:
    """The worker stops on a signal, and when its parent dies.

    Ctrl+C gives it two signals at once, the terminal's and its parent's. Another thread may then take both,
    and the main one, which alone runs Python's handlers, would sleep through the grace period.
    """
    parent, (signals, sender) = multiprocessing.parent_process(), socket.socketpair()
    assert parent
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    # granian's handler can block for ever when it is called again, and it has no public hook.
    install, first = _signals.set_main_signals, threading.Lock()

    def install_for_one_call(stop: Callable[..., object]) -> None:
        install(lambda *given: first.acquire(blocking=False) and stop(*given))  # type: ignore[no-untyped-call]

    _signals.set_main_signals = install_for_one_call  # type: ignore[assignment]

    def watch() -> None:
        if signals not in multiprocessing.connection.wait([parent.sentinel, signals]):
            os.kill(os.getpid(), signal.SIGTERM)
        signals.recv(1)
        signals.detach()  # It stays open, since each later signal is written to it too.
        logging.getLogger(__name__).info("Stopping, once the accepted requests and jobs are done.")
        if sys.platform != "win32":
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)

    if sys.platform != "win32":
        signal.signal(signal.SIGURG, lambda *_: None)  # It only wakes the main thread.
    threading.Thread(target=watch, daemon=True).start()
