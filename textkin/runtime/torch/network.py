"""A transformer encoder in plain torch, from its description.

The tokens of a batch's texts lie end to end, so that only attention and pooling see the texts apart.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.varlen import varlen_attn

from textkin.runtime.models.architecture import Architecture, Layer, Projection
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats, Readout, Rows
from textkin.runtime.torch.graphs import Graphs

Attend = Callable[[Tensor, Tensor, Tensor, int | None], Tensor]
"""Queries, keys and values, each of tokens by heads by channels, and the window."""

_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which is built anew for each shape."""


class Shape(NamedTuple):
    """The room in a batch."""

    tokens: int
    texts: int
    longest: int

    def rounded(self) -> Shape:
        """Up to one of few shapes. Below a thousand tokens, a GPU takes hardly longer for twice as many."""
        tokens, texts, longest = (1 << (size - 1).bit_length() for size in self)
        step = tokens // 8 if tokens > 1024 else max(tokens, 16)
        tokens = -(-self.tokens // step) * step
        return Shape(tokens, max(texts, 4), max(longest, 128))


class _Linear(NamedTuple):
    weight: Tensor
    bias: Tensor | None

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)

    def added_to(self, states: Tensor, inputs: Tensor) -> Tensor:
        """May overwrite `states`."""
        return states.addmm_(inputs, self.weight.T) if self.bias is None else self(inputs).add_(states)


class PackedNetwork:
    def __init__(
        self, model: Architecture, weights: Weights, readout: Readout, device: str, precision: str
    ) -> None:
        self._model, self._readout, self._device = model, readout, torch.device(device)
        self._dtype = torch.float16 if precision == "fp16" else torch.float32
        self._layers = model.layers[: max(readout.layers)]
        self._words, self._positions = self._tensor(weights[model.words]), None
        if model.positions and model.token_types:
            positions = weights[model.positions][model.first_position :]
            self._positions = self._tensor(positions + weights[model.token_types][[0, -1], None])
        norms = chain.from_iterable((layer.attention_norm, layer.mlp_norm) for layer in self._layers)
        self._norms = {
            name: [*map(self._tensor, weights.pair(name))]
            for name in (model.embedding_norm, model.final_norm, *norms)
            if name
        }
        self._linears = [
            {site: self._load_linears(weights, site, names) for site, names in layer.projections.items()}
            for layer in self._layers
        ]
        half = model.width // model.heads // 2
        self._frequencies = {
            theta: (theta ** -(torch.arange(half) / half)).to(device)
            for layer in self._layers
            if (theta := layer.rope_theta)
        }
        self._graphs = Graphs(self._forward, self._device) if self._has_flash_attention() else None

    def __call__(self, rows: Rows, _prompt_length: int = 0) -> Floats:
        lengths = np.fromiter(map(len, rows), np.int32, len(rows))
        shape = Shape(int(lengths.sum()), len(rows), int(lengths.max()))
        if self._graphs:
            shape = shape.rounded()
            return self._graphs.run(self._packed(rows, lengths, shape), shape)[: len(rows)]
        batch = torch.from_numpy(self._packed(rows, lengths, shape)).to(self._device)
        return np.asarray(self._forward(batch, shape).cpu())

    def _has_flash_attention(self) -> bool:
        channels = self._model.width // self._model.heads
        suits = self._device.type == "cuda" and self._dtype == torch.float16 and channels in range(8, 129, 8)
        return (
            suits
            and torch.backends.cuda.is_flash_attention_available()
            and torch.cuda.get_device_capability(self._device) >= (8, 0)
        )

    def _tensor(self, array: Floats) -> Tensor:
        return torch.from_numpy(array).to(self._dtype).to(self._device)

    def _load_linears(self, weights: Weights, site: Projection, names: tuple[str, ...]) -> list[_Linear]:
        """A gate's two halves stay apart, since kernels are fastest on whole tensors."""
        stacked = (np.concatenate(each) for each in zip(*map(weights.pair, names), strict=True))
        parts = (np.split(each, self._model.parts(site) if site == "up" else 1) for each in stacked)
        return [
            _Linear(self._tensor(weight), self._tensor(bias) if bias.any() else None)
            for weight, bias in zip(*parts, strict=True)
        ]

    def _packed(self, rows: Rows, lengths: NDArray[np.int32], shape: Shape) -> NDArray[np.int32]:
        """The tokens, their positions and where each text starts, in one array, to be copied at once."""
        batch, ends = np.zeros(2 * shape.tokens + shape.texts + 1, np.int32), lengths.cumsum()
        count, starts = ends[-1], batch[2 * shape.tokens + 1 :]
        batch[:count] = np.fromiter(chain.from_iterable(rows), np.int32, count)
        positions = np.arange(count) - (ends - lengths).repeat(lengths)
        if (separator := self._readout.separator) is not None and self._positions is not None:
            # The second token type has its own table of positions, after the first's.
            lasts = np.array([row.index(separator) if separator in row else len(row) for row in rows])
            positions += (positions > lasts.repeat(lengths)) * self._positions.shape[1]
        batch[shape.tokens : shape.tokens + count] = positions
        starts[: len(rows)], starts[len(rows) :] = ends, count
        return batch

    def _forward(self, batch: Tensor, shape: Shape) -> Tensor:
        model, readout = self._model, self._readout
        ids, positions, starts = batch.split([shape.tokens, shape.tokens, shape.texts + 1])
        states = functional.embedding(ids, self._words)
        if self._positions is not None:
            states += functional.embedding(positions, self._positions.flatten(0, 1))
        states = self._norm(states, model.embedding_norm)
        attend = (_flash_attention if self._graphs else _padded_attention)(starts, shape.longest)
        rotations = {
            theta: self._rotation(positions[:, None] * each) for theta, each in self._frequencies.items()
        }
        pooled = [self._read(states, starts)] if 0 in readout.layers else []
        with sdpa_kernel(_KERNELS):
            for number, (layer, linears) in enumerate(zip(self._layers, self._linears, strict=True), 1):
                states = self._layer(states, layer, linears, attend, rotations.get(layer.rope_theta or 0))
                if number in readout.layers:
                    last = model.final_norm if number == len(model.layers) else None
                    pooled.append(self._read(states, starts, last))
        total = sum(pooled[1:], pooled[0]) * readout.scale
        if readout.pooling == "cls":
            return total
        return torch.segment_reduce(total, readout.pooling, offsets=starts, unsafe=True)

    def _read(self, states: Tensor, starts: Tensor, norm: str | None = None) -> Tensor:
        """A copy in fp32 of the states that pooling needs."""
        if self._readout.pooling == "cls":
            states = states.index_select(0, starts[:-1].clamp(max=len(states) - 1))
        return self._norm(states, norm).to(torch.float32, copy=True)

    def _layer(
        self,
        states: Tensor,
        layer: Layer,
        linears: dict[Projection, list[_Linear]],
        attend: Attend,
        rotation: tuple[Tensor, Tensor] | None,
    ) -> Tensor:
        model = self._model
        [qkv], [output], [up, *gate], [down] = (linears[site] for site in ("qkv", "output", "up", "down"))
        projected = qkv(self._norm(states, layer.attention_norm) if model.pre_norm else states)
        projected = projected.view(len(states), 3, model.heads, -1)
        turned = projected[:, :2]
        if rotation:
            halves = turned.unflatten(-1, (2, -1))
            turned = halves.flip(-2).mul_(rotation[1]).addcmul_(halves, rotation[0]).flatten(-2)
        states = output.added_to(
            states, attend(turned[:, 0], turned[:, 1], projected[:, 2], layer.window).flatten(1)
        )
        normed = self._norm(states, layer.mlp_norm if model.pre_norm else layer.attention_norm)
        hidden = (functional.silu if model.activation == "silu" else functional.gelu)(up(normed))
        if gate:
            hidden *= gate[0](normed)
        if model.pre_norm:
            return down.added_to(states, hidden)
        return self._norm(down.added_to(normed, hidden), layer.mlp_norm)

    def _norm(self, states: Tensor, name: str | None) -> Tensor:
        if name is None:
            return states
        gain, bias = self._norms[name]
        return functional.layer_norm(states, gain.shape, gain, bias, self._model.epsilon)

    def _rotation(self, angles: Tensor) -> tuple[Tensor, Tensor]:
        """What multiplies each half of a head's channels, and what multiplies the other half."""
        cos, sin = angles.cos().to(self._dtype), angles.sin().to(self._dtype)
        return cos[:, None, None, None], torch.stack([-sin, sin], 1)[:, None, None]


def _flash_attention(starts: Tensor, longest: int) -> Attend:
    def attend(queries: Tensor, keys: Tensor, values: Tensor, window: int | None) -> Tensor:
        reach = window if window and window < longest else -1
        attended = varlen_attn(
            queries, keys, values, starts, starts, longest, longest, window_size=(reach, reach)
        )
        assert isinstance(attended, Tensor)
        return attended

    return attend


def _padded_attention(starts: Tensor, longest: int) -> Attend:
    """For the CPU, for fp32, and for GPUs before Ampere."""
    places = torch.arange(longest, device=starts.device)
    real = places < starts.diff()[:, None]
    padded, unpadded = (starts[:-1, None] + places) * real, real.nonzero(as_tuple=True)

    def attend(queries: Tensor, keys: Tensor, values: Tensor, window: int | None) -> Tensor:
        visible = real[:, None, None]
        if window and window < longest:
            visible = visible & ((places[:, None] - places).abs() <= window)
        queries, keys, values = (each[padded].transpose(1, 2) for each in (queries, keys, values))
        attended = functional.scaled_dot_product_attention(queries, keys, values, visible)
        return attended.transpose(1, 2)[unpadded]

    return attend
