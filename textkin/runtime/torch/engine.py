"""Feeds a torch network batches that fit in memory, in half precision for as long as that holds."""

import logging
import threading
from collections.abc import Callable

import numpy as np

from textkin.errors import ModelError, require
from textkin.runtime.batching import BatchScheduler, plan_batches
from textkin.runtime.network import Floats, Rows

log = logging.getLogger(__name__)

Network = Callable[[Rows, int], Floats]
"""A batch of token ids and the prompt's length, to a vector for each row."""

GPU_BATCH_TOKENS = 65536
GPU_CALLERS = 4
"""Threads that tokenise and hand over batches, so that a GPU always has its next one waiting."""


class TorchEngine:
    runtime = "torch"

    def __init__(
        self, load: Callable[[str], Network], device: str, precision: str, *, is_packed: bool = False
    ) -> None:
        """`load` gives the network in a precision. One that `is_packed` pads nothing, and suits threads."""
        self._torch = require("torch", extra="torch", purpose="This model")
        self.device, self.precision, self._load = device, precision, load
        self.callers = 1 if device == "cpu" else GPU_CALLERS
        self._budget, self._padding = 2048 if device == "cpu" else GPU_BATCH_TOKENS, 1 if is_packed else 0.25
        workers = 2 if is_packed and device != "cpu" else 1
        self._scheduler = BatchScheduler(self._run_within_memory, workers, self._budget, self._padding)
        self._widening = threading.Lock()
        try:
            self._network = load(precision)
            self.dim: int = self._run_batch([[0, 0]], 0).shape[1]
        except (self._torch.OutOfMemoryError, self._torch.AcceleratorError) as error:
            reason = str(error).splitlines()[0].partition(". ")[0]
            raise ModelError(
                f"{device} cannot load the model ({reason}). Free its memory, or use device=cpu."
            ) from error

    def run(self, rows: Rows, prompt_length: int = 0) -> Floats:
        return self._scheduler.run(rows, prompt_length, self.dim)

    def _run_within_memory(self, rows: Rows, prompt_length: int, alone: bool) -> Floats:
        size = len(rows) * max(map(len, rows))
        if size <= self._budget or len(rows) == 1:
            try:
                return self._run_batch(rows, prompt_length)
            except RuntimeError as error:
                if not self._is_out_of_memory(error):
                    raise
                if len(rows) == 1:
                    raise ModelError(
                        f"{self.device} has no memory left for even one text. Free some, or use device=cpu."
                    ) from error
            self._budget = min(self._budget, size // 2)
        # Outside the handler, whose traceback holds on to the failed batch's tensors.
        vectors = np.empty((len(rows), self.dim), np.float32)
        for batch in plan_batches([len(row) for row in rows], self._budget, padding=self._padding):
            vectors[batch] = self._run_within_memory([rows[each] for each in batch], prompt_length, alone)
        return vectors

    def _is_out_of_memory(self, error: RuntimeError) -> bool:
        """CUDA and cuBLAS allocate for themselves too, and their failures have no type of their own."""
        said = any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
        return said or isinstance(error, self._torch.OutOfMemoryError)

    def _run_batch(self, rows: Rows, prompt_length: int) -> Floats:
        is_half = self.precision == "fp16"
        vectors = self._network(rows, prompt_length)
        if not is_half or np.isfinite(vectors).all():
            return vectors
        with self._widening:
            if self.precision == "fp16":
                log.warning("This model overflows half precision, so it continues in fp32.")
                self._network = self._load("fp32")
                self.precision = "fp32"
        return self._network(rows, prompt_length)
