"""Engines that run in another process of this machine, so that a GPU holds one copy of a model for many."""

import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener

from textkin.errors import ModelError, TextkinError
from textkin.runtime.batching import BatchScheduler
from textkin.runtime.network import Engine, Floats, Rows
from textkin.runtime.torch.engine import GPU_BATCH_TOKENS, GPU_CALLERS

type Reply = tuple[Floats, str, str] | Exception
"""Vectors, with the device and the precision that gave them."""

address: str | None = None
"""Of the process that runs this one's models on the GPU, if there is one."""


def use(socket: str) -> None:
    """The socket's folder must be the user's alone, since what is sent over it is unpickled."""
    global address
    address = socket


class RemoteEngine:
    runtime = "torch"
    callers = GPU_CALLERS

    def __init__(self, load: Callable[[], Engine]) -> None:
        """`load` goes with every batch, so that a process which replaces a killed one can answer too."""
        self._load, self._idle = pickle.dumps(load), list[Connection]()
        self._scheduler = BatchScheduler(self._run_batch, 2, GPU_BATCH_TOKENS, padding=1)
        self.device = self.precision = ""
        self.dim: int = self._run_batch([[0, 0]], 0, False).shape[1]

    def run(self, rows: Rows, prompt_length: int = 0) -> Floats:
        return self._scheduler.run(rows, prompt_length, self.dim)

    def _run_batch(self, rows: Rows, prompt_length: int, _alone: bool) -> Floats:
        reply = self._ask((self._load, rows, prompt_length))
        if isinstance(reply, Exception):
            raise reply
        vectors, self.device, self.precision = reply
        return vectors

    def _ask(self, request: object) -> Reply:
        assert address
        for _ in range(2):
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = Client(address)
            try:
                connection.send(request)
                reply: Reply = connection.recv()
            except OSError, EOFError:
                self._idle.clear()
            else:
                self._idle.append(connection)
                return reply
        raise ModelError("The process that holds the GPU keeps ending. Check its memory, or use device=cpu.")


def serve(listener: Listener) -> None:
    """Answers on threads of its own."""
    global address
    address, engines, loading = None, dict[bytes, Engine](), threading.Lock()

    def run(load: bytes, rows: Rows, prompt_length: int) -> Reply:
        try:
            if load not in engines:
                with loading:
                    engines[load] = engines.get(load) or pickle.loads(load)()
            engine = engines[load]
            return engine.run(rows, prompt_length), engine.device, engine.precision
        except TextkinError as error:
            return error
        except Exception as error:  # Its own type could make the caller import torch.
            return ModelError(f"The GPU failed ({type(error).__name__}). Restart, or use device=cpu.")

    def answer(connection: Connection) -> None:
        with connection, suppress(OSError, EOFError):
            while True:
                connection.send(run(*connection.recv()))

    def accept() -> None:
        while True:
            threading.Thread(target=answer, args=[listener.accept()], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
