"""`bert`: a plain BERT-family model's hidden states, pooled."""

import re
from dataclasses import dataclass
from typing import Literal

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.spec import Spec
from textkin.embeddings.transformer import Recipe, TransformerEncoder, pin, token_limit
from textkin.errors import InputError, ModelError
from textkin.runtime.engines import RunOptions, check_runnable, open_engine
from textkin.runtime.hub import locate
from textkin.runtime.network import Pooling, Readout
from textkin.runtime.tokenizer import load_tokenizer

DEFAULT_MODEL = "google-bert/bert-base-chinese"


@dataclass(frozen=True)
class BertOptions(RunOptions):
    layers: str = "last4"
    combine: Literal["mean", "sum"] = "mean"
    pooling: Pooling = "mean"
    max_tokens: int | None = None
    revision: str | None = None


def load(spec: Spec) -> Encoder:
    options = spec.read(BertOptions)
    files = locate(
        spec.model or DEFAULT_MODEL, options.revision, lambda found: check_runnable(found, True, options)
    )
    config = files.settings("config.json")
    depth = config.get("num_hidden_layers") or config.get("n_layers")
    if not depth:
        raise ModelError(t"{files.name} is not a BERT-family model. Try it as sbert:{files.name}.")
    layers = _layers(options.layers, depth)
    readout = Readout(layers, 1 / len(layers) if options.combine == "mean" else 1.0, options.pooling)
    tokenizer = load_tokenizer(files)
    # bert-base-chinese keeps case and has no capitals, so GPU and SSD would both be [UNK].
    if lower := not tokenizer.spells_capitals:
        tokenizer = load_tokenizer(files, lower=True)
    described = {"layers": layers, "scale": readout.scale, "pooling": readout.pooling}
    recipe = Recipe(
        token_limit(files, options.max_tokens), lower, {"query": "", "document": ""}, False, described
    )
    return TransformerEncoder(
        pin(spec, files),
        files,
        tokenizer,
        open_engine(files, readout, tokenizer, recipe.limit, options),
        recipe,
    )


def _layers(setting: str, depth: int) -> tuple[int, ...]:
    numbers = []
    if setting == "first-last":
        numbers = [1, depth]
    elif last := re.fullmatch(r"last(\d{0,3})", setting):
        numbers = list(range(max(1, depth + 1 - int(last[1] or 1)), depth + 1))
    elif re.fullmatch(r"-?\d{1,3}(\+-?\d{1,3})*", setting):
        numbers = [number + (depth + 1) * (number < 0) for number in map(int, setting.split("+"))]
    if not numbers or not all(0 <= number <= depth for number in numbers):
        raise InputError(
            t"layers is {setting!r}. "
            t"Use last4, last, first-last, or numbers from 0 to {depth} joined by +, such as 1+12 or -2.",
            param="encoder",
        )
    return tuple(sorted(set(numbers)))
