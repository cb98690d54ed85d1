"""Forms of a convolution by Winograd's minimal filtering (Lavin and Gray, 2016): for wide layers.

The transforms stay in float32, since they would magnify any more rounding.
"""

import math
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from denoise_core.nn.forms import Geometry, Kernel, Maps, xla_convolve
from denoise_core.nn.products import gather, patch_indices, product

# The interpolation points, besides infinity. Pairs of reciprocals round least.
POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)
TILE = len(POINTS) + 1


def tiled(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """On 6x6 tiles."""
    height, width = geometry.output(x, len(kernel))
    # A strided convolution is a plain one over the input's phases, taken as channels.
    stride = geometry.stride
    size, features = len(kernel) // stride, kernel.shape[-1]
    step = TILE + 1 - size
    grid = -(-height // step), -(-width // step)
    pixels = patch_indices(
        x.shape[1:3], grid, TILE * stride, geometry._replace(stride=step * stride)
    )
    pixels = pixels.reshape(*grid, TILE, stride, TILE, stride).transpose(2, 4, 0, 1, 3, 5)
    tiles = gather(x, pixels.reshape(TILE**2, -1), axis=1)

    forward, filters, backward = (np.kron(m, m) for m in _transforms(size))

    # A transformed kernel is up to nine times as large, and cheaper to make again than to keep.
    @partial(jax.checkpoint, prevent_cse=False)
    def mix(tiles: Array, kernel: Kernel) -> Array:
        taps = kernel.reshape(size, stride, size, stride, -1).swapaxes(1, 2).reshape(size**2, -1)
        return product(tiles, (filters @ taps).reshape(TILE**2, -1, features), kernel.dtype)

    tiles = jnp.matmul(forward, tiles.reshape(TILE**2, -1))
    tiles = mix(tiles.reshape(TILE**2, len(x) * math.prod(grid), -1), kernel)
    tiles = jnp.matmul(backward, tiles.reshape(TILE**2, -1))

    tiles = tiles.reshape(step, step, len(x), *grid, features).transpose(2, 3, 0, 4, 1, 5)
    return tiles.reshape(len(x), grid[0] * step, -1, features)[:, :height, :width]


def rowwise(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Down the columns alone: four rows from six one-row convolutions.

    It saves half the products, not three quarters, but moves far less memory and needs no gather.
    """
    (height, width), step = geometry.output(x, len(kernel)), TILE + 1 - len(kernel)
    forward, filters, backward = _transforms(len(kernel))
    pads, count = (geometry.padding, geometry.padding), -(-height // step)
    x = jnp.pad(x, ((0, 0), (pads[0], pads[1] + -height % step), (0, 0), (0, 0)))
    rows = [x[:, i::step][:, :count] for i in range(TILE)]

    def mixed(weights: np.ndarray, parts: Any) -> Any:
        return sum(weights[i] * parts[i] for i in np.flatnonzero(abs(weights) > 1e-6))

    def filtered(t: int) -> Maps:
        taps = mixed(filters[t], kernel)[None]
        return xla_convolve(mixed(forward[t], rows), taps, (1, 1), ((0, 0), pads))

    y: Any = sum(backward[:, t, None, None] * filtered(t)[:, :, None] for t in range(TILE))
    return y.reshape(len(x), count * step, width, -1)[:, :height]


@cache
def _transforms(size: int) -> tuple[np.ndarray, ...]:
    """The Toom-Cook matrices for input tiles, kernels and products."""

    def evaluate(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluate(TILE)).T, evaluate(size), evaluate(TILE + 1 - size).T
    return tuple(m.astype(np.float32) for m in matrices)
