"""Cross-encoders, which read a query and a passage together: on the CPU engine where they compile."""

import threading
from collections.abc import Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from textkin.embeddings.transformer import pipeline_limit, split_windows
from textkin.errors import ModelError
from textkin.runtime import head, torch
from textkin.runtime.engines import RunOptions, check_runnable, compilable, open_engine
from textkin.runtime.hub import ModelFiles, locate
from textkin.runtime.models.architecture import Architecture
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats, Readout
from textkin.runtime.pipeline import Module, Pipeline
from textkin.runtime.tokenizer import load_tokenizer


def load_cross_encoder(model: str, options: RunOptions) -> CompiledCrossEncoder | TorchCrossEncoder:
    pipeline = Pipeline(locate(model, check=lambda files: _check(Pipeline(files), options)))
    _check_kind(pipeline)
    architecture, tail = compilable(pipeline.network, options), _own_tail(pipeline)
    if (
        architecture
        and tail is not None
        and all(module.has_readable_weights for module in pipeline.modules[:1] + tail)
    ):
        return CompiledCrossEncoder(pipeline, architecture, tail, options)
    return TorchCrossEncoder(pipeline, options.chosen_device)


class CompiledCrossEncoder:
    def __init__(
        self, pipeline: Pipeline, model: Architecture, tail: Sequence[Module], options: RunOptions
    ) -> None:
        files = pipeline.network
        self._tokenizer = load_tokenizer(files, lower=pipeline.settings.get("do_lower_case", False))
        self._prompt, self._activation = pipeline.default_prompt, head.ACTIVATIONS[_activation(pipeline)]
        self._steps = head.module_steps(tail) if tail else head.classifier_steps(model, Weights(files))
        if head.apply(self._steps, np.ones((1, model.width), np.float32)).size != 1:
            raise _several_labels(files)
        limit, pooling = (
            pipeline_limit(pipeline, None),
            pipeline.pooling if tail else model.classifier.pooling,
        )
        assert pooling
        self._room = limit - len(self._tokenizer.pair([], []))
        separator = self._tokenizer.type_separator if model.token_types else None
        readout = Readout((len(model.layers),), 1.0, pooling, pairs=True, separator=separator)
        self.engine = open_engine(files, readout, self._tokenizer, limit, options)

    def __call__(self, query: str, passages: list[str], *, sigmoid: bool = False) -> Floats:
        """A passage that does not fit beside the query is read in windows, and scores as the best of them."""
        query_ids, *passage_ids = self._tokenizer.ids([self._prompt + query, *passages])
        rows: list[list[int]] = []
        firsts = []
        for ids in passage_ids:
            asked = query_ids[: max(self._room // 2, self._room - len(ids))]
            firsts.append(len(rows))
            rows += [
                self._tokenizer.pair(asked, each) for each in split_windows(ids, self._room - len(asked))
            ]
        logits = head.apply(self._steps, self.engine.run(rows))[:, 0]
        activation = head.ACTIVATIONS["sigmoid"] if sigmoid else self._activation
        return activation(np.maximum.reduceat(logits, np.array(firsts, np.int64)))


class TorchCrossEncoder:
    def __init__(self, pipeline: Pipeline, device: str) -> None:
        self._network: Any = torch.cross_encoder(pipeline.files, device)
        self._network.max_seq_length = pipeline_limit(pipeline, None)
        self._lock = threading.Lock()
        try:
            probe = self("query", ["passage"])
        except ValueError as error:
            cause = (
                t"its chat template has no place for a query and a document"
                if pipeline.has_chat_template
                else t"it cannot score a query and a document"
            )
            raise ModelError(
                t"{pipeline.files.name} cannot rerank: {cause}. "
                t"Name a model that was saved as a sentence-transformers CrossEncoder."
            ) from error
        if probe.ndim != 1:
            raise _several_labels(pipeline.files)

    def __call__(self, query: str, passages: list[str], *, sigmoid: bool = False) -> Floats:
        with self._lock:  # Its tokenizer changes settings on every call.
            scores: Floats = self._network.predict(
                [(query, passage) for passage in passages],
                activation_fn=methodcaller("sigmoid") if sigmoid else None,
                show_progress_bar=False,
            )
        return scores


def _is_modular(pipeline: Pipeline) -> bool:
    """Whether modules of their own, not the transformer's head, give the score."""
    listed = bool(pipeline.files.settings("modules.json"))
    return listed and pipeline.saved.get("model_type") == "CrossEncoder" and len(pipeline.modules) > 1


def _has_head(pipeline: Pipeline, *endings: str) -> bool:
    return any(name.endswith(endings) for name in pipeline.modules[0].config.get("architectures") or [])


def _own_tail(pipeline: Pipeline) -> list[Module] | None:
    """The modules after pooling, if textkin can run them all; none where the transformer has the head."""
    if pipeline.has_chat_template or _activation(pipeline) not in head.ACTIVATIONS:
        return None
    if not _is_modular(pipeline):
        return [] if _has_head(pipeline, "ForSequenceClassification") else None
    tail = pipeline.modules[2:]
    pools = pipeline.pooling and (pipeline.pools_prompt or not pipeline.default_prompt)
    return tail if pools and tail and all(map(head.runs_in_numpy, tail)) else None


def _activation(pipeline: Pipeline) -> str:
    """sentence-transformers has kept this in three places over the years."""
    config = pipeline.modules[0].config
    return head.activation_name(
        pipeline.saved.get("activation_fn")
        or config.get("sentence_transformers", {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
        or "Sigmoid"
    )


def _check(pipeline: Pipeline, options: RunOptions) -> None:
    _check_kind(pipeline)
    check_runnable(pipeline.network, _own_tail(pipeline) is not None, options)


def _check_kind(pipeline: Pipeline) -> None:
    if not (_is_modular(pipeline) or _has_head(pipeline, "ForSequenceClassification", "ForCausalLM")):
        raise ModelError(
            t"{pipeline.files.name} is no cross-encoder. "
            t"Name one, such as cross-encoder/ms-marco-MiniLM-L6-v2."
        )


def _several_labels(files: ModelFiles) -> ModelError:
    return ModelError(t"{files.name} gives several labels, not one score. Name a reranking model.")
