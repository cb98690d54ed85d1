"""From a crop to a training example, written once for `jax.numpy` and for TensorFlow."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from denoise_core.colour import LUMA, mixed
from denoise_core.config import Noise, Range, bounds
from denoise_core.data.camera import draw_between, photograph, recoloured, saved, sharpened, smeared
from denoise_core.data.images import to_unit
from denoise_core.data.raw import developed
from denoise_core.noise import NoiseModel


class Batch(NamedTuple):
    """One example, or several along leading axes."""

    noisy: Any
    clean: Any
    # Each field is (..., 1, 1, 1). None for real pairs, and all zero for noise that is not white.
    noise: NoiseModel | None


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
        low, high = bounds(values)
        if settings.log_uniform and low:
            return draw_between(backend.uniform, low, high)
        return low + (high - low) * backend.uniform((1, 1, 1))

    def happens(share: float) -> Any:
        return backend.uniform((1, 1, 1)) < share if share else False

    def sometimes(share: float, changed: Any, otherwise: Any) -> Any:
        return xp.where(happens(share), changed, otherwise) if share else otherwise

    xp, variety = backend.xp, settings.variety
    clean = crop if settings.gamma == 1 else abs(crop) ** settings.gamma
    shot, read = draw(settings.shot), draw(settings.sigma) / 255
    shot, unit = sometimes(variety.gaussian, 0 * shot, shot), backend.normal(clean.shape)
    if variety.sharp:
        clean = sometimes(variety.sharp, sharpened(clean, xp, backend.uniform), clean)
    if variety.recoloured:
        clean = sometimes(variety.recoloured, recoloured(clean, xp, backend.uniform), clean)
    grey = happens(variety.grey)
    if variety.grey:
        clean = xp.where(grey, mixed(clean, LUMA), clean)
        unit = xp.where(grey, unit[..., :1], unit)
    overstated = happens(variety.overstated)
    if variety.overstated:
        unit *= xp.where(overstated, _fading(clean.shape[0], backend), 1)
    std = NoiseModel(shot, read).std(clean) if any(bounds(settings.shot)) else read
    lawless = happens(variety.smeared)
    noise = xp.where(lawless, smeared(unit, xp, backend.uniform), unit) if variety.smeared else unit
    noisy = clean + std * noise
    if settings.clip:
        noisy = sometimes(variety.unclipped, noisy, xp.clip(noisy, 0, 1))
    if variety.camera or variety.raw:
        camera, raw = happens(variety.camera), happens(variety.raw)
        pair = photograph(clean, unit, xp, backend.uniform)
        if variety.raw:
            sensor = backend.normal(clean.shape)
            pair = xp.where(raw, developed(clean, sensor, xp, backend.uniform), pair)
        pair = xp.where(grey, mixed(pair, LUMA), pair)
        compressed = xp.where(raw, happens(0.25), happens(0.6))
        taken = saved(pair[0], compressed, xp, backend.uniform)
        noisy, clean = xp.where(camera | raw, taken, noisy), xp.where(camera | raw, pair[1], clean)
        lawless = lawless | raw | (camera & xp.logical_not(overstated))
    if variety.smeared or variety.camera or variety.raw:
        shot, read = xp.where(lawless, 0 * shot, shot), xp.where(lawless, 0 * read, read)
    return Batch(noisy, clean, NoiseModel(shot, read, 0 * shot))


def _fading(side: int, backend: Backend) -> Any:
    """A factor below 1, often 0, for all of a crop or for one side of a random line."""
    down, across, offset, factor = (backend.uniform((1, 1, 1)) - 0.5 for _ in range(4))
    place = np.linspace(-1, 1, side, dtype=np.float32)[:, None]
    faded = down * place[:, None] + across * place < offset + 0.3
    return backend.xp.where(faded, backend.xp.maximum(factor + 0.3, 0), 1)


def synthesize_in_jax(crop: Array, key: PRNGKeyArray, channels: int, settings: Noise) -> Batch:
    """`synthesize` for a crop of any dtype, on the device."""
    keys = iter(jax.random.split(key, 64))
    backend = Backend(
        jnp,
        lambda shape: jax.random.normal(next(keys), shape),
        lambda shape: jax.random.uniform(next(keys), shape),
    )
    with jax.default_matmul_precision("high"):  # A TPU would round the pixels to 8 bits.
        return synthesize(to_unit(crop), channels, settings, backend)
