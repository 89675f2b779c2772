"""What the routes share: the store, the enabled encoders, the queues and the jobs."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from flask import current_app

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import BUILT_IN, DEFAULT
from textkin.embeddings.reranker import load_reranker
from textkin.embeddings.transformer import load_vocabulary
from textkin.errors import InputError, TextkinError
from textkin.evaluation.comparison import DEFAULT_ENCODERS
from textkin.indexer.store import Store
from textkin.server.admission import Gate
from textkin.server.board import Board
from textkin.server.jobs import Jobs, hold
from textkin.server.settings import Settings

log = logging.getLogger(__name__)

_LIGHT_AT_ONCE = 32
"""Enough to fill the model's batches; more would only contend for Python's lock."""
_HEAVY_AT_ONCE = 4
_LONG_TEXT = "warm up " * 300
"""Several batches long, which opens the model as concurrent requests use it."""


class Service:
    def __init__(
        self, store: Store, settings: Settings, board: Board, work: Mapping[str, Callable[..., object]]
    ) -> None:
        """`work` does the jobs of each queue, given this service and then what `Work` is given."""
        self.store, self.settings, self.board = store, settings, board
        self.enabled = settings.encoders or list(BUILT_IN)
        """Encoder specs; the first is the default."""
        self.for_vectors = (settings.encoders or [DEFAULT])[0]
        """The default where the caller keeps the results, and so would not notice another encoder."""
        self.reranker, self.segmenter = settings.reranker, settings.segmenter
        # Long requests queue apart, so that they can never take all the places from searches.
        self.light = Gate("light", board, min(_LIGHT_AT_ONCE, max(settings.queue, 1)), settings.queue)
        self.heavy = Gate("heavy", board, _HEAVY_AT_ONCE, settings.queue // 4)
        self._held: object = board.workers > 1  # Then the supervisor holds it.
        self._holding = threading.Lock()
        self.jobs = {
            name: Jobs(store.scratch, board.token, name, partial(each, self), self._hold)
            for name, each in work.items()
        }
        self.warm = threading.Event()

    def encoder(self, spec: str | None, param: str = "encoder") -> Encoder:
        """A client's spec is only ever compared, never parsed, so it cannot reach a path or a model."""
        if spec is not None and spec not in self.enabled:
            raise InputError(
                t"That encoder is not enabled here. Choose from {', '.join(self.enabled)}, "
                t"or ask the operator to add it with `textkin serve --encoder`.",
                param=param,
            )
        return self.store.encoders.get(spec or self.enabled[0])

    def encoders(self, specs: list[str] | None) -> dict[str, Encoder]:
        """For a comparison. `all` stands for every enabled one."""
        named = specs or self.settings.encoders or DEFAULT_ENCODERS
        return {
            spec: self.encoder(spec, "encoders")
            for name in named
            for spec in (self.enabled if name == "all" else [name])
        }

    def warm_up(self) -> None:
        """Loads what the operator named and what the collections use. A failure leaves the rest usable."""

        def attempt(step: Callable[[], object]) -> None:
            try:
                step()
            except TextkinError as error:
                log.warning("%s", error)

        def load(spec: str) -> None:
            with suppress(InputError):  # One that cannot encode before it is fitted is loaded all the same.
                load_vocabulary(encoder := self.store.encoders.get(spec))
                encoder.embed([_LONG_TEXT])

        def collections() -> None:
            for info in self.store.collections():
                attempt(self.store[info.name].warm_up)
                if info.encoder:
                    attempt(partial(load, info.encoder))

        try:
            for spec in self.settings.encoders:
                attempt(partial(load, spec))
            if self.reranker:
                attempt(lambda: load_reranker(self.reranker or "")("warm", ["up"]))
            attempt(collections)
        finally:
            self.warm.set()

    def _hold(self) -> None:
        with self._holding:
            self._held = self._held or hold(self.store.scratch, self.board.token)


def service() -> Service:
    found: Service = current_app.extensions["textkin"]
    return found
