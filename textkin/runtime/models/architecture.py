"""What an engine has to know about a transformer encoder. Weights are named, not held."""

from dataclasses import dataclass
from typing import Literal

from textkin.runtime.network import Pooling

Projection = Literal["qkv", "output", "up", "down"]


@dataclass(frozen=True)
class Layer:
    projections: dict[Projection, tuple[str, ...]]
    """The linear layers that read each projection's input. One may be several, stacked."""
    attention_norm: str | None
    mlp_norm: str
    window: int | None = None
    """How many tokens attention sees on either side; None for all."""
    rope_theta: float | None = None
    """The base of the rotary positions, if the layer has them."""


@dataclass(frozen=True)
class Classifier:
    """A sequence classification head: pool, a dense layer, an activation, perhaps a norm, and the scores."""

    pooling: Pooling
    dense: str
    activation: str
    norm: str | None
    output: str


@dataclass(frozen=True)
class Architecture:
    width: int
    heads: int
    mlp_width: int
    epsilon: float
    layers: tuple[Layer, ...]
    pre_norm: bool
    """Whether a block's norm is on its input. If not, it is on the sum of the input and the output."""
    activation: str
    """`gelu`, or in a gated MLP also `silu`."""
    gated: bool
    """Whether the up projection has a second half, which multiplies the activated first."""
    words: str
    embedding_norm: str
    classifier: Classifier
    """The head that the model has if it was saved for sequence classification."""
    final_norm: str | None = None
    token_types: str | None = None
    positions: str | None = None
    first_position: int = 0
    """RoBERTa counts positions from just after its padding id."""

    @property
    def layer_parameters(self) -> int:
        return len(self.layers) * self.width * (4 * self.width + (2 + self.gated) * self.mlp_width)

    def parts(self, projection: Projection) -> int:
        return {"qkv": 3, "up": 1 + self.gated}.get(projection, 1)
