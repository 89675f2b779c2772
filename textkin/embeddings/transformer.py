"""What `sbert` and `bert` share: prompts, windows over long texts, and passages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Embedding, Encoder, Role, Span
from textkin.embeddings.spec import Spec
from textkin.errors import InputError
from textkin.runtime.batching import chunk_texts
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models import describe
from textkin.runtime.network import Engine, Floats
from textkin.runtime.tokenizer import EXCERPT_CHARACTERS, Tokenizer
from textkin.text.checks import has_content
from textkin.text.passages import split_passages


@dataclass(frozen=True)
class Recipe:
    """The settings around a network that decide its vectors."""

    limit: int
    lower: bool
    prompts: Mapping[Role, str]
    normalise: bool
    pooling: object
    """A description, in JSON, of how the engine pools."""


class TransformerEncoder(Encoder):
    def __init__(
        self, spec: Spec, files: ModelFiles, tokenizer: Tokenizer, engine: Engine, recipe: Recipe
    ) -> None:
        self.spec, self.dim = pin(spec, files), engine.dim
        self.engine, self.tokenizer, self.recipe = engine, tokenizer, recipe
        self._weights = files.digest
        self._room = recipe.limit - len(tokenizer.opening) - len(tokenizer.closing)
        self._prompt_lengths = {
            role: len(tokenizer.ids([prompt.rstrip()])[0]) if prompt else 0
            for role, prompt in recipe.prompts.items()
        }
        if max(self._prompt_lengths.values()) >= self._room - 1:
            raise InputError(
                f"The prompt leaves no room for text in {recipe.limit} tokens. Shorten it.", param="encoder"
            )

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {"encoder": self.spec.name, "weights": self._weights, **vars(self.recipe)}

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        tokenizer, prompt, skip = self.tokenizer, self.recipe.prompts[role], self._prompt_lengths[role]
        rows: list[list[int]] = []
        known, windows, sizes = np.empty(len(texts), np.bool_), np.ones(len(texts), np.int32), []
        for number, ids in enumerate(tokenizer.ids([prompt + text for text in texts])):
            own = ids[skip:]
            known[number] = has_content(texts[number]) and not tokenizer.meaningless.issuperset(own)
            count = windows[number] = max(1, -(-len(own) // (self._room - skip)))
            # Windows of equal size: a last one of a few tokens would be mostly noise.
            for start, end in pairwise(len(own) * place // count for place in range(count + 1)):
                rows.append([*tokenizer.opening, *ids[:skip], *own[start:end], *tokenizer.closing])
                sizes.append(end - start)
        vectors = self._normalised(self.engine.run(rows, skip and skip + len(tokenizer.opening)))
        tokens = np.fromiter(map(len, rows), np.int32, len(rows))
        if len(rows) > len(texts):
            firsts = windows.cumsum() - windows
            tokens = np.add.reduceat(tokens, firsts).astype(np.int32)
            weights = np.array(sizes, np.float32).clip(1)[:, None]
            weights /= np.add.reduceat(weights, firsts).repeat(windows, axis=0)
            vectors = self._normalised(np.add.reduceat(vectors * weights, firsts))
        return Embedding(vectors, known, windows, tokens)

    def passages(self, texts: Sequence[str]) -> list[list[Span]]:
        room = self._room - self._prompt_lengths["document"]
        spans = [[(0, len(text))] for text in texts]
        # A character can become several tokens. A text that slips through is still pooled over windows.
        long = [number for number, text in enumerate(texts) if len(text) > room // 2]
        long_texts = [texts[number] for number in long]
        for chunk in chunk_texts(long_texts):
            for number, starts in zip(long[chunk], self.tokenizer.starts(long_texts[chunk]), strict=True):
                spans[number] = split_passages(texts[number], starts, room)
        return spans

    def _normalised(self, vectors: Floats) -> Floats:
        if self.recipe.normalise:
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        return vectors


def load_vocabulary(encoder: Encoder) -> None:
    """Otherwise a model reads only the excerpts that it needs, and pauses for the whole once it is busy."""
    encoder.passages(["a".ljust(EXCERPT_CHARACTERS + 1)])


def pin(spec: Spec, files: ModelFiles) -> Spec:
    return replace(spec, model=files.name).having(revision=files.revision)


def token_limit(files: ModelFiles, preferred: int | None) -> int:
    """The preferred length or the tokenizer's, and never more than the model has positions for."""
    config = files.settings("config.json")
    counts_from_padding = any(kind in config.get("model_type", "") for kind in ("roberta", "mpnet"))
    offset = model.first_position if (model := describe(config)) else 2 * counts_from_padding
    positions = config.get("max_position_embeddings")
    stated = preferred or files.settings("tokenizer_config.json").get("model_max_length") or 1 << 30
    return int(min(stated, positions - offset if positions else 8192))
