"""`granite` and `granite-fast`: IBM's multilingual models, less a fixed mean vector, at length 1.

As published, these models give even unrelated texts a high cosine. Without the part that all texts share,
unrelated ones lie near 0.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.spec import Spec
from textkin.embeddings.transformer import Recipe, TransformerEncoder, pin, token_limit
from textkin.errors import InputError
from textkin.runtime import head
from textkin.runtime.cache import digest
from textkin.runtime.engines import RunOptions, check_runnable, open_engine
from textkin.runtime.hub import locate
from textkin.runtime.network import Floats, Readout
from textkin.runtime.tokenizer import load_tokenizer


@dataclass(frozen=True)
class Checkpoint:
    model: str
    revision: str
    digest: str
    """Of the files, by which a copy in a folder is recognised."""


CHECKPOINTS = {
    "granite": Checkpoint(
        "ibm-granite/granite-embedding-97m-multilingual-r2",
        "d0638e6c9b1f30388df3fd3187951b547c422883",
        "f53c37c3901b4419247ef2d6",
    ),
    "granite-fast": Checkpoint(
        "ibm-granite/granite-embedding-107m-multilingual",
        "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
        "c381f2756aa320b3c1beb538",
    ),
}


@dataclass(frozen=True)
class GraniteOptions(RunOptions):
    max_tokens: int | None = None


def load(spec: Spec) -> Encoder:
    options, checkpoint = spec.read(GraniteOptions), CHECKPOINTS[spec.name]
    other_model = InputError(
        t"{spec.name} is always {checkpoint.model}, and {spec.model} is not a folder with a copy of it. "
        t"For another model, write sbert:{spec.model}.",
        param="encoder",
    )
    if spec.model and not Path(spec.model).expanduser().is_dir():
        raise other_model
    files = locate(
        spec.model or checkpoint.model,
        checkpoint.revision,
        lambda found: check_runnable(found, True, options),
    )
    if spec.model and files.digest != checkpoint.digest:
        raise other_model
    mean = mean_vector(spec.name)
    pooling = {"modes": ["cls"], "mean": digest(mean.tolist())}
    recipe = Recipe(
        token_limit(files, options.max_tokens), False, {"query": "", "document": ""}, True, pooling
    )
    tokenizer = load_tokenizer(files)
    readout = Readout((files.settings("config.json")["num_hidden_layers"],), 1.0, "cls")
    engine = open_engine(files, readout, tokenizer, recipe.limit, options)
    steps = [head.normalise, lambda vectors: vectors - mean]
    return TransformerEncoder(
        pin(spec, files) if spec.model else spec, files, tokenizer, engine, recipe, steps
    )


def mean_vector(name: str) -> Floats:
    """The mean of the model's unit vectors over the built-in sample. Shipped, so that it never varies."""
    return np.array(json.loads(Path(__file__).with_name("granite_means.json").read_bytes())[name], np.float32)
