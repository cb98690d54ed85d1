"""One convolution, written four ways. All take the same kernel and give the same result.

XLA's CPU back end multiplies matrices far better than it differentiates convolutions. The tuned
forms are made of gathers and matrix products alone, so their gradients are scatters and matrix
products, which JAX derives by itself. They take float32 maps, and round only the operands of their
largest product to the kernel's dtype: Winograd's transforms would magnify any more rounding.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

Maps = Float[Array, "n h w c"]
Kernel = Float[Array, "k k c features"]

# Winograd's interpolation points, besides infinity. Pairs of reciprocals round least.
POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)
TILE = len(POINTS) + 1

_convolve = partial(jax.lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))


class Geometry(NamedTuple):
    """How a square kernel moves over a feature map."""

    stride: int
    padding: int
    reflect: bool = False  # Pad with a mirror image, not with zeros.
    transposed: bool = False  # Enlarge the map `stride` times, not reduce it.

    def output(self, x: Maps, size: int) -> list[int]:
        """The height and width that a kernel of `size` turns `x` into."""
        if self.transposed:
            return [n * self.stride for n in x.shape[1:3]]
        return [(n + 2 * self.padding - size) // self.stride + 1 for n in x.shape[1:3]]


def stock(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """XLA's own convolution."""
    stride, padding, reflect, transposed = geometry
    strides, dilation, pads = (stride, stride), (1, 1), (padding, padding)
    if transposed:
        strides, dilation = dilation, strides
        pads = len(kernel) - 1 - padding, stride - 1 + padding
    elif reflect:
        x, pads = jnp.pad(x, ((0, 0), pads, pads, (0, 0)), "reflect"), (0, 0)
    return _convolve(x, kernel, strides, (pads, pads), dilation)


def widened(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """XLA's own, filled up to a multiple of 32 features, which a CPU computes fastest."""
    features = kernel.shape[-1]
    kernel = jnp.pad(kernel, ((0, 0), (0, 0), (0, 0), (0, -features % 32)))
    return stock(x, kernel, geometry)[..., :features]


def folded(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Takes a kernel's columns as more of its few channels or features, to fill a GPU's units."""
    size, _, channels, features = kernel.shape
    width, pads = geometry.output(x, size)[1], (geometry.padding, geometry.padding)
    x = jnp.pad(x, ((0, 0), pads, pads, (0, 0)), "reflect" if geometry.reflect else "constant")

    def down_columns(x: Maps, kernel: Array) -> Maps:
        spare = [(0, -n % 8) for n in kernel.shape[1:]]
        x, kernel = jnp.pad(x, [(0, 0)] * 3 + spare[:1]), jnp.pad(kernel, [(0, 0), *spare])
        return stock(x, kernel[:, None], Geometry(1, 0))

    if channels < features:
        x = jnp.concatenate([x[:, :, j : j + width] for j in range(size)], -1)
        return down_columns(x, kernel.reshape(size, -1, features))[..., :features]
    y = down_columns(x, kernel.swapaxes(1, 2).reshape(size, channels, -1))
    shares = [y[:, :, j : j + width, j * features : (j + 1) * features] for j in range(size)]
    return jnp.stack(shares).sum(0)


def gathered(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Gathers each output's inputs, then multiplies: for thin inputs and for strides."""
    size = len(kernel)
    patches = _gather(x, _patches(x.shape[1:3], geometry.output(x, size), size, geometry))
    return _multiply(patches.reshape(*patches.shape[:3], -1), kernel.reshape(-1, kernel.shape[-1]))


def scattered(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Multiplies, then adds each input's share to its outputs: for thin outputs and enlarging."""
    size, _, channels, features = kernel.shape
    stride, padding, reflect, transposed = geometry
    height, width = geometry.output(x, size)
    if reflect:
        padded = [n + 2 * padding for n in x.shape[1:3]]
        x, padding = _gather(x, _patches(x.shape[1:3], padded, 1, geometry)[..., 0, 0]), 0
    shares = _multiply(x, jnp.moveaxis(kernel[::-1, ::-1], 2, 0).reshape(channels, -1))
    reach = Geometry(stride, padding if transposed else size - 1 - padding)
    targets = _patches((height, width), x.shape[1:3], size, reach)
    output = jax.ShapeDtypeStruct((len(x), height, width, features), x.dtype)
    scatter = jax.linear_transpose(lambda y: _gather(y, targets).reshape(shares.shape), output)
    return scatter(shares)[0]


def winograd(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Winograd's minimal filtering (Lavin and Gray, 2016) on 6x6 tiles: for wide layers."""
    height, width = geometry.output(x, len(kernel))
    # A strided convolution is a plain one over the input's phases, taken as channels.
    stride = geometry.stride
    size, features = len(kernel) // stride, kernel.shape[-1]
    step = TILE + 1 - size
    grid = -(-height // step), -(-width // step)
    pixels = _patches(x.shape[1:3], grid, TILE * stride, geometry._replace(stride=step * stride))
    pixels = pixels.reshape(*grid, TILE, stride, TILE, stride).transpose(2, 4, 0, 1, 3, 5)
    tiles = _gather(x, pixels.reshape(TILE**2, -1), axis=1)

    forward, filters, backward = (np.kron(m, m) for m in _transforms(size))

    # A transformed kernel is up to nine times as large, and cheaper to make again than to keep.
    @partial(jax.checkpoint, prevent_cse=False)
    def mix(tiles: Array, kernel: Kernel) -> Array:
        taps = kernel.reshape(size, stride, size, stride, -1).swapaxes(1, 2).reshape(size**2, -1)
        return _product(tiles, (filters @ taps).reshape(TILE**2, -1, features), kernel.dtype)

    tiles = jnp.matmul(forward, tiles.reshape(TILE**2, -1))
    tiles = mix(tiles.reshape(TILE**2, len(x) * math.prod(grid), -1), kernel)
    tiles = jnp.matmul(backward, tiles.reshape(TILE**2, -1))

    tiles = tiles.reshape(step, step, len(x), *grid, features).transpose(2, 3, 0, 4, 1, 5)
    return tiles.reshape(len(x), grid[0] * step, -1, features)[:, :height, :width]


def rowwise(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Winograd's filtering down the columns alone: four rows from six one-row convolutions.

    It saves half the products, not three quarters, but moves far less memory and needs no gather.
    """
    (height, width), step = geometry.output(x, len(kernel)), TILE + 1 - len(kernel)
    forward, filters, backward = _transforms(len(kernel))
    pads, count = (geometry.padding, geometry.padding), -(-height // step)
    x = jnp.pad(x, ((0, 0), (pads[0], pads[1] + -height % step), (0, 0), (0, 0)))
    rows = [x[:, i::step][:, :count] for i in range(TILE)]
    taps = jnp.einsum("ti,ijcf->tjcf", filters, kernel)

    def product(t: int) -> Maps:
        mixed: Any = sum(forward[t, i] * rows[i] for i in np.flatnonzero(abs(forward[t]) > 1e-6))
        return _convolve(mixed, taps[t, None], (1, 1), ((0, 0), pads))

    y: Any = sum(backward[:, t, None, None] * product(t)[:, :, None] for t in range(TILE))
    return y.reshape(len(x), count * step, width, -1)[:, :height]


def unfused(function: Callable[..., Array], *args: Array) -> Array:
    """Keeps XLA from fusing a function with its neighbours.

    Fused even with a reshape, a gather is no longer vectorized. Nothing is fused across a branch,
    and this one is always taken. The barrier alone would do from jax 0.12 on.
    """
    taken, result = jax.lax.optimization_barrier(jnp.array(True)), jax.eval_shape(function, *args)
    return jax.lax.cond(taken, function, lambda *_: jnp.zeros(result.shape, result.dtype), *args)


def _patches(
    shape: Sequence[int], grid: Sequence[int], size: int, geometry: Geometry
) -> Int[Array, "rows columns size size"]:
    """The flat index of each pixel of a grid of patches; zero padding is out of bounds."""

    def along(length: int, count: int) -> Array:
        at = np.arange(count)[:, None] * geometry.stride + np.arange(size)
        widths, inside = (geometry.padding, int(at.max())), np.arange(length)
        if geometry.reflect:
            return jnp.asarray(np.pad(inside, widths, "reflect")[at])
        return jnp.asarray(np.pad(inside, widths, constant_values=length)[at])

    (height, width), (rows, columns) = shape, map(along, shape, grid)
    rows, columns = rows[:, None, :, None], columns[None, :, None, :]
    return jnp.where(columns < width, rows * width + columns, height * width)


def _gather(x: Maps, pixels: Array, axis: int = 0) -> Array:
    """Each image's pixels at the flat indices `pixels`, with the batch placed at `axis`."""
    area, shape = x.shape[1] * x.shape[2], [-1] + [1] * (pixels.ndim - axis)
    pixels, starts = jnp.expand_dims(pixels, axis), area * np.arange(len(x)).reshape(shape)
    rows = jnp.where(pixels < area, pixels + starts, len(x) * area)
    # Flat indices and no collapsed axis: for any other gradient, XLA first copies the operand.
    dimensions = jax.lax.GatherDimensionNumbers((1, 2), (), (0,))
    gather = partial(jax.lax.gather, mode="fill", fill_value=0)
    flat, at, run = x.reshape(-1, x.shape[-1]), rows.reshape(-1, 1), (1, x.shape[-1])
    taken = unfused(lambda flat: gather(flat, at, dimensions, run).reshape(len(at), -1), flat)
    return taken.reshape(*rows.shape, -1)


def _multiply(x: Maps, matrix: Array) -> Maps:
    """`x @ matrix` as a batch of two, whose gradient XLA takes without copying `x` transposed."""
    halves = math.gcd(2, math.prod(x.shape[:3]))
    matrices = jnp.broadcast_to(matrix.astype(jnp.float32), (halves, *matrix.shape))
    product = _product(x.reshape(halves, -1, x.shape[-1]), matrices, matrix.dtype)
    return product.reshape(*x.shape[:3], -1)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _product(a: Array, b: Array, dtype: Any) -> Array:
    """A batched float32 product of operands rounded to `dtype`, and likewise in its gradients."""
    return _contract("bij,bjk->bik", a, b, dtype)


def _product_forward(a: Array, b: Array, dtype: Any) -> tuple[Array, tuple[Array, Array]]:
    return _product(a, b, dtype), (a.astype(dtype), b.astype(dtype))


def _product_backward(dtype: Any, saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    a, b = saved
    return _contract("bik,bjk->bij", g, b, dtype), _contract("bij,bik->bjk", a, g, dtype)


_product.defvjp(_product_forward, _product_backward)


def _contract(axes: str, a: Array, b: Array, dtype: Any) -> Array:
    return jnp.einsum(axes, a.astype(dtype), b.astype(dtype), preferred_element_type=jnp.float32)


@cache
def _transforms(size: int) -> tuple[np.ndarray, ...]:
    """The Toom-Cook matrices for input tiles, kernels and products."""

    def evaluate(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluate(TILE)).T, evaluate(size), evaluate(TILE + 1 - size).T
    return tuple(m.astype(np.float32) for m in matrices)
