"""The small layers after pooling, which run in NumPy whatever the engine."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from textkin.runtime.models.architecture import Architecture
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats
from textkin.runtime.pipeline import Module

Step = Callable[[Floats], Floats]


def normalise(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return unit


def _sigmoid(values: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -values)))


def _gelu(values: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(values * ndtr(values))


ACTIVATIONS: dict[str, Step] = {
    "identity": np.asarray,
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "gelu": _gelu,
    "relu": lambda values: np.maximum(values, 0),
    "silu": lambda values: values * _sigmoid(values),
}


def activation_name(path: str) -> str:
    """`torch.nn.modules.activation.Tanh` is `tanh`."""
    return path.rpartition(".")[2].lower()


def apply(steps: Sequence[Step], vectors: Floats) -> Floats:
    for step in steps:
        vectors = step(vectors)
    return vectors


def runs_in_numpy(module: Module) -> bool:
    if module.kind == "Dense":
        return _activation(module) in ACTIVATIONS and not module.config.get("use_residual")
    return module.kind in ("LayerNorm", "Normalize", "Dropout")


def module_steps(modules: Sequence[Module]) -> list[Step]:
    steps: list[Step] = []
    for module in modules:
        if module.kind == "Dense":
            steps += [
                partial(_linear, *Weights(module.files).pair("linear")),
                ACTIVATIONS[_activation(module)],
            ]
        elif module.kind == "LayerNorm":
            steps.append(partial(_layer_norm, *Weights(module.files).pair("norm"), 1e-5))
        elif module.kind == "Normalize":
            steps.append(normalise)
    return steps


def classifier_steps(model: Architecture, weights: Weights) -> list[Step]:
    head = model.classifier
    norm = [partial(_layer_norm, *weights.pair(head.norm), model.epsilon)] if head.norm else []
    dense, output = (partial(_linear, *weights.pair(name)) for name in (head.dense, head.output))
    return [dense, ACTIVATIONS[head.activation], *norm, output]


def _activation(module: Module) -> str:
    return activation_name(module.config.get("activation_function", "Tanh"))


def _linear(weight: Floats, bias: Floats, vectors: Floats) -> Floats:
    # Not `@`, whose BLAS threads would go on spinning while the next batch needs the cores.
    return np.asarray(np.einsum("ti,oi->to", vectors, weight) + bias)


def _layer_norm(gain: Floats, bias: Floats, epsilon: float, vectors: Floats) -> Floats:
    centred = vectors - vectors.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.sqrt(centred.var(axis=1, keepdims=True) + epsilon) * gain + bias)
