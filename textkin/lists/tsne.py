"""t-SNE: places on a plane for a few thousand vectors, so that alike ones lie together."""

from typing import Any

import numpy as np

from textkin.runtime.network import Floats

MAX_POINTS = 2000

_BLOCK_CELLS = 60_000
"""Small enough to stay in the cache, and for BLAS to leave the other cores to searches."""
_SCHEDULE = ((12.0, 0.5, 100), (1.5, 0.8, 250))
"""Attraction, momentum and steps. Ending above an attraction of 1 leaves clear gaps between clusters."""


def lay_out(vectors: Floats) -> Floats:
    """A place in the unit square for each vector, by cosine. The same vectors give the same places."""
    count = len(vectors)
    if count < 2:
        return np.full((count, 2), 0.5, np.float32)
    units = _units(vectors)
    units = _units(units - units.mean(axis=0))  # What all the records share says nothing of their topics.
    # Noise parts equal vectors, which would otherwise hide one another.
    noise = np.random.default_rng(0).standard_normal((count, 2), np.float32)
    places = _descend(_affinities(units), 1e-2 * _principal_axes(units) + 1e-4 * noise)
    places -= (places.max(axis=0) + places.min(axis=0)) / 2
    scaled: Floats = places / max(2 * float(np.abs(places).max()), 1e-30) + 0.5
    return scaled


def _units(vectors: Floats) -> Floats:
    wide = vectors.astype(np.float64)
    return np.asarray(wide / np.linalg.norm(wide, axis=1, keepdims=True).clip(1e-30), np.float32)


def _principal_axes(units: Floats) -> Floats:
    axes = np.random.default_rng(0).standard_normal((len(units), 2), np.float32)
    for _ in range(20):
        axes = np.linalg.qr(units @ (units.T @ axes))[0]
    return np.asarray(axes * np.float32(len(units) ** 0.5))


def _affinities(units: Floats) -> Any:
    """A sparse, symmetric matrix that sums to 1, in which every point has equally many neighbours."""
    from scipy.sparse import csr_matrix

    count = len(units)
    perplexity = min(30.0, max(count / 12, 2.0))
    k = min(count - 1, int(3 * perplexity))
    distances = -(units @ units.T)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
    gaps = np.take_along_axis(distances, nearest, axis=1).astype(np.float64)
    gaps -= gaps.min(axis=1, keepdims=True)
    sharpness = np.full((count, 1), 16.0)
    for step in 8 / 2 ** np.arange(14):  # Bisection on a logarithmic scale.
        weights = np.exp(-sharpness * gaps)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + sharpness * (weights * gaps).sum(axis=1, keepdims=True) / total
        sharpness *= 2 ** np.where(entropy > np.log(perplexity), step, -step)
    shares = (weights / total / (2 * count)).astype(np.float32)
    matrix = csr_matrix((shares.ravel(), nearest.ravel(), k * np.arange(count + 1)), (count, count))
    return matrix + matrix.T


def _descend(affinities: Any, places: Floats) -> Floats:
    count = len(places)
    starts, ends = np.repeat(np.arange(count), np.diff(affinities.indptr)), affinities.indices.astype(np.intp)
    pulls, velocity, gains = affinities.copy(), np.zeros_like(places), np.ones_like(places)
    for attraction, momentum, steps in _SCHEDULE:
        for _ in range(steps):
            padded = np.hstack([places, np.ones((count, 1), np.float32)])
            gaps = np.square(places.take(starts, axis=0) - places.take(ends, axis=0))
            pulls.data = affinities.data / (1 + gaps[:, 0] + gaps[:, 1])
            forces = attraction * (pulls @ padded) - _pushes(padded)
            slope = forces[:, 2:] * places - forces[:, :2]
            gains = np.where(slope * velocity < 0, gains + 0.2, gains * 0.8).clip(0.01)
            velocity = momentum * velocity - (count / attraction * gains * slope).clip(-1, 1)
            places = places + velocity
            places -= places.mean(axis=0)
    return places


def _pushes(padded: Floats) -> Floats:
    """For each row of (x, y, 1), the sum of all rows, weighted by how hard each pushes it away."""
    places, ones = padded[:, :2], padded[:, 2:]
    squares = np.square(places).sum(axis=1, keepdims=True)
    # Their product is 1 + the squared distance of every pair.
    left, right = np.hstack([padded, squares + 1]), np.vstack([-2 * places.T, squares.T, ones.T])
    pushes, total, rows = np.empty_like(padded), 0.0, _BLOCK_CELLS // len(padded)
    for start in range(0, len(padded), rows):
        kernel = 1 / (left[start : start + rows] @ right)
        np.fill_diagonal(kernel[:, start:], 0)
        total += float(np.einsum("ij->", kernel))
        pushes[start : start + rows] = np.square(kernel, out=kernel) @ padded
    return pushes / np.float32(total)
