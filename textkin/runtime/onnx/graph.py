"""Writes a transformer encoder as an ONNX graph, straight from its weights.

The graph takes the summed embeddings of several texts' tokens, end to end, and returns the chosen
layers' sum for each token. Only attention sees the texts apart, and so only it sees padding.
An int8 product scales each token's row by itself, so no text affects another.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, numpy_helper

from textkin.runtime.models.architecture import Architecture, Projection
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats, Readout

INPUT = "embeddings"
OUTPUT = "states"

_GELU_FLOOR = 0.17
"""GELU is never below minus this, so most of its 256 steps can go to positive values."""
_GELU_ZERO = 32
_SMOOTHING = 0.5
"""How much of a channel's spread moves from the activations into the weights (SmoothQuant's alpha)."""


@dataclass(frozen=True)
class Activations:
    """What one product's input channels looked like on sample text."""

    mean: Floats
    spread: Floats


@dataclass(frozen=True)
class Quantisation:
    weight_limit: int
    sites: Mapping[str, Activations]
    """The products to run in int8, named like `3.qkv`; the rest stay in fp32."""
    outliers: int = 0
    """How many of a product's largest input channels go around it in fp32."""


@dataclass(frozen=True)
class _Value:
    """A tensor in the graph that stands for `tensor * scale + shift`.

    A few channels of BERT's activations dwarf the rest. Carrying them centred and smoothed
    keeps int8's steps for the signal, and folds into the neighbouring weights at no cost.
    """

    tensor: str
    scale: Floats
    shift: Floats


class _Graph:
    def __init__(self) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "textkin", [], []),
            opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)],
            ir_version=11,
        )

    def input(self, name: str, kind: int, shape: list[str | int]) -> str:
        self.model.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, tensor: str) -> None:
        self.model.graph.node.append(helper.make_node("Identity", [tensor], [name]))
        self.model.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"constant{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def integer_product(
        self, bytes_: str, step: float, zero: int, weights: ArrayLike, steps: ArrayLike
    ) -> str:
        operands = self.constant(weights, np.int8), self.constant(step), self.constant(steps)
        return self.node(
            "MatMulIntegerToFloat", bytes_, *operands, self.constant(zero, np.uint8), domain="com.microsoft"
        )


class _Writer(_Graph):
    def __init__(
        self, model: Architecture, weights: Weights, quantisation: Quantisation, observe: bool
    ) -> None:
        super().__init__()
        self.architecture, self.weights, self.quantisation, self.observe = (
            model,
            weights,
            quantisation,
            observe,
        )
        self.last_axis = self.constant([-1], np.int64)
        self.zeros: dict[int, str] = {}
        """Each zero point, repeated for every token."""

    def encoder(self, readout: Readout) -> None:
        embeddings = self.input(INPUT, TensorProto.FLOAT, ["tokens", self.architecture.width])
        self.input("padded", TensorProto.INT64, ["texts", "longest"])
        self.input("mask", TensorProto.FLOAT, ["texts", 1, "longest", "longest"])
        self.input("unpadded", TensorProto.INT64, ["tokens", 2])
        states = [self.normalise(embeddings, self.architecture.embedding_norm, *self.smoothing(0, "qkv"))]
        for layer in range(max(readout.layers)):
            states.append(self.mlp(layer, self.attention(layer, states[-1])))
        total = self.node("Sum", *(self.scaled(states[layer]) for layer in readout.layers))
        total = self.add(total, np.sum([states[layer].shift for layer in readout.layers], axis=0))
        self.output(OUTPUT, self.node("Mul", total, self.constant(readout.scale)))

    def attention(self, layer: int, state: _Value) -> _Value:
        query, key, (value, value_bias) = self.linears(layer, "qkv")
        scale, shift = self.smoothing(layer, "output")
        # Attention weights sum to 1: a key's bias cancels, and a value's passes straight through.
        (queries, query_bias), (keys, _), (values, value_bias) = self.products(
            f"{layer}.qkv", state, [query, key, (value / scale[:, None], (value_bias - shift) / scale)]
        )
        heads = {"q_num_heads": self.architecture.heads, "kv_num_heads": self.architecture.heads}
        apart = [
            self.node("Gather", each, "padded") for each in (self.add(queries, query_bias), keys, values)
        ]
        mixed = self.node("GatherND", self.node("Attention", *apart, "mask", **heads), "unpadded")
        centred = _Value(self.add(mixed, value_bias), scale, shift)
        [(update, bias)] = self.products(f"{layer}.output", centred, self.linears(layer, "output"))
        name = self.architecture.layers[layer].attention_norm
        return self.normalise(self.residual(state, update, bias), name, *self.smoothing(layer, "up"))

    def mlp(self, layer: int, state: _Value) -> _Value:
        [(wide, bias)] = self.products(f"{layer}.up", state, self.linears(layer, "up"))
        gelu = self.node("BiasGelu", wide, self.constant(bias), domain="com.microsoft")
        active = _Value(gelu, np.ones_like(bias), np.zeros_like(bias))
        [(update, bias)] = self.products(f"{layer}.down", active, self.linears(layer, "down"))
        name = self.architecture.layers[layer].mlp_norm
        return self.normalise(self.residual(state, update, bias), name, *self.smoothing(layer + 1, "qkv"))

    def linears(self, layer: int, site: Projection) -> list[tuple[Floats, Floats]]:
        return [self.weights.pair(name) for name in self.architecture.layers[layer].projections[site]]

    def smoothing(self, layer: int, site: Projection) -> tuple[Floats, Floats]:
        """The scale and shift under which a product wants its input."""
        seen = self.quantisation.sites.get(f"{layer}.{site}")
        if seen is None:
            return np.ones(self.architecture.width, np.float32), np.zeros(self.architecture.width, np.float32)
        spread = seen.spread + np.median(seen.spread) / 2 + 1e-6
        columns = np.vstack([weight for weight, _ in self.linears(layer, site)]).std(axis=0) + 1e-6
        scale = spread**_SMOOTHING / columns ** (1 - _SMOOTHING)
        return scale / np.median(scale), seen.mean

    def normalise(self, tensor: str, name: str, scale: Floats, shift: Floats) -> _Value:
        gain, bias = self.weights.pair(name)
        operands = self.constant(gain / scale), self.constant((bias - shift) / scale)
        return _Value(
            self.node("LayerNormalization", tensor, *operands, epsilon=self.architecture.epsilon),
            scale,
            shift,
        )

    def products(
        self, site: str, value: _Value, linears: list[tuple[Floats, Floats]]
    ) -> list[tuple[str, Floats]]:
        """Each linear layer applied to `value`, as a tensor and the bias still to be added to it."""
        if self.observe:
            self.output(site, value.tensor)
        folded = [(weight * value.scale, bias + weight @ value.shift) for weight, bias in linears]
        if site not in self.quantisation.sites:
            return [
                (self.node("MatMul", value.tensor, self.constant(weight.T)), bias) for weight, bias in folded
            ]

        seen, outliers = self.quantisation.sites[site], np.zeros(len(value.scale), np.bool_)
        if self.quantisation.outliers and site.endswith(("qkv", "down")):
            outliers[np.argsort(-seen.spread)[: min(self.quantisation.outliers, len(outliers) // 8)]] = True
        inliers = self.node("Mul", value.tensor, self.constant(~outliers)) if outliers.any() else value.tensor
        aside = outliers.any() and self.node(
            "Gather", value.tensor, self.constant(np.flatnonzero(outliers), np.int64), axis=1
        )
        bytes_, peaks, step, zero = self.quantise(inliers, after_gelu=site.endswith("down"))
        typical, results = (seen.mean - value.shift) / value.scale, []
        for weight, bias in folded:
            kept = weight * ~outliers
            steps = np.abs(kept).max(axis=1, keepdims=True).clip(1e-12) / self.quantisation.weight_limit
            rounded = np.rint(kept / steps)
            product = self.node(
                "Mul", self.integer_product(bytes_, step, zero, rounded.T, steps.ravel()), peaks
            )
            if aside:
                product = self.node(
                    "Add", product, self.node("MatMul", aside, self.constant(weight[:, outliers].T))
                )
            # The bias takes up what rounding the weights does to a typical input.
            results.append((product, bias + (kept - rounded * steps) @ typical))
        return results

    def quantise(self, tensor: str, *, after_gelu: bool) -> tuple[str, str, float, int]:
        """Bytes, each token's peak, and the step and zero that make the bytes shares of that peak."""
        if after_gelu:
            zero, step = _GELU_ZERO, 1 / (255 - _GELU_ZERO)
            least = self.constant(_GELU_FLOOR / (zero * step))
            peaks = self.node("Max", self.node("ReduceMax", tensor, self.last_axis, keepdims=0), least)
        else:
            zero, step = 128, 1 / 127
            peaks = self.node("ReduceMax", self.node("Abs", tensor), self.last_axis, keepdims=0)
        if zero not in self.zeros:
            self.zeros[zero] = self.node("Expand", self.constant(zero, np.uint8), self.node("Shape", peaks))
        steps = self.node("Mul", peaks, self.constant(step))
        bytes_ = self.node("QuantizeLinear", tensor, steps, self.zeros[zero], axis=0)
        return bytes_, self.node("Unsqueeze", peaks, self.last_axis), step, zero

    def residual(self, state: _Value, update: str, bias: Floats) -> str:
        return self.node("Add", self.add(update, bias + state.shift), self.scaled(state))

    def scaled(self, value: _Value) -> str:
        return (
            value.tensor
            if (value.scale == 1).all()
            else self.node("Mul", value.tensor, self.constant(value.scale))
        )

    def add(self, tensor: str, bias: Floats) -> str:
        return self.node("Add", tensor, self.constant(bias))


def encoder_graph(
    model: Architecture,
    weights: Weights,
    readout: Readout,
    quantisation: Quantisation | None = None,
    *,
    observe: bool = False,
) -> bytes:
    """A serialised model. With `observe`, each product's input is an output too, under its site's name."""
    writer = _Writer(model, weights, quantisation or Quantisation(0, {}), observe)
    writer.encoder(readout)
    return bytes(writer.model.SerializeToString())


def saturation_graph() -> bytes:
    """Multiplies 64 bytes by weights of 127, which shows whether this CPU's int8 kernel overflows."""
    graph = _Graph()
    bytes_ = graph.input(INPUT, TensorProto.UINT8, ["rows", 64])
    graph.output(OUTPUT, graph.integer_product(bytes_, 1.0, 0, np.full((64, 16), 127), np.ones(16)))
    return bytes(graph.model.SerializeToString())
