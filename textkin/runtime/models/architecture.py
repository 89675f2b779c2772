"""What an engine has to know about a transformer encoder. Weights are named, not held."""

from dataclasses import dataclass
from typing import Literal

Projection = Literal["qkv", "output", "up", "down"]


@dataclass(frozen=True)
class Layer:
    projections: dict[Projection, tuple[str, ...]]
    """The linear layers that read each projection's input."""
    attention_norm: str
    mlp_norm: str


@dataclass(frozen=True)
class Architecture:
    width: int
    heads: int
    mlp_width: int
    epsilon: float
    layers: tuple[Layer, ...]
    words: str
    token_types: str
    positions: str
    first_position: int
    """RoBERTa counts positions from just after its padding id."""
    embedding_norm: str

    @property
    def layer_parameters(self) -> int:
        return len(self.layers) * self.width * (4 * self.width + 2 * self.mlp_width)
