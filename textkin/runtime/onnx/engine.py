"""Runs a compiled graph on the CPU."""

import threading
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np
import onnxruntime

from textkin.errors import ModelError
from textkin.runtime.batching import BatchScheduler
from textkin.runtime.devices import cores
from textkin.runtime.network import Floats, Pooling, Rows

_BATCH_TOKENS = 256
"""Small enough for a batch's activations to stay in one core's cache."""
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
            f"A compiled model is damaged ({error}). Delete {graph.parent} to compile it again."
        ) from error


def pool_tokens(states: Floats, pooling: Pooling) -> Floats:
    # Not in the graph, where the order of a sum, and so its rounding, depends on the batch's size.
    if pooling == "cls":
        return np.asarray(states[0])
    pooled: Floats = states.sum(axis=0) / np.float32(len(states)) if pooling == "mean" else states.max(axis=0)
    return pooled


class EmbeddingTables:
    """Looks tokens up outside the graph, so that only the rows in use are ever in memory."""

    def __init__(self, folder: Path) -> None:
        self._words: Floats = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._positions: Floats = np.load(folder / "positions.npy")
        self.width: int = self._words.shape[1]

    def inputs(self, rows: Rows) -> dict[str, np.ndarray]:
        """What the graph takes: the tokens end to end, and the way to a row for each text and back."""
        lengths = np.array([len(row) for row in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        places, padded = np.argwhere(real), np.zeros(real.shape, np.int64)
        padded[real] = np.arange(len(places))
        embedded = self._words[list(chain.from_iterable(rows))]
        embedded += self._positions[places[:, 1]]
        mask = np.where(real, np.float32(0), np.float32(-1e30))[:, None, None].repeat(real.shape[1], axis=2)
        return {
            "embeddings": embedded,
            "padded": padded,
            "mask": mask,
            "unpadded": np.ascontiguousarray(places),
        }


class OnnxEngine:
    """Gives each core a batch of its own, or all cores to a lone batch."""

    runtime = "onnx"
    device = "cpu"

    def __init__(
        self, graph: Path | bytes, tables: EmbeddingTables, pooling: Pooling, precision: str
    ) -> None:
        self.precision, self.dim = precision, tables.width
        self._graph, self._tables, self._cores = graph, tables, cores()
        self._pooling = pooling
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._opening = threading.Lock()
        self._scheduler = BatchScheduler(self._run_batch, self._cores, _BATCH_TOKENS, padding=1)

    def run(self, rows: Rows, prompt_length: int = 0) -> Floats:
        return self._scheduler.run(rows, 0, self.dim)

    def _run_batch(self, rows: Rows, _prompt_length: int, alone: bool) -> Floats:
        session = self._session(min(self._cores, _THREADS_ON_ONE_BATCH) if alone else 1)
        [states] = session.run(None, self._tables.inputs(rows))
        edges = pairwise(accumulate(map(len, rows), initial=0))
        return np.array([pool_tokens(states[start:end], self._pooling) for start, end in edges])

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        with self._opening:
            if threads not in self._sessions:
                self._sessions[threads] = open_session(self._graph, threads)
            return self._sessions[threads]
