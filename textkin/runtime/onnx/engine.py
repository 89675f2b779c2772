"""Runs a compiled graph on the CPU."""

import threading
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import onnxruntime

from textkin.errors import ModelError
from textkin.runtime.batching import BatchScheduler
from textkin.runtime.devices import cores, neighbours
from textkin.runtime.network import Floats, Pooling, Rows
from textkin.runtime.onnx.inputs import BATCH_TOKENS, Inputs

_THREADS_ON_ONE_BATCH = 8

onnxruntime.disable_telemetry_events()


def open_session(graph: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # The graph is written as it should run; the optimiser's fusions measured slower.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        if isinstance(graph, bytes):
            raise
        raise ModelError(
            t"A compiled model is damaged ({error}). Delete {graph.parent} to compile it again."
        ) from error


def pool_tokens(states: Floats, rows: Rows, pooling: Pooling) -> Floats:
    # Not in the graph, where the order of a sum, and so its rounding, depends on the batch's size.
    if len(states) == len(rows):
        return states
    texts = [states[start:end] for start, end in pairwise(accumulate(map(len, rows), initial=0))]
    if pooling == "mean":
        return np.array([text.sum(axis=0) / np.float32(len(text)) for text in texts])
    return np.array([text[0] if pooling == "cls" else text.max(axis=0) for text in texts])


class OnnxEngine:
    """Gives each core a batch of its own, or all cores to a lone batch."""

    runtime = "onnx"
    device = "cpu"

    def __init__(self, graph: Path | bytes, inputs: Inputs, precision: str) -> None:
        self.precision, self.dim = precision, inputs.model.width
        self._graph, self._inputs, self._cores = graph, inputs, cores()
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._opening = threading.Lock()
        self._scheduler = BatchScheduler(
            self._run_batch, self._cores, BATCH_TOKENS, padding=1, share=neighbours.share()
        )

    def run(self, rows: Rows, prompt_length: int = 0) -> Floats:
        return self._scheduler.run(rows, 0, self.dim)

    def _run_batch(self, rows: Rows, _prompt_length: int, alone: bool) -> Floats:
        session = self._session(min(self._cores, _THREADS_ON_ONE_BATCH) if alone else 1)
        [states] = session.run(None, self._inputs.feed(rows))
        return pool_tokens(states, rows, self._inputs.readout.pooling)

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        with self._opening:
            if threads not in self._sessions:
                self._sessions[threads] = open_session(self._graph, threads)
            return self._sessions[threads]
