"""One service in several processes, which listen on the same port and which a supervisor replaces.

Workers are forked, so that they share the vocabularies and libraries that were loaded before. A process
that has run a model has threads and cannot fork safely, so the command starts afresh once it has prepared.
"""

import gc
import logging
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NoReturn

import orjson

from textkin.errors import InputError, ModelError, Option, TextkinError
from textkin.indexer.store import Store
from textkin.messages import Text
from textkin.runtime import devices
from textkin.runtime.tokenizer import open_tokenizer, tokenizers_in_use
from textkin.server.board import Board
from textkin.server.jobs import hold
from textkin.server.run import STOPPING
from textkin.text.analyser import Analyser

log = logging.getLogger(__name__)

_PLAN, _METRICS = "TEXTKIN_SERVE_PLAN", "PROMETHEUS_MULTIPROC_DIR"
_BYTES_A_WORKER = 2 << 30
"""Room for the encoders that a worker loads on first use, and so does not share, and for a large request."""
_MOST_BY_DEFAULT = 16


@dataclass(frozen=True)
class Plan:
    """What the command found out before it started afresh."""

    workers: int
    host: str
    port: int
    collections: list[str]
    location: str
    scratch: str
    tokenizers: list[str]


def choose_workers(asked: int | None) -> int:
    """Each worker would put its own copy of a model on a GPU, so beside one there is one by default."""
    if sys.platform == "linux" and (asked or devices.choose_device("auto") == "cpu"):
        return asked or max(1, min(devices.cores(), devices.memory() // _BYTES_A_WORKER, _MOST_BY_DEFAULT))
    if asked not in (None, 1):
        raise InputError(t"Several processes can share a port only on Linux. Leave out {Option('workers')}.")
    return 1


def restart(store: Store, workers: int, host: str, port: int, collections: list[str]) -> NoReturn:
    """Runs the same command again in this process, where `inherited_plan` then has an answer."""
    for name in collections:
        with suppress(TextkinError):  # The workers will say so.
            store[name].bind()
    tokenizers = [*map(str, tokenizers_in_use())]
    plan = Plan(workers, host, port, collections[:1], store.location, str(store.scratch), tokenizers)
    store.close()
    given = {_PLAN: orjson.dumps(plan).decode(), _METRICS: tempfile.mkdtemp(prefix="textkin-")}
    os.execve(sys.executable, sys.orig_argv, os.environ | given)


def inherited_plan() -> Plan | None:
    return Plan(**orjson.loads(plan)) if (plan := os.environ.pop(_PLAN, None)) else None


def supervise(
    plan: Plan, serve: Callable[[Board, Callable[[], None]], None], on_ready: Callable[[], None]
) -> int:
    """Runs `serve` in each worker until a signal comes, and returns the exit status.

    `serve` is given the board and what to call once it is ready.
    """
    board, folder = Board(plan.workers), Path(os.environ[_METRICS])
    board.add("pid", os.getpid())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: board.add("stopping", 1))
    try:
        held: list[object] = [open_tokenizer(Path(each)).load() for each in plan.tokenizers]
        Analyser().sentences(["预热"])
        with suppress(OSError):  # A store that cannot be written to takes no jobs.
            held.append(hold(Path(plan.scratch), board.token))
        gc.freeze()  # Or each worker's collector would write to, and so copy, every page of objects.
        return _keep_alive(
            [partial(_work, serve, board, row) for row in range(plan.workers)], board, on_ready
        )
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _keep_alive(tasks: list[Callable[[], None]], board: Board, on_ready: Callable[[], None]) -> int:
    processes, began = [*map(_fork, tasks)], [time.monotonic()] * len(tasks)
    try:
        while not board.total("stopping"):
            if not board.total("ready") and board.total("warm") == len(tasks):
                board.add("ready", 1)
                on_ready()
            wait(
                [each.sentinel for each in processes if each.is_alive()],
                0.1 if board.total("ready") else 0.01,
            )
            for row, process in enumerate(processes):
                if process.is_alive() or board.total("stopping") or time.monotonic() < began[row] + 1:
                    continue
                if not board.total("ready"):
                    raise ModelError(
                        t"A worker ended with status {process.exitcode} while starting. "
                        t"If memory ran out, lower {Option('workers')}."
                    )
                log.warning(Text(t"A worker ended with status {process.exitcode}, and is being replaced."))
                board.clear(row)
                processes[row], began[row] = _fork(tasks[row]), time.monotonic()
        log.info(STOPPING)
    finally:
        board.add("stopping", 1)
        for process in processes:
            process.join()
    return int(any(process.exitcode for process in processes))


def _fork(task: Callable[[], None]) -> BaseProcess:
    (process := multiprocessing.get_context("fork").Process(target=task)).start()
    return process


def _work(serve: Callable[[Board, Callable[[], None]], None], board: Board, row: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # Until the server sets handlers of its own.
        signal.signal(number, signal.SIG_IGN)
    board.row = row
    board.add("pid", os.getpid())
    devices.neighbours.count, devices.neighbours.are_idle = board.workers, board.others_are_idle
    try:
        serve(board, partial(board.add, "warm", 1))
    except TextkinError as error:
        log.error("%s", error)
        sys.exit(1)
