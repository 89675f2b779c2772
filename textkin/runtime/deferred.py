"""Starts a model on the CPU, and moves it to the GPU once there is enough work to pay for that."""

import logging
import threading
from collections.abc import Callable
from functools import cache

from textkin.errors import ModelError
from textkin.runtime import remote
from textkin.runtime.devices import choose_device, cores
from textkin.runtime.models.architecture import Architecture
from textkin.runtime.network import Engine, Floats, Rows
from textkin.runtime.torch.engine import GPU_CALLERS

log = logging.getLogger(__name__)

_WORTH_SECONDS = 2.5
"""About half of what importing torch, starting CUDA and loading a model take."""
_SLIGHT_SECONDS = 0.02
"""Calls that the CPU answers this soon never add up to a reason to make one of them wait."""
_PRODUCTS_A_SECOND = 1e11
"""Of one core, roughly."""

_is_due = threading.Event()


def prefer_gpu() -> None:
    """From now on, models go straight to the GPU: this process will run for long, or has paid for torch."""
    _is_due.set()


class DeferredEngine:
    callers = GPU_CALLERS

    def __init__(
        self, model: Architecture, on_cpu: Callable[[], Engine], on_gpu: Callable[[], Engine]
    ) -> None:
        self.dim, self.runtime, self.device, self.precision = model.width, "auto", "auto", "auto"
        self._on_cpu, self._on_gpu = cache(on_cpu), on_gpu
        self._seconds_a_token = model.layer_parameters / _PRODUCTS_A_SECOND / cores()
        self._seconds, self._lock = 0.0, threading.Lock()
        self._settled: Engine | None = None

    def run(self, rows: Rows, prompt_length: int = 0) -> Floats:
        engine = self._settled or self._choose(sum(map(len, rows)) * self._seconds_a_token)
        vectors = engine.run(rows, prompt_length)
        self.runtime, self.device, self.precision = engine.runtime, engine.device, engine.precision
        return vectors

    def _choose(self, seconds: float) -> Engine:
        with self._lock:
            self._seconds += seconds * (seconds > _SLIGHT_SECONDS)
            if not self._settled and (self._seconds > _WORTH_SECONDS or _is_due.is_set()):
                prefer_gpu()
                self._settled = self._gpu() or self._on_cpu()
            return self._settled or self._on_cpu()

    def _gpu(self) -> Engine | None:
        try:
            return self._on_gpu() if remote.address or choose_device("auto") != "cpu" else None
        except ModelError as error:
            log.warning("%s Until then, it runs on the CPU.", error)
            return None
