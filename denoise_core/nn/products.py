"""Forms of a convolution that are made of gathers and matrix products alone.

XLA's CPU back end multiplies matrices far better than it differentiates convolutions. These forms'
gradients are scatters and matrix products, which JAX derives by itself. They take float32 maps, and
round only the operands of their largest product to the kernel's dtype.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from denoise_core.nn.forms import Geometry, Kernel, Maps


def gathered(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Gathers each output's inputs, then multiplies: for thin inputs and for strides."""
    size = len(kernel)
    patches = gather(x, patch_indices(x.shape[1:3], geometry.output(x, size), size, geometry))
    return _multiply(patches.reshape(*patches.shape[:3], -1), kernel.reshape(-1, kernel.shape[-1]))


def scattered(x: Maps, kernel: Kernel, geometry: Geometry) -> Maps:
    """Multiplies, then adds each input's share to its outputs: for thin outputs and enlarging."""
    size, _, channels, features = kernel.shape
    stride, padding, reflect, transposed = geometry
    height, width = geometry.output(x, size)
    if reflect:
        padded = [n + 2 * padding for n in x.shape[1:3]]
        x, padding = gather(x, patch_indices(x.shape[1:3], padded, 1, geometry)[..., 0, 0]), 0
    shares = _multiply(x, jnp.moveaxis(kernel[::-1, ::-1], 2, 0).reshape(channels, -1))
    reach = Geometry(stride, padding if transposed else size - 1 - padding)
    targets = patch_indices((height, width), x.shape[1:3], size, reach)
    output = jax.ShapeDtypeStruct((len(x), height, width, features), x.dtype)
    scatter = jax.linear_transpose(lambda y: gather(y, targets).reshape(shares.shape), output)
    return scatter(shares)[0]


def unfused(function: Callable[..., Array], *args: Array) -> Array:
    """Keeps XLA from fusing a function with its neighbours.

    Fused even with a reshape, a gather is no longer vectorized. Nothing is fused across a branch,
    and this one is always taken. Barriers alone are as fast, but a step then needs more memory.
    """
    taken, result = jax.lax.optimization_barrier(jnp.array(True)), jax.eval_shape(function, *args)
    return jax.lax.cond(taken, function, lambda *_: jnp.zeros(result.shape, result.dtype), *args)


def patch_indices(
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


def gather(x: Maps, pixels: Array, axis: int = 0) -> Array:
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
    y = product(x.reshape(halves, -1, x.shape[-1]), matrices, matrix.dtype)
    return y.reshape(*x.shape[:3], -1)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(a: Array, b: Array, dtype: Any) -> Array:
    """A batched float32 product of operands rounded to `dtype`, and likewise in its gradients."""
    return _contract("bij,bjk->bik", a, b, dtype)


def _product_forward(a: Array, b: Array, dtype: Any) -> tuple[Array, tuple[Array, Array]]:
    return product(a, b, dtype), (a.astype(dtype), b.astype(dtype))


def _product_backward(dtype: Any, saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    a, b = saved
    return _contract("bik,bjk->bij", g, b, dtype), _contract("bij,bik->bjk", a, g, dtype)


product.defvjp(_product_forward, _product_backward)


def _contract(axes: str, a: Array, b: Array, dtype: Any) -> Array:
    return jnp.einsum(axes, a.astype(dtype), b.astype(dtype), preferred_element_type=jnp.float32)
