"""Noise across scales and colours.

Demosaicing, in-camera filters and JPEG move a photograph's noise out of the finest scale, where the
estimator reads it. A spectrum is a `NoiseModel` with six laws along its last axis: three octaves
of brightness, from fine to coarse, then three of colour. White noise has the same law in each.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from denoise_core.colour import OPPONENT, dct
from denoise_core.noise import NoiseModel
from sdnoise_jax.blocks import even
from sdnoise_jax.estimator import ramp

SIDE = 32
MAX_BLOCKS = 3 * 2**10
Blocks = Float[Array, "n 3 32 32"]

TINY = 1e-12
# The estimate's constants were chosen on the PolyU and FMD pairs, the training photographs, and
# BSDS500 less BSD68.
MODERATE = 10 / 255  # Of the middle octave of brightness.


def octaves(blocks: Blocks) -> Float[Array, "n 7"]:
    """Each block's mean square in a spectrum's six bands, and in a coarser one of brightness."""
    frequency = np.maximum.outer(np.arange(SIDE), np.arange(SIDE)).ravel()
    bands = np.array([frequency // start == 1 for start in (16, 8, 4, 2)], np.float32)
    bands /= bands.sum(1, keepdims=True)
    blocks -= blocks[..., :1, :1]
    x: Any = sum(OPPONENT[:, c, None, None] * blocks[..., c, None, :, :] for c in range(3))
    dot = partial(jnp.matmul, precision="highest")
    spectrum = dot(dot(x, dct(SIDE).T).swapaxes(-1, -2), dct(SIDE).T)
    power = dot(spectrum.reshape(*x.shape[:-2], -1) ** 2, bands.T)
    brightness, colour = power[..., 0, :], power[..., 1:, :].mean(-2)
    return jnp.concatenate([brightness[..., :3], colour[..., :3], brightness[..., 3:]], -1)


def is_grey(images: Array) -> Array:
    """Whether RGB images have equal channels."""
    return jnp.all(images[..., :2] == images[..., 1:])


def white(law: NoiseModel, grey: Array | bool) -> NoiseModel:
    """The spectrum of white noise."""
    return _scaled(law, _white_gains(grey))


def overall_std(spectrum: NoiseModel, brightness: float) -> Any:
    """The standard deviation of a pixel's noise, from all bands together."""
    shares = np.outer([1 / 3, 2 / 3], [3 / 4, 3 / 16, 1 / 16]).ravel()
    return (shares * spectrum.variance(brightness)).sum(-1) ** 0.5


def estimate_spectrum(
    blocks: Blocks,
    law: NoiseModel,
    white_share: Array,
    grey: Array | bool,
    present: Bool[Array, " n"] | bool = True,
) -> NoiseModel:
    """The spectrum in an image's flattest blocks, given the estimator's `law` and `white_share`."""
    power, brightness, bell, usable = _described(blocks)
    relative = power[:, :6] / _variance(law, brightness)
    usable &= present & (relative[:, 0] > 0.2)  # What is far smoother was added to the picture.

    # Texture fills the coarse octaves of any image, so only the finest can show noise is not white.
    least, gains = _flattest(relative, usable)
    plain = _white_gains(grey)
    excess = least[0] / plain[0]
    # Film grain is alike in all channels: what colour lacks of the law's noise, brightness has.
    lack = jnp.maximum(plain[3] - gains[3], 0) * usable.any()
    plain += lack * np.repeat([2, -1], 3)

    # Texture can fill all of these blocks, but leaves gaps that the estimator's smaller ones find,
    # and correlated noise leaves none. Then noise is white, less what compression took of colour.
    gaps = ramp(white_share, 0.0005, 0.002) * ramp(law.std(brightness).mean(), 1 / 255, 2 / 255)
    excess *= 1 - gaps * ramp(lack, 0.6, 0.4)

    least, level = _flattest(power, usable)
    # Texture is seldom Gaussian, so what is vouches for noise even with no colour to go by.
    flat = usable & (power[:, 1] <= level[1])
    gaussian = ramp(jnp.sum(flat * bell) / (flat.sum() + TINY), 0.785, 0.795)
    gaussian *= ramp(excess, 1.15, 1.5)
    believed = jnp.maximum(_believed(least, level, excess), gaussian / 2)
    believed += gaps * (jnp.minimum(1, plain[0] / (gains + TINY)) - believed)
    gains = plain + jnp.maximum(ramp(excess, 2, 3), gaussian) * (believed * gains - plain)
    return _spectrum(law, gains, believed * level[:6], excess)


def _described(blocks: Blocks) -> tuple[Array, Array, Array, Array]:
    """Each block's `octaves`, brightness and `_bell`, and whether it can show noise."""
    floor, ceiling = blocks.min(), blocks.max()

    def describe(block: Array) -> tuple[Array, ...]:
        clipped = (block == floor) | (block == ceiling)
        ground = even(jnp.where(clipped, jnp.nan, block)).all(0)
        return octaves(block), block.mean(), _bell(block.sum(0)), clipped.mean(), ground.mean()

    # A few at a time, which stay in a CPU's cache.
    power, brightness, bell, clipped, ground = jax.lax.map(describe, blocks, batch_size=32)
    # At night a raw file's noise is clipped in every block. Unlike text on black, it is blotchy
    # in colour, and has not much more in brightness or at coarser scales.
    colour = power[:, 4]
    blotchy = (colour > 3 * power[:, 3]) & (4 * colour > power[:, np.array([1, 5, 6])].max(-1))
    blotchy &= blotchy.mean() > 0.25
    drawn = (ground > 0.1) & (power[:, 1] > (3 / 255) ** 2)  # A caption, or a frame's edge.
    usable = (power[:, 0] > TINY) & ~drawn & (clipped < jnp.where(blotchy, 0.6, 0.1))
    usable &= 4 * usable.sum() > drawn.sum()  # Or all is a drawing.
    return power, brightness, bell, usable


def _bell(block: Array) -> Array:
    """Geary's ratio of a block's detail: 0.798 where that is Gaussian, and less with any edge."""
    inner = slice(2, -2)
    around = block[4:, inner] + block[:-4, inner] + block[inner, 4:] + block[inner, :-4]
    detail = 4 * block[inner, inner] - around
    return abs(detail).mean() / jnp.sqrt(jnp.mean(detail**2) + TINY)


def _flattest(values: Array, usable: Array) -> tuple[Array, Array]:
    """The least, and a level: compression can flatten a few blocks more than the rest."""
    values = jnp.where(usable[:, None], values, jnp.nan)
    least, typical = jnp.nan_to_num(jnp.nanquantile(values, jnp.array([0.05, 0.3]), 0))
    return least, jnp.minimum(1.2 * typical, 3 * least)


def _believed(least: Array, level: Array, excess: Array) -> Array:
    """The share of the flattest blocks' `octaves` that counts as noise.

    Noise levels off towards coarse scales, and texture keeps rising. Where even these blocks look
    like texture, and sooner in a compressed image, only moderate noise is believed. Fine texture
    has little colour, so more colour than it explains vouches for more noise.
    """
    rise = jnp.sqrt(least[6] / (least[1] + TINY)) + ramp(excess, 6, 12)
    credible = jnp.maximum(MODERATE**2, 2 * (least[4] - 0.01 * least[6]))
    return jnp.minimum(1, credible / (level[1] + TINY)) ** ramp(rise, 2.3, 2.9)


def training_spectrum(
    noisy: Blocks, clean: Blocks, law: NoiseModel, grey: Array, texture: Array, seen: Array
) -> NoiseModel:
    """The true spectrum where it is weak, plus a share `texture` of the flattest clean block's.

    No estimate tells correlated noise from fine texture. Trained on spectra that confuse the two,
    a network learns to take the spectrum as an upper bound, and to judge the rest by eye.
    Compression hides colour noise from the flattest blocks, so only a share of it is `seen`.
    """
    power = jnp.quantile(octaves(noisy - clean), 0.2, 0) + texture * octaves(clean).min(0)
    power = power[:6] * jnp.where(np.arange(6) < 3, 1, seen)
    gains = power / _variance(law, clean.mean((1, 2, 3))).mean()
    return _spectrum(law, gains, power, gains[0] / _white_gains(grey)[0])


def _spectrum(law: NoiseModel, gains: Array, power: Array, excess: Array) -> NoiseModel:
    """Where the law explains little of the finest octave, its slope says nothing of the rest."""
    level = NoiseModel(jnp.zeros(6), jnp.sqrt(power), jnp.zeros(6))
    return jax.tree.map(lambda a, b: jnp.where(excess > 3, a, b), level, _scaled(law, gains))


def _variance(law: NoiseModel, brightness: Array) -> Array:
    variance = law.variance(brightness)[:, None]
    return jnp.maximum(variance, 0.1 * variance.mean()) + TINY


def _white_gains(grey: Array | bool) -> Array:
    """A grey image held as RGB has all its noise in brightness."""
    return jnp.where(grey, np.repeat([3.0, 0.0], 3), 1.0)


def _scaled(law: NoiseModel, gains: Array) -> NoiseModel:
    return NoiseModel(law.shot * gains, law.read * jnp.sqrt(gains), law.offset * jnp.ones(6))
