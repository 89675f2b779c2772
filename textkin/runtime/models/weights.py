"""Reading a model's tensors without torch."""

import re
from typing import Any

import numpy as np

from textkin.errors import ModelError
from textkin.runtime.hub import ModelFiles
from textkin.runtime.network import Floats

_BASE_MODEL = re.compile(r"^(bert|roberta|model)\.")


class Weights:
    """Tensors by transformers' current names, as float32, read when asked for."""

    def __init__(self, files: ModelFiles) -> None:
        import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
        from safetensors import SafetensorError, safe_open

        self._model = files.name
        try:
            shards: list[Any] = [safe_open(path, framework="numpy") for path in files.safetensors]
        except (SafetensorError, FileNotFoundError) as error:
            raise ModelError(
                t"The weights of {files.name} are damaged ({error}). Fetch them again."
            ) from error
        self._places = {
            _BASE_MODEL.sub("", name)
            .replace("LayerNorm.gamma", "LayerNorm.weight")
            .replace("LayerNorm.beta", "LayerNorm.bias"): (shard, name)
            for shard in shards
            for name in shard.keys()  # noqa: SIM118  (not a dict)
        }

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Floats:
        if name not in self._places:
            raise ModelError(
                t"{self._model} has no tensor {name}, which its settings call for. Fetch or save it again."
            )
        shard, stored = self._places[name]
        return np.asarray(shard.get_tensor(stored), dtype=np.float32)

    def pair(self, name: str) -> tuple[Floats, Floats]:
        """A layer's weight and bias, which is zeros if it has none."""
        weight = self[f"{name}.weight"]
        return weight, self[f"{name}.bias"] if f"{name}.bias" in self else np.zeros(len(weight), np.float32)
