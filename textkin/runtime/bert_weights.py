"""The shape and weights of a BERT, RoBERTa or XLM-R model."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from textkin.errors import ModelError
from textkin.runtime.hub import ModelFiles
from textkin.runtime.network import Floats

_LARGEST_GRAPH = 2_000_000_000
"""Protocol buffers, and so ONNX files, end at 2 GB."""


@dataclass(frozen=True)
class BertShape:
    layers: int
    heads: int
    width: int
    epsilon: float
    first_position: int
    """RoBERTa counts positions from just after its padding id."""

    @staticmethod
    def of(files: ModelFiles) -> BertShape | None:
        """None for a model that the ONNX engine cannot run."""
        config = files.settings("config.json")
        if (
            config.get("model_type") not in ("bert", "roberta", "xlm-roberta")
            or config.get("hidden_act", "gelu") != "gelu"
            or config.get("position_embedding_type", "absolute") != "absolute"
            or config.get("is_decoder")
            or "auto_map" in config
            or not (files.folder / "model.safetensors").is_file()
        ):
            return None
        layers, width = config.get("num_hidden_layers", 12), config.get("hidden_size", 768)
        if 4 * layers * width * (4 * width + 2 * config.get("intermediate_size", 3072)) > _LARGEST_GRAPH:
            return None
        first = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
        return BertShape(
            layers, config.get("num_attention_heads", 12), width, config.get("layer_norm_eps", 1e-12), first
        )


class BertWeights:
    """Tensors by transformers' current names, as float32, read when asked for."""

    def __init__(self, files: ModelFiles) -> None:
        import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
        from safetensors import SafetensorError, safe_open

        self._model = files.name
        try:
            self._file = cast(Any, safe_open(files.folder / "model.safetensors", framework="numpy"))
        except SafetensorError as error:
            raise ModelError(
                f"The weights of {files.name} are damaged ({error}). Fetch them again."
            ) from error
        self._names = {
            name.removeprefix("bert.")
            .removeprefix("roberta.")
            .replace("LayerNorm.gamma", "LayerNorm.weight")
            .replace("LayerNorm.beta", "LayerNorm.bias"): name
            for name in self._file.keys()  # noqa: SIM118  (not a dict)
        }

    def __getitem__(self, name: str) -> Floats:
        if name not in self._names:
            raise ModelError(f"{self._model} has no tensor {name}. Try the option runtime=torch.")
        return np.asarray(self._file.get_tensor(self._names[name]), dtype=np.float32)

    def pair(self, name: str) -> tuple[Floats, Floats]:
        return self[f"{name}.weight"], self[f"{name}.bias"]
