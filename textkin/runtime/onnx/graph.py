"""Writes a transformer encoder as an ONNX graph, from its description and its weights.

The graph takes the embeddings of several texts' tokens, end to end, and returns the chosen
layers' sum for each token. Only attention sees the texts apart, and so only it sees padding.
An int8 product scales each token's row by itself, so no text affects another.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from textkin.runtime.models.architecture import Architecture, Projection
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats, Readout
from textkin.runtime.onnx.builder import MICROSOFT, OUTPUT, Builder
from textkin.runtime.onnx.inputs import EMBEDDINGS, Scope, rotary_names, scopes

_GELU_FLOOR = 0.17
"""GELU is never below minus this, so most of its 256 steps can go to positive values."""
_GELU_ZERO = 32
_SMOOTHING = 0.5
"""How much of a channel's spread moves from the activations into the weights (SmoothQuant's alpha)."""
_MASSIVE = 20
"""In multiples of the median channel's spread."""
_VANISHING = 2.0**24
"""Smoothing by this much makes an outlier channel round to zero in int8, and loses nothing in fp32."""

Linear = tuple[Floats, Floats]


@dataclass(frozen=True)
class Activations:
    """What one projection's input channels looked like on sample text."""

    mean: Floats
    spread: Floats
    """The largest distance from the mean."""
    rms: Floats


@dataclass(frozen=True)
class Quantisation:
    weight_limit: int
    sites: Mapping[str, Activations]
    """The projections to run in int8, named like `3.qkv`; the rest stay in fp32."""
    outliers: int = 0
    """How many of a projection's largest input channels bypass int8."""


@dataclass(frozen=True)
class _Value:
    """A tensor in the graph that stands for `tensor * token_scales * scale + shift`.

    A few channels of a transformer's activations dwarf the rest. Carrying them centred and smoothed
    keeps int8's steps for the signal, and folds into the neighbouring weights at no cost.
    """

    tensor: str
    scale: Floats
    shift: Floats
    token_scales: str | None = None

    @staticmethod
    def plain(tensor: str, width: int) -> _Value:
        return _Value(tensor, np.ones(width, np.float32), np.zeros(width, np.float32))


class _Writer(Builder):
    def __init__(
        self, model: Architecture, weights: Weights, quantisation: Quantisation, observe: bool
    ) -> None:
        super().__init__()
        self.model, self.weights, self.quantisation, self.observe = model, weights, quantisation, observe
        # Centring a projection's input gives it a bias, which is free only if it has one anyway.
        self.centring = f"{model.layers[0].projections['up'][0]}.bias" in weights
        self.last_axis = self.constant([-1], np.int64)
        self.zeros: dict[int, str] = {}
        """Each zero point, repeated for every token."""

    def encoder(self, readout: Readout) -> None:
        model = self.model
        embeddings = self.input(EMBEDDINGS, np.float32, "tokens", model.width)
        if model.pre_norm:
            states = [self.norm(embeddings, model.embedding_norm)]
        else:
            states = [self.norm(embeddings, model.embedding_norm, 0, "qkv")]
        write_layer = self.pre_norm_layer if model.pre_norm else self.post_norm_layer
        for layer, scope in enumerate(scopes(model, readout)):
            states.append(write_layer(layer, scope, states[-1]))
        if model.final_norm and len(states) > len(model.layers):
            states[-1] = self.norm(states[-1].tensor, model.final_norm)
        total = self.node("Sum", *(self.scaled(states[layer]) for layer in readout.layers))
        total = self.add(total, np.sum([states[layer].shift for layer in readout.layers], axis=0))
        self.output(OUTPUT, self.multiply(total, readout.scale))

    def post_norm_layer(self, layer: int, scope: Scope, state: _Value) -> _Value:
        names, update = self.model.layers[layer], self.attention(layer, scope, state)
        state = self.norm(self.residual(self.kept(state, scope), update), names.attention_norm, layer, "up")
        return self.norm(self.residual(state, self.mlp(layer, state)), names.mlp_norm, layer + 1, "qkv")

    def pre_norm_layer(self, layer: int, scope: Scope, state: _Value) -> _Value:
        names = self.model.layers[layer]
        update = self.attention(layer, scope, self.norm(state.tensor, names.attention_norm, layer, "qkv"))
        state = replace(state, tensor=self.residual(self.kept(state, scope), update))
        update = self.mlp(layer, self.norm(state.tensor, names.mlp_norm, layer, "up"))
        return replace(state, tensor=self.residual(state, update))

    def attention(self, layer: int, scope: Scope, state: _Value) -> _Value:
        query, key, (value, value_bias) = self.linears(layer, "qkv")
        theta, (scale, shift) = self.model.layers[layer].rope_theta, self.smoothing(layer, "output")
        if theta:
            query, key = self.interleaved(query), self.interleaved(key)
        queries, keys, values = self.project(
            layer, "qkv", state, [query, key, (value / scale[:, None], (value_bias - shift) / scale)]
        )

        def layout(part: str, rank: int = 2) -> str:
            return self.input(scope.name(part), np.float32 if part == "mask" else np.int64, *[None] * rank)

        # Attention weights sum to 1: a key's bias cancels unless it is rotated, and a value's passes through.
        blocks = [
            self.node("Gather", self.whole(queries), layout("queries")),
            self.node("Gather", self.whole(keys) if theta else self.scaled(keys), layout("keys")),
            self.node("Gather", self.scaled(values), layout("keys")),
        ]
        if theta:
            tables = [
                self.input(name, np.float32, None, self.model.width // 2) for name in rotary_names(theta)
            ]
            blocks[:2] = (
                self.node("RotaryEmbedding", block, *tables, layout(positions), num_heads=1, interleaved=1)
                for block, positions in zip(blocks[:2], ("query_positions", "key_positions"), strict=True)
            )
        heads = {"q_num_heads": self.model.heads, "kv_num_heads": self.model.heads}
        attended = self.node("Attention", *blocks, layout("mask", 4), **heads)
        packed = self.add(self.node("GatherND", attended, layout("unpadded")), values.shift)
        if scope.writes != scope.reads:
            self.zeros.clear()
        return self.project(layer, "output", _Value(packed, scale, shift), self.linears(layer, "output"))[0]

    def interleaved(self, linear: Linear) -> Linear:
        """With the two channels that rotate together side by side, which leaves dot products as they are."""
        order = np.arange(self.model.width).reshape(self.model.heads, 2, -1).transpose(0, 2, 1).ravel()
        return linear[0][order], linear[1][order]

    def mlp(self, layer: int, state: _Value) -> _Value:
        if self.model.gated:
            hidden = self.gate(layer, state)
        else:
            [up] = self.project(layer, "up", state, self.linears(layer, "up"))
            gelu = self.node("BiasGelu", self.scaled(up), self.constant(up.shift), domain=MICROSOFT)
            hidden = _Value.plain(gelu, self.model.mlp_width)
        return self.project(layer, "down", hidden, self.linears(layer, "down"))[0]

    def gate(self, layer: int, state: _Value) -> _Value:
        first, (weight, bias) = self.linears(layer, "up")
        scale, _ = self.smoothing(layer, "down")
        gate, up = self.project(layer, "up", state, [first, (weight / scale[:, None], bias / scale)])
        if self.model.activation == "silu":
            active = self.node("QuickGelu", self.whole(gate), alpha=1.0, domain=MICROSOFT)
        else:
            active = self.node("Gelu", self.whole(gate))
        # Without a bias, the second half's token scales can wait for the narrower down projection.
        factor, token_scales = (self.whole(up), None) if up.shift.any() else (up.tensor, up.token_scales)
        return _Value(self.node("Mul", active, factor), scale, np.zeros_like(scale), token_scales)

    def linears(self, layer: int, site: Projection) -> list[Linear]:
        stored = [self.weights.pair(name) for name in self.model.layers[layer].projections[site]]
        weights, biases = (
            np.split(np.concatenate(each), self.model.parts(site)) for each in zip(*stored, strict=True)
        )
        return list(zip(weights, biases, strict=True))

    def smoothing(self, layer: int, site: Projection | None) -> tuple[Floats, Floats]:
        """The scale and shift under which a projection wants its input."""
        seen = self.quantisation.sites.get(f"{layer}.{site}")
        if seen is None or site is None:
            width = self.model.mlp_width if site == "down" else self.model.width
            return np.ones(width, np.float32), np.zeros(width, np.float32)
        spread = seen.spread if self.centring else seen.rms
        spread = spread + np.median(spread) / 2 + 1e-6
        columns = np.vstack([weight for weight, _ in self.linears(layer, site)]).std(axis=0) + 1e-6
        scale = spread**_SMOOTHING / columns ** (1 - _SMOOTHING)
        scale /= np.median(scale)
        scale[self.outliers(site, seen)] *= _VANISHING
        return scale, seen.mean * self.centring

    def outliers(self, site: Projection, seen: Activations) -> NDArray[np.bool_]:
        chosen = np.zeros(len(seen.spread), np.bool_)
        if self.model.gated:  # Smoothing copes with all but the few layers that have massive activations.
            bypasses = site == "down" and bool(seen.spread.max() > _MASSIVE * np.median(seen.spread))
        else:
            bypasses = site in ("qkv", "down")
        if bypasses:
            chosen[np.argsort(-seen.spread)[: min(self.quantisation.outliers, len(chosen) // 8)]] = True
        return chosen

    def norm(self, tensor: str, name: str | None, layer: int = 0, site: Projection | None = None) -> _Value:
        """The tensor, normalised if a norm is named, and smoothed for the projection that reads it."""
        scale, shift = self.smoothing(layer, site)
        if name is None:
            return _Value(self.multiply(self.add(tensor, -shift), 1 / scale), scale, shift)
        gain, bias = self.weights.pair(name)
        operands = self.constant(gain / scale), self.constant((bias - shift) / scale)
        return _Value(
            self.node("LayerNormalization", tensor, *operands, epsilon=self.model.epsilon), scale, shift
        )

    def project(self, layer: int, site: Projection, value: _Value, linears: list[Linear]) -> list[_Value]:
        """Each linear layer applied to `value`."""
        if self.observe:
            self.output(f"{layer}.{site}", value.tensor)
        folded = [(weight * value.scale, bias + weight @ value.shift) for weight, bias in linears]
        seen, ones = self.quantisation.sites.get(f"{layer}.{site}"), np.ones_like(folded[0][1])
        if seen is None:
            return [
                _Value(
                    self.node("MatMul", value.tensor, self.constant(weight.T)), ones, bias, value.token_scales
                )
                for weight, bias in folded
            ]

        outliers, after_gelu = self.outliers(site, seen), site == "down" and not self.model.gated
        # GELU's output cannot be smoothed, so its outliers have to be masked.
        inliers = self.multiply(value.tensor, ~outliers) if after_gelu else value.tensor
        bytes_, peaks, step, zero = self.quantise(inliers, after_gelu=after_gelu)
        aside = outliers.any() and self.node(
            "Gather", value.tensor, self.constant(np.flatnonzero(outliers), np.int64), axis=1
        )
        if value.token_scales:
            peaks = self.node("Mul", peaks, value.token_scales)
            aside = aside and self.node("Mul", aside, value.token_scales)
        typical, results = (seen.mean - value.shift) / value.scale * self.centring, []
        for weight, bias in folded:
            kept = weight * ~outliers
            steps = np.abs(kept).max(axis=1, keepdims=True).clip(1e-30) / self.quantisation.weight_limit
            rounded = np.rint(kept / steps)
            product = self.integer_product(bytes_, step, zero, rounded.T, steps.ravel())
            # The bias takes up what rounding the weights does to a typical input.
            result = _Value(product, ones, bias + (kept - rounded * steps) @ typical, peaks)
            if aside:
                exact = self.node("MatMul", aside, self.constant(weight[:, outliers].T))
                result = _Value(self.node("Add", self.scaled(result), exact), ones, result.shift)
            results.append(result)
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
        steps = self.multiply(peaks, step)
        bytes_ = self.node("QuantizeLinear", tensor, steps, self.zeros[zero], axis=0)
        return bytes_, self.node("Unsqueeze", peaks, self.last_axis), step, zero

    def kept(self, state: _Value, scope: Scope) -> _Value:
        if scope.writes == scope.reads:
            return state
        return replace(
            state, tensor=self.node("Gather", state.tensor, self.input(scope.name("kept"), np.int64, None))
        )

    def residual(self, state: _Value, update: _Value) -> str:
        return self.node("Add", self.add(self.scaled(update), update.shift + state.shift), self.scaled(state))

    def scaled(self, value: _Value) -> str:
        """The value without its shift."""
        tensor = self.node("Mul", value.tensor, value.token_scales) if value.token_scales else value.tensor
        return self.multiply(tensor, value.scale)

    def whole(self, value: _Value) -> str:
        return self.add(self.scaled(value), value.shift)


def encoder_graph(
    model: Architecture,
    weights: Weights,
    readout: Readout,
    quantisation: Quantisation | None = None,
    *,
    observe: bool = False,
) -> bytes:
    """A serialised model. With `observe`, each projection's input is an output too, under its site's name."""
    writer = _Writer(model, weights, quantisation or Quantisation(0, {}), observe)
    writer.encoder(readout)
    return writer.serialised()
