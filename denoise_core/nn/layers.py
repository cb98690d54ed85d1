"""Parameter-free layers that the networks share."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from denoise_core.nn.forms import Maps

EPSILON = 1e-5


def instance_norm(x: Maps) -> Maps:
    """Gives each channel of each image zero mean and unit variance, measured in float32."""
    return _normalize(x.astype(jnp.float32)).astype(x.dtype)


def _spatial_mean(x: Maps) -> Array:
    return x.mean((1, 2), keepdims=True)


@jax.custom_vjp
def _normalize(x: Maps) -> Maps:
    return _normalize_forward(x)[0]


def _normalize_forward(x: Maps) -> tuple[Maps, tuple[Maps, Array]]:
    centred = x - _spatial_mean(x)
    scale = jax.lax.rsqrt(_spatial_mean(centred**2) + EPSILON)
    return centred * scale, (centred * scale, scale)


def _normalize_backward(saved: tuple[Maps, Array], g: Maps) -> tuple[Maps]:
    y, scale = saved
    return (scale * (g - _spatial_mean(g) - y * _spatial_mean(g * y)),)


_normalize.defvjp(_normalize_forward, _normalize_backward)


def dropout(x: Maps, key: PRNGKeyArray) -> Maps:
    """Dropout at rate one half, which needs one random bit per element, not 32."""
    n, h, w, c = x.shape
    words = jax.random.bits(key, (n, -(-h // 32), 1, w, c), jnp.uint32)
    bits = (words >> jnp.arange(32, dtype=jnp.uint32)[:, None, None]) & 1
    return jnp.where(bits.reshape(n, -1, w, c)[:, :h], 2 * x, 0)


def leaky_relu(x: Maps) -> Maps:
    """The leaky rectifier of both papers."""
    return jax.nn.leaky_relu(x, 0.2)


def pad_to_multiple(x: Maps, multiple: int) -> Maps:
    """Mirrors the bottom and right edges until `multiple` divides the height and the width."""
    return jnp.pad(x, [(0, 0), *((0, -n % multiple) for n in x.shape[1:3]), (0, 0)], "reflect")


def space_to_depth(x: Maps) -> Maps:
    """Moves each 2x2 block into the channels, in (row, column, channel) order."""
    n, h, w, c = x.shape
    return x.reshape(n, h // 2, 2, w // 2, 2 * c).swapaxes(2, 3).reshape(n, h // 2, w // 2, 4 * c)


def depth_to_space(x: Maps) -> Maps:
    """The inverse of `space_to_depth`."""
    n, h, w, c = x.shape
    return x.reshape(n, h, w, 2, c // 2).swapaxes(2, 3).reshape(n, 2 * h, 2 * w, c // 4)
