"""What the routes share: the store, and the encoders that the operator enabled."""

from collections.abc import Sequence
from dataclasses import dataclass

from flask import current_app

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError
from textkin.indexer.store import Store


@dataclass(frozen=True)
class Service:
    store: Store
    enabled: Sequence[str]
    """Encoder specs; the first is the default."""
    reranker: str | None
    segmenter: str | None = None
    """The trained model behind the method `neural`."""

    def encoder(self, spec: str | None) -> Encoder:
        """A client's spec is only ever compared, never parsed, so it cannot reach a path or a model."""
        if spec is not None and spec not in self.enabled:
            raise InputError(
                f"That encoder is not enabled here. Choose from {', '.join(self.enabled)}, "
                "or ask the operator to add it with `textkin serve --encoder`.",
                param="encoder",
            )
        return self.store.encoders.get(spec or self.enabled[0])


def service() -> Service:
    found: Service = current_app.extensions["textkin"]
    return found
