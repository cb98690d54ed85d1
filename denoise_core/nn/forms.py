"""A form is a way to compute a convolution: all take the same kernel and give the same result.

These run XLA's own convolution. `products` and `winograd` have the others.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Maps = Float[Array, "n h w c"]
Kernel = Float[Array, "k k c features"]

xla_convolve = partial(jax.lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))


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
    return xla_convolve(x, kernel, strides, (pads, pads), dilation)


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
