"""Reading a model's tensors without torch."""

from typing import Any, cast

import numpy as np

from textkin.errors import ModelError
from textkin.runtime.hub import ModelFiles
from textkin.runtime.network import Floats


class Weights:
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
