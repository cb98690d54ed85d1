"""From a crop to a training example, written once for `jax.numpy` and for TensorFlow."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from denoise_core.config import Noise, Range, bounds
from denoise_core.data.images import to_unit
from denoise_core.noise import NoiseModel


class Batch(NamedTuple):
    """One example, or several along leading axes."""

    noisy: Any
    clean: Any
    noise: NoiseModel | None  # Each field is (..., 1, 1, 1). None for real pairs.


class Backend(NamedTuple):
    """An array library, and a source of fresh random numbers in it."""

    xp: Any
    normal: Callable[[Any], Any]
    uniform: Callable[[Any], Any]


def synthesize(crop: Any, channels: int, settings: Noise, backend: Backend) -> Batch:
    """Adds noise to an (h, w, c) crop in [0, 1], or splits a crop of a pair."""
    if crop.shape[-1] != channels:
        return Batch(crop[..., channels:], crop[..., :channels], None)

    def draw(values: Range) -> Any:
        (low, high), u = bounds(values), backend.uniform((1, 1, 1))
        return low * (high / low) ** u if settings.log_uniform and low else low + (high - low) * u

    clean = crop if settings.gamma == 1 else abs(crop) ** settings.gamma
    shot, read = draw(settings.shot), draw(settings.sigma) / 255
    noise = NoiseModel(shot, read, 0 * shot)
    noisy = clean + noise.std(clean) * backend.normal(clean.shape)
    return Batch(backend.xp.clip(noisy, 0, 1) if settings.clip else noisy, clean, noise)


def synthesize_in_jax(crop: Array, key: PRNGKeyArray, channels: int, settings: Noise) -> Batch:
    """`synthesize` for a crop of any dtype, on the device."""
    keys = iter(jax.random.split(key, 32))
    backend = Backend(
        jnp,
        lambda shape: jax.random.normal(next(keys), shape),
        lambda shape: jax.random.uniform(next(keys), shape),
    )
    return synthesize(to_unit(crop), channels, settings, backend)
