"""Cross-encoders, which read a query and a passage together."""

import threading
from collections.abc import Callable
from functools import lru_cache

from textkin.errors import ModelError
from textkin.runtime.network import Floats


@lru_cache(maxsize=2)
def load_reranker(model: str) -> Callable[[str, list[str]], Floats]:
    """A function that scores passages for a query; higher is better."""
    from textkin.runtime.devices import choose_device
    from textkin.runtime.hub import locate
    from textkin.runtime.torch_engine import cross_encoder

    files = locate(model)
    if not any(
        name.endswith(("ForSequenceClassification", "ForCausalLM"))
        for name in files.settings("config.json").get("architectures", [])
    ):
        raise ModelError(
            f"{model} is no cross-encoder. Name one, such as cross-encoder/ms-marco-MiniLM-L6-v2."
        )
    network, turn = cross_encoder(files, choose_device("auto")), threading.Lock()

    def score(query: str, passages: list[str]) -> Floats:
        with turn:  # Its tokenizer changes settings on every call.
            scores: Floats = network.predict(
                [(query, passage) for passage in passages], show_progress_bar=False
            )
        if scores.ndim != 1:
            raise ModelError(f"{model} gives several labels, not one score. Name a reranking model.")
        return scores

    return score
