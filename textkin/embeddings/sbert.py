"""`sbert`: sentence-transformers models, following each model's own settings."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from textkin.embeddings.encoder import Embedding, Encoder, Role
from textkin.embeddings.prompts import read_prompts
from textkin.embeddings.spec import Spec
from textkin.embeddings.transformer import Recipe, TransformerEncoder, pin, pipeline_limit
from textkin.embeddings.truncation import TruncatedEncoder
from textkin.errors import InputError, ModelError
from textkin.runtime import head, torch
from textkin.runtime.engines import RunOptions, check_runnable, open_engine
from textkin.runtime.hub import ModelFiles, locate
from textkin.runtime.models import describe
from textkin.runtime.network import Readout
from textkin.runtime.pipeline import Module, Pipeline
from textkin.runtime.tokenizer import chat_frame, load_tokenizer

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class SbertOptions(RunOptions):
    revision: str | None = None
    max_tokens: int | None = None
    query_prompt: str | None = None
    document_prompt: str | None = None
    truncate_dim: int | Literal["none"] | None = None
    chat_template: bool = True


def load(spec: Spec) -> Encoder:
    options = spec.read(SbertOptions)
    files = locate(
        spec.model or DEFAULT_MODEL, options.revision, lambda found: _check(Pipeline(found), options)
    )
    pipeline, spec = Pipeline(files), pin(spec, files)
    prompts = read_prompts(pipeline, options.query_prompt, options.document_prompt)
    tail = _own_tail(pipeline, options)
    if tail and not all(module.has_readable_weights for module in tail):
        tail = None
    encoder: Encoder
    if pipeline.kinds[0] == "Transformer":
        encoder = _transformer(spec, pipeline, prompts, tail, options)
    elif tail is not None and pipeline.network.safetensors:
        from textkin.embeddings.static import StaticEncoder

        encoder = StaticEncoder(spec, pipeline, prompts, head.module_steps(tail))
    else:
        encoder = _UnlimitedEncoder(spec, files, prompts, options)
    return _truncated(encoder, pipeline, options.truncate_dim)


def _own_tail(pipeline: Pipeline, options: SbertOptions) -> list[Module] | None:
    """The modules after pooling, if textkin can run the whole model without sentence-transformers."""
    if pipeline.kinds[0] == "StaticEmbedding":
        tail = pipeline.modules[1:]
    elif (
        pipeline.pooling
        and describe(pipeline.network.settings("config.json"))
        and not (pipeline.has_chat_template and options.chat_template)
        and (
            pipeline.pools_prompt
            or not any(read_prompts(pipeline, options.query_prompt, options.document_prompt).values())
        )
    ):
        tail = pipeline.modules[2:]
    else:
        return None
    return tail if all(map(head.runs_in_numpy, tail)) else None


def _check(pipeline: Pipeline, options: SbertOptions) -> None:
    runs_here = _own_tail(pipeline, options) is not None
    if pipeline.kinds[0] == "Transformer":
        check_runnable(pipeline.network, runs_here, options)
    elif not runs_here:
        torch.require_torch(pipeline.files)


def _transformer(
    spec: Spec, pipeline: Pipeline, prompts: dict[Role, str], tail: list[Module] | None, options: SbertOptions
) -> Encoder:
    files, network = pipeline.files, pipeline.network
    recipe = Recipe(
        limit=pipeline_limit(pipeline, options.max_tokens),
        lower=pipeline.settings.get("do_lower_case", False),
        prompts=prompts,
        normalise=pipeline.kinds[-1] == "Normalize",
        pooling={
            "modules": pipeline.kinds,
            "modes": pipeline.pooling_modes,
            "include_prompt": pipeline.pools_prompt,
        },
    )
    tokenizer, model = load_tokenizer(network, lower=recipe.lower), describe(network.settings("config.json"))
    if tail is not None and model and pipeline.pooling:
        readout = Readout((len(model.layers),), 1.0, pipeline.pooling)
        engine = open_engine(network, readout, tokenizer, recipe.limit, options)
        steps = head.module_steps(tail[:-1] if recipe.normalise else tail)
        return TransformerEncoder(spec, files, tokenizer, engine, recipe, steps)
    engine, frames = open_engine(files, None, tokenizer, recipe.limit, options), None
    if pipeline.has_chat_template and options.chat_template:
        frames = {
            role: chat_frame(files, tokenizer, torch.templated(engine, prompt, role))
            for role, prompt in prompts.items()
        }
    return TransformerEncoder(spec, files, tokenizer, engine, recipe, chat_frames=frames)


def _truncated(encoder: Encoder, pipeline: Pipeline, option: int | Literal["none"] | None) -> Encoder:
    asked = encoder.dim if option == "none" else option
    if asked and asked > encoder.dim:
        raise InputError(
            t"truncate_dim={asked} is more than the model's {encoder.dim} dimensions. Lower it.",
            param="encoder",
        )
    saved, config = min(pipeline.saved.get("truncate_dim") or 0, encoder.dim), pipeline.modules[0].config
    # model2vec orders its dimensions by PCA, so the leading ones stand alone there too.
    allows = any(config.get(key) for key in ("is_matryoshka", "matryoshka_dimensions", "apply_pca"))
    if not (saved or allows or isinstance(option, int)):
        return encoder
    # Collections exist whose static model was cut to its saved size, with no word of it in their fingerprint.
    implied = None if isinstance(encoder, TransformerEncoder) else saved
    return TruncatedEncoder(encoder, asked or saved or encoder.dim, implied=implied)


class _UnlimitedEncoder(Encoder):
    """A model that is no transformer, such as averaged word vectors, and so reads text of any length."""

    def __init__(
        self, spec: Spec, files: ModelFiles, prompts: dict[Role, str], options: SbertOptions
    ) -> None:
        self._model = torch.sentence_transformer(files, options.chosen_device)
        if (self._model.max_seq_length or math.inf) < 100_000:
            raise ModelError(
                t"{files.name} starts with a module that would cut long texts short. Choose another model."
            )
        if hasattr(self._model.tokenizer, "no_truncation"):
            self._model.tokenizer.no_truncation()
        self.spec, self.dim = spec, self._model.encode(["a"]).shape[1]
        self._prompts, self._weights = prompts, files.digest

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {"encoder": self.spec.name, "weights": self._weights, "prompts": self._prompts}

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        vectors = self._model.encode(texts, prompt=self._prompts[role], show_progress_bar=False)
        return Embedding.of(np.asarray(vectors, np.float32).reshape(len(texts), self.dim))
