"""Batches through an encoder on Ray Data, which schedules, holds back the input and repeats lost work."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from textkin.distributed.connection import connected
from textkin.embeddings.encoder import Encoder, State
from textkin.embeddings.registry import load_encoder
from textkin.errors import ConflictError, InputError, ModelError, StorageError, TextkinError, require
from textkin.indexer.writing import Encode, encode_batch

_RESTARTS = 5
"""Of each worker. Ray Data would go on for ever with a batch that kills whoever takes it."""


def on_ray(address: str) -> Encode:
    """For `Store.index_files(..., encode=on_ray(address))`. The address is HOST:PORT, `auto` or `local`."""
    # A small job never reaches Ray, so its absence is told now. It may not be imported before it starts.
    if not find_spec("ray"):
        require("ray", extra="cluster", purpose="Encoding on Ray")
    return partial(map_on_ray, address, encode_batch)


def map_on_ray[Batch, Done](
    address: str, work: Callable[[Encoder, Batch], Done], encoder: Encoder, batches: Iterable[Batch]
) -> Iterator[Done]:
    """`work` on each batch, in any order. Ray is not touched if there are none."""
    # On this machine's disk, the input can be read again after a fault, and no other machine needs the files.
    with tempfile.TemporaryDirectory() as folder:
        if not (paths := _spool(batches, Path(folder))):
            return
        with connected(address) as ray:
            try:
                with closing(_results(ray, paths, work, encoder)) as rows:
                    for row in rows:
                        if isinstance(done := pickle.loads(row["payload"]), TextkinError):
                            raise type(done)(t"On a Ray worker: {done}", param=done.param, **done.details)
                        yield done
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1].partition(". ")[0]
                raise ModelError(
                    t"Ray failed ({cause}). Check that every machine has this textkin "
                    t"and enough memory, then run the command again: finished batches are kept."
                ) from error


def _spool(batches: Iterable[object], folder: Path) -> list[str]:
    paths: list[str] = []
    for number, batch in enumerate(batches):
        try:
            (path := folder / str(number)).write_bytes(pickle.dumps(batch))
        except OSError as error:
            raise StorageError(
                t"Cannot hold the input in {folder} ({error.strerror}). Set TMPDIR to a larger disk."
            ) from error
        paths.append(str(path))
    return paths


def _results(ray: Any, paths: list[str], work: Callable[..., object], encoder: Encoder) -> Any:
    resources = ray.cluster_resources()
    on_gpus = resources.get("GPU", 0) >= 1 and _can_use_gpu(encoder)
    if not (workers := min(len(paths), int(resources.get("GPU" if on_gpus else "CPU", 0)))):
        raise InputError(
            "The Ray cluster has no processors to offer. Start a worker with `ray start`.", param="ray"
        )
    dataset = ray.data.from_items(paths, override_num_blocks=len(paths))
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    read = dataset.map(_read, num_cpus=0, label_selector=here, compute=ray.data.TaskPoolStrategy(size=1))
    encoded = read.map(
        _Worker,
        fn_constructor_args=(_Recipe(str(encoder.spec), dict(encoder.state()), encoder.fingerprint), work),
        compute=ray.data.ActorPoolStrategy(
            min_size=1, initial_size=workers, max_size=workers, max_tasks_in_flight_per_actor=2
        ),
        num_cpus=1,
        num_gpus=int(on_gpus),
        max_restarts=_RESTARTS,
        runtime_env={"env_vars": {"TEXTKIN_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}},
    )
    yield from encoded.iter_rows()


def _can_use_gpu(encoder: Encoder) -> bool:
    options = encoder.spec.options
    held_to_cpu = (
        options.get("device") == "cpu"
        or options.get("precision") == "int8"
        or options.get("runtime") == "onnx"
    )
    return encoder.spec.name not in ("tfidf", "word2vec") and not held_to_cpu


def _read(row: dict[str, str]) -> dict[str, bytes]:
    return {"payload": Path(row["item"]).read_bytes()}


@dataclass(frozen=True)
class _Recipe:
    spec: str
    state: State
    fingerprint: dict[str, Any]

    def load(self) -> Encoder:
        encoder = load_encoder(self.spec).restore(self.state)
        if encoder.fingerprint != self.fingerprint:
            raise ConflictError(
                t"{self.spec} gives other vectors there. Give every machine the same files and textkin."
            )
        return encoder


class _Worker:
    def __init__(self, recipe: _Recipe, work: Callable[..., object]) -> None:
        self._recipe, self._work = recipe, work
        self._encoder: Encoder | None = None

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            self._encoder = self._encoder or self._recipe.load()
            done = self._work(self._encoder, pickle.loads(row["payload"]))
        except TextkinError as error:  # Sent back as a result, so that it reaches the user in its own words.
            done = error
        except Exception as error:  # Ray would bury it under advice about its own settings.
            done = ModelError(
                t"{self._recipe.spec} failed ({error!r}). Fix that, then run the command again: "
                t"finished batches are kept."
            )
        return {"payload": pickle.dumps(done)}
