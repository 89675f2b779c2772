"""CUDA graphs: a network's hundreds of kernels, recorded once for each shape and launched as one."""

import gc
import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textkin.runtime.network import Floats

_KEPT = 128
_launching = threading.Lock()
"""A process can record only one graph at a time, and graphs that share memory have to take turns."""


class Graphs[Shape: Hashable]:
    def __init__(self, forward: Callable[[Tensor, Shape], Tensor], device: torch.device) -> None:
        self._forward, self._device = forward, device
        self._recorder = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._graph = lru_cache(_KEPT)(self._record)

    def run(self, batch: NDArray[Any], shape: Shape) -> Floats:
        """Waits for the result outside the lock, so that another thread can queue the next batch."""
        with _launching, torch.cuda.device(self._device):
            try:
                graph, inputs, outputs = self._graph(len(batch), shape)
            except RuntimeError:  # Likely for want of memory, which the other graphs hold.
                self._graph.cache_clear()
                self._pool = torch.cuda.graph_pool_handle()
                raise
            inputs.copy_(torch.from_numpy(batch), non_blocking=True)
            graph.replay()
            vectors = outputs.to("cpu", non_blocking=True)
            copied = torch.cuda.current_stream().record_event()
        copied.synchronize()
        return np.asarray(vectors)

    def _record(self, size: int, shape: Shape) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph, inputs = torch.cuda.CUDAGraph(), torch.zeros(size, dtype=torch.int32, device=self._device)
        self._recorder.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._recorder):
            self._forward(
                inputs, shape
            )  # Libraries set themselves up on first use, which cannot be recorded.
        # Freeing another model's graphs meanwhile would spoil the recording.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with torch.cuda.graph(graph, self._pool, self._recorder, capture_error_mode="thread_local"):
                return graph, inputs, self._forward(inputs, shape)
        finally:
            if was_collecting:
                gc.enable()
