"""`sbert`: sentence-transformers models, following each model's own settings."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Embedding, Encoder, Role
from textkin.embeddings.spec import Spec
from textkin.embeddings.transformer import Recipe, TransformerEncoder, pin, token_limit
from textkin.errors import ModelError
from textkin.runtime.devices import choose_device
from textkin.runtime.engines import RunOptions, open_engine
from textkin.runtime.hub import ModelFiles, locate
from textkin.runtime.models import describe
from textkin.runtime.network import Readout
from textkin.runtime.tokenizer import load_tokenizer

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# These families were trained with prompts that their model cards give and their files do not.
_CARD_PROMPTS = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": {
        "query": "query: ",
        "document": "passage: ",
    },
    r"bge-(small|base|large)-en(-v1\.5)?": {
        "query": "Represent this sentence for searching relevant passages: "
    },
    r"bge-(small|base|large)-zh(-v1\.5)?": {"query": "为这个句子生成表示以用于检索相关文章："},
}
_POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}


@dataclass(frozen=True)
class SbertOptions(RunOptions):
    revision: str | None = None
    max_tokens: int | None = None
    query_prompt: str | None = None
    document_prompt: str | None = None


def load(spec: Spec) -> Encoder:
    options = spec.read(SbertOptions)
    files = locate(spec.model or DEFAULT_MODEL, options.revision)
    modules = files.settings("modules.json") or [
        {"type": "Transformer", "path": ""},
        {"type": "Pooling", "path": "1_Pooling"},
    ]
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    prompts = _prompts(files, options)
    if kinds[0] != "Transformer":
        return _UnlimitedEncoder(spec, files, prompts, options)

    network = ModelFiles(files.name, files.revision, files.folder / modules[0]["path"])
    settings = network.settings("sentence_bert_config.json")
    pooling = (
        files.settings(f"{modules[kinds.index('Pooling')]['path']}/config.json") if "Pooling" in kinds else {}
    )
    modes, pools_prompt = _pooling_modes(pooling), pooling.get("include_prompt", True)
    normalise = kinds[-1] == "Normalize"
    recipe = Recipe(
        limit=token_limit(network, options.max_tokens or settings.get("max_seq_length")),
        lower=settings.get("do_lower_case", False),
        prompts=prompts,
        normalise=normalise,
        pooling={"modules": kinds, "modes": modes, "include_prompt": pools_prompt},
    )
    tokenizer, model = load_tokenizer(network, lower=recipe.lower), describe(network.settings("config.json"))
    plain = kinds == ["Transformer", "Pooling", *["Normalize"] * normalise] and (
        pools_prompt or not any(prompts.values())
    )
    if model and plain and modes in (["mean"], ["cls"], ["max"]):
        engine = open_engine(
            network, Readout((len(model.layers),), 1.0, modes[0]), tokenizer, recipe.limit, options
        )
    else:
        engine = open_engine(files, None, tokenizer, recipe.limit, options)
    return TransformerEncoder(spec, files, tokenizer, engine, recipe)


def _pooling_modes(pooling: dict[str, Any]) -> list[Any]:
    if mode := pooling.get("pooling_mode"):
        return [mode] if isinstance(mode, str) else mode
    flags = [
        key.removeprefix("pooling_mode_")
        for key, on in pooling.items()
        if key.startswith("pooling_mode_") and on
    ]
    return [_POOLING_FLAGS.get(flag, flag) for flag in flags] or ["mean"]


def _prompts(files: ModelFiles, options: SbertOptions) -> dict[Role, str]:
    settings = files.settings("config_sentence_transformers.json")
    named = {name: prompt for name, prompt in (settings.get("prompts") or {}).items() if prompt}
    if not named:
        # A folder may have been renamed, but its config remembers where it came from.
        names = f"{files.name}/{files.settings('config.json').get('_name_or_path', '')}"
        parts = re.split(r"[/\\_]|--", names.lower())
        named = next(
            (card for family, card in _CARD_PROMPTS.items() if any(re.fullmatch(family, p) for p in parts)),
            {},
        )
    default = named.get(settings.get("default_prompt_name"), "")
    query = named.get("query", default)
    document = named.get("document") or named.get("passage") or named.get("corpus") or default
    return {
        "query": query if options.query_prompt is None else options.query_prompt,
        "document": document if options.document_prompt is None else options.document_prompt,
    }


class _UnlimitedEncoder(Encoder):
    """A model that is no transformer, such as static embeddings, and so reads text of any length."""

    def __init__(
        self, spec: Spec, files: ModelFiles, prompts: dict[Role, str], options: SbertOptions
    ) -> None:
        from textkin.runtime.torch import sentence_transformer

        self._model = sentence_transformer(files, choose_device(options.device))
        if (self._model.max_seq_length or math.inf) < 100_000:
            raise ModelError(
                f"{files.name} starts with a module that would cut long texts short. Choose another model."
            )
        if hasattr(self._model.tokenizer, "no_truncation"):
            self._model.tokenizer.no_truncation()
        self.spec, self.dim = pin(spec, files), self._model.encode(["a"]).shape[1]
        self._prompts, self._weights = prompts, files.digest

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {"encoder": self.spec.name, "weights": self._weights, "prompts": self._prompts}

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        vectors = self._model.encode(texts, prompt=self._prompts[role], show_progress_bar=False)
        return Embedding.of(np.asarray(vectors, np.float32).reshape(len(texts), self.dim))
