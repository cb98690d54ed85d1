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
