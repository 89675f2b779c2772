"""Static models, such as model2vec's: a text's vector is the mean of its tokens' vectors."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from textkin.embeddings.encoder import Embedding, Encoder, Role
from textkin.embeddings.spec import Spec
from textkin.embeddings.transformer import is_known
from textkin.errors import ModelError
from textkin.runtime import head
from textkin.runtime.cache import cached
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models.weights import Weights
from textkin.runtime.pipeline import Pipeline
from textkin.runtime.tokenizer import load_tokenizer

_VERSION = 1


class StaticEncoder(Encoder):
    def __init__(
        self, spec: Spec, pipeline: Pipeline, prompts: dict[Role, str], steps: Sequence[head.Step]
    ) -> None:
        files = pipeline.network
        folder = cached("static", [_VERSION, files.digest], lambda draft: _write_table(files, draft))
        self._table = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._tokenizer = load_tokenizer(files, as_saved=True)
        if self._tokenizer.size > len(self._table):
            raise ModelError(t"{files.name} has fewer vectors than tokens. Fetch or save it again.")
        self._prompts, self._steps, self._weights = prompts, steps, pipeline.files.digest
        self.spec, self.dim = spec, head.apply(steps, self._table[:1]).shape[1]

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {"encoder": self.spec.name, "weights": self._weights, "prompts": self._prompts}

    def embed_batch(self, texts: list[str], role: Role) -> Embedding:
        rows = self._tokenizer.ids([self._prompts[role] + text for text in texts])
        counts, ids = np.fromiter(map(len, rows), np.int32), np.fromiter(chain.from_iterable(rows), np.int32)
        shares = (1 / counts.clip(1).astype(np.float32)).repeat(counts)
        bags = csr_matrix((shares, ids, np.r_[0, counts.cumsum()]), shape=(len(rows), len(self._table)))
        known = np.array(
            [is_known(self._tokenizer, *each) for each in zip(texts, rows, strict=True)], np.bool_
        )
        return Embedding(head.apply(self._steps, bags @ self._table), known, np.ones_like(counts), counts)


def _write_table(files: ModelFiles, folder: Path) -> None:
    weights = Weights(files)
    table = weights["embedding.weight" if "embedding.weight" in weights else "embeddings"]
    # model2vec can keep one vector for several tokens, and a weight for each token.
    if "mapping" in weights:
        table = table[weights["mapping"].astype(np.int64)]
    np.save(folder / "words.npy", table * weights["weights"][:, None] if "weights" in weights else table)
