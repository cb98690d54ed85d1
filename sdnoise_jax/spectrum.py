"""Noise across scales and colours.

Demosaicing, in-camera filters and JPEG move a photograph's noise out of the finest scale, where the
estimator reads it. A spectrum is a `NoiseModel` with six laws along its last axis: three octaves
of brightness, from fine to coarse, then three of colour. White noise has the same law in each.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from denoise_core.colour import OPPONENT, dct
from denoise_core.noise import NoiseModel

SIDE = 32
MAX_BLOCKS = 3 * 2**10
Blocks = Float[Array, "n 3 32 32"]

_FREQUENCY = np.maximum.outer(np.arange(SIDE), np.arange(SIDE))
_OCTAVES = np.array(
    [(low <= _FREQUENCY) & (2 * low > _FREQUENCY) for low in (16, 8, 4)], np.float32
)
_OCTAVES /= _OCTAVES.sum((1, 2), keepdims=True)
TINY = 1e-12
P = dict(q=0.05, lo=2.0, hi=3.0, cap=5.0, gain=1.0)


def octaves(blocks: Blocks) -> Float[Array, "n 6"]:
    """Each block's mean square in each of the six bands."""
    blocks -= blocks[..., :1, :1]
    spectrum = jnp.einsum(
        "kc,ui,vj,ncij->nkuv", OPPONENT, dct(SIDE), dct(SIDE), blocks, precision="highest"
    )
    power = jnp.einsum("nkuv,ouv->nko", spectrum**2, _OCTAVES, precision="highest")
    return jnp.concatenate([power[:, 0], power[:, 1:].mean(1)], -1)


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
    blocks: Blocks, law: NoiseModel, grey: Array | bool, present: Bool[Array, " n"] | bool = True
) -> NoiseModel:
    """The spectrum in an image's flattest blocks, given the estimator's `law` for it."""
    power, brightness = octaves(blocks), blocks.mean((1, 2, 3))
    clipped = jnp.mean((blocks == blocks.min()) | (blocks == blocks.max()), (1, 2, 3))
    usable = present & (power[:, 0] > TINY) & (clipped < 0.1)

    def flattest(values: Array) -> Array:
        return jnp.nan_to_num(
            jnp.nanquantile(jnp.where(usable[:, None], values, jnp.nan), P["q"], 0)
        )

    # Texture fills the coarse octaves of any image, so only the finest can show noise is not white.
    gains, plain = flattest(power / _variance(law, brightness)), _white_gains(grey)
    doubt = jnp.clip((gains[0] / plain[0] - P["lo"]) / (P["hi"] - P["lo"]), 0, 1)
    return _spectrum(
        law,
        plain + doubt * (gains * P["gain"] - plain),
        flattest(power) * P["gain"],
        gains[0] / plain[0],
    )


def training_spectrum(
    noisy: Blocks, clean: Blocks, law: NoiseModel, grey: Array, texture: Array
) -> NoiseModel:
    """The true spectrum where it is weak, plus a share `texture` of the flattest clean block's.

    No estimate tells correlated noise from fine texture. Trained on spectra that confuse the two,
    a network learns to take the spectrum as an upper bound, and to judge the rest by eye.
    """
    power = jnp.quantile(octaves(noisy - clean), 0.2, 0) + texture * octaves(clean).min(0)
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
