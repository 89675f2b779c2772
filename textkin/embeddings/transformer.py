"""What the transformer encoders share: prompts, windows over long texts, and passages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Embedding, Encoder, Role, Span
from textkin.embeddings.spec import Spec
from textkin.errors import InputError
from textkin.files.outline import Outline
from textkin.runtime import head
from textkin.runtime.excerpts import EXCERPT_CHARACTERS
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models import describe
from textkin.runtime.network import Engine, Floats
from textkin.runtime.pipeline import Pipeline
from textkin.runtime.tokenizer import Frame, Tokenizer
from textkin.text.checks import has_content
from textkin.text.folding import DIGIT, HAN, LETTER, fold
from textkin.text.passages import split_texts

DEFAULT_MAX_TOKENS = 512
"""A longer window blurs a search, and attention's memory grows with its square."""


@dataclass(frozen=True)
class Recipe:
    """The settings around a network that decide its vectors. They are part of the fingerprint."""

    limit: int
    lower: bool
    prompts: Mapping[Role, str]
    normalise: bool
    pooling: object
    """A description, in JSON, of how token vectors become one."""


class TransformerEncoder(Encoder):
    def __init__(
        self,
        spec: Spec,
        files: ModelFiles,
        tokenizer: Tokenizer,
        engine: Engine,
        recipe: Recipe,
        steps: Sequence[head.Step] = (),
        chat_frames: Mapping[Role, Frame] | None = None,
    ) -> None:
        """`steps` follow the pooling. `chat_frames` take the place of the prompts and special tokens."""
        self.spec, self.engine, self.tokenizer, self.recipe = spec, engine, tokenizer, recipe
        self._weights, self._steps, self._chat_frames = files.digest, steps, chat_frames
        self.dim = head.apply(steps, np.ones((1, engine.dim), np.float32)).shape[1]
        self._frames = chat_frames or {
            role: Frame(tokenizer.opening, prompt, tokenizer.closing)
            for role, prompt in recipe.prompts.items()
        }
        self._prompt_ids = {
            role: tokenizer.ids([frame.prompt.rstrip()])[0] if frame.prompt else []
            for role, frame in self._frames.items()
        }
        self._room = {
            role: recipe.limit - len(frame.opening) - len(self._prompt_ids[role]) - len(frame.closing)
            for role, frame in self._frames.items()
        }
        if min(self._room.values()) <= 1:
            raise InputError(
                t"The prompt and special tokens leave no room for text in {recipe.limit} tokens. "
                t"Shorten the prompt, or raise max_tokens=.",
                param="encoder",
            )

    @property
    def fingerprint(self) -> dict[str, Any]:
        chat = {role: list(frame) for role, frame in (self._chat_frames or {}).items()}
        recipe = {**vars(self.recipe), **({"chat_template": chat} if chat else {})}
        return {"encoder": self.spec.name, "weights": self._weights, **recipe}

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        (opening, prompt, closing), prompt_ids = self._frames[role], self._prompt_ids[role]
        skip, room = len(prompt_ids), self._room[role]
        rows = self.tokenizer.ids([prompt + text for text in texts] if prompt else texts)
        own = [_after_prompt(ids, prompt_ids) for ids in rows] if skip else rows
        known = np.fromiter(map(partial(is_known, self.tokenizer), texts, own, strict=True), np.bool_)
        windows = np.ones(len(texts), np.int32)
        if max(map(len, rows), default=0) > skip + room:
            pieces = [split_windows(ids[skip:], room) for ids in rows]
            windows[:] = [*map(len, pieces)]
            rows = [ids[:skip] + piece for ids, each in zip(rows, pieces, strict=True) for piece in each]
        rows = [[*opening, *ids, *closing] for ids in rows]
        pooled = self.engine.run(rows, skip and skip + len(opening))
        vectors = self._normalised(head.apply(self._steps, pooled))
        tokens = np.fromiter(map(len, rows), np.int32, len(rows))
        if len(rows) > len(texts):
            firsts = windows.cumsum() - windows
            weights = (tokens - len(opening) - skip - len(closing)).clip(1).astype(np.float32)[:, None]
            tokens = np.add.reduceat(tokens, firsts).astype(np.int32)
            weights /= np.add.reduceat(weights, firsts).repeat(windows, axis=0)
            vectors = self._normalised(np.add.reduceat(vectors * weights, firsts))
        return Embedding(vectors, known, windows, tokens)

    def passages(
        self, texts: Sequence[str], limit: int | None = None, outlines: Sequence[Outline] = ()
    ) -> list[list[Span]]:
        room = self._room["document"]
        return split_texts(texts, self.tokenizer.starts, min(limit or room, room), outlines)

    def _normalised(self, vectors: Floats) -> Floats:
        return head.normalise(vectors) if self.recipe.normalise else vectors


def _after_prompt(ids: list[int], prompt_ids: list[int]) -> list[int]:
    """A prompt's last token can merge with the start of the text, as `:` and `cat` do into `:cat`."""
    merged = [token for token, usual in zip(ids, prompt_ids, strict=False) if token != usual]
    return merged + ids[len(prompt_ids) :]


def split_windows(ids: list[int], room: int) -> list[list[int]]:
    """As few windows as fit, of equal size: a last one of a few tokens would be mostly noise."""
    if len(ids) <= room:
        return [ids]
    count = -(-len(ids) // room)
    return [
        ids[start:end] for start, end in pairwise(len(ids) * place // count for place in range(count + 1))
    ]


def is_known(tokenizer: Tokenizer, text: str, ids: list[int]) -> bool:
    if not has_content(text) or tokenizer.meaningless.issuperset(ids):
        return False
    if tokenizer.reads_chinese or text.isascii():
        return True
    # An English vocabulary has some Chinese characters, or their bytes, but its model has learnt no Chinese.
    counts = np.bincount(fold(text).kinds, minlength=DIGIT + 1)
    return bool(counts[HAN] <= counts[LETTER] + counts[DIGIT])


def load_vocabulary(encoder: Encoder) -> None:
    """Otherwise a model reads only the excerpts that it needs, and pauses for the whole once it is busy."""
    encoder.passages(["a".ljust(EXCERPT_CHARACTERS + 1)])


def pin(spec: Spec, files: ModelFiles) -> Spec:
    return replace(spec, model=files.name).having(revision=files.revision)


def pipeline_limit(pipeline: Pipeline, asked: int | None) -> int:
    return token_limit(pipeline.network, asked, pipeline.settings.get("max_seq_length"))


def token_limit(files: ModelFiles, asked: int | None, saved: int | None = None) -> int:
    """What was asked for, or else the model's own length up to the default; never more than its positions."""
    config = files.settings("config.json")
    counts_from_padding = any(kind in config.get("model_type", "") for kind in ("roberta", "mpnet"))
    offset = model.first_position if (model := describe(config)) else 2 * counts_from_padding
    positions = config.get("max_position_embeddings")
    own = saved or files.settings("tokenizer_config.json").get("model_max_length") or DEFAULT_MAX_TOKENS
    return int(min(asked or min(own, DEFAULT_MAX_TOKENS), positions - offset if positions else 8192))
