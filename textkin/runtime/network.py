"""What both engines share: how hidden states become a vector, and an engine's interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Rows = Sequence[Sequence[int]]
"""Token ids, a row for each text."""
Pooling = Literal["mean", "cls", "max"]


class _AsList:
    @staticmethod
    def __get_pydantic_core_schema__(_source: Any, handler: Any) -> Any:
        return handler(list[float])


NumberList = Annotated[NDArray[Any], _AsList]
"""A one-dimensional array, which JSON and its schema show as a list."""


@dataclass(frozen=True)
class Readout:
    """How hidden states become one vector: add `layers`, multiply by `scale`, pool the tokens.

    Layer 0 is the embeddings, as in transformers' `hidden_states`.
    """

    layers: tuple[int, ...]
    scale: float
    pooling: Pooling
    pairs: bool = False
    """Whether a row is a query and a passage, as for a cross-encoder."""
    separator: int | None = None
    """The tokens after the first of these in a row have the second token type."""


class Engine(Protocol):
    runtime: str
    device: str
    precision: str
    dim: int

    def run(self, rows: Rows, prompt_length: int = 0) -> Floats:
        """One vector for each row of token ids. The first `prompt_length` tokens are a prompt."""
        ...
