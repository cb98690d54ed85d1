"""The noise estimator of Section 3.1.1, in fixed shapes: usable under `jit` and `vmap`.

The paper does not say how to choose homogeneous blocks. Choosing them by the variance being fitted
would bias the fit low, so a block is judged by its lower frequencies and measured on its highest.
Both depend on the noise level, so the fit is reweighted a few times.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float

from denoise_core.nn.network import Images
from denoise_core.noise import NoiseModel
from sdnoise_jax.blocks import BANDS, MAX_BLOCKS, Statistics, cut, even, statistics

Vector = Any  # One number for each block, in JAX or NumPy.

ROUNDS = 12
TINY = 1e-14  # A variance, relative to the squared range of the data, that counts as none.


class Fit(NamedTuple):
    """A noise law, and the points that it was fitted to."""

    noise: NoiseModel
    brightness: Vector
    variance: Vector
    weight: Vector  # From 0, for a block that was left out, to 1.

    def white(self) -> Vector:
        """Which blocks look like nothing but white noise."""
        return self.weight > 0.2

    def white_share(self) -> Any:
        """The share of blocks that do."""
        return self.white().mean()


def estimate(images: Images, budget: int = MAX_BLOCKS) -> NoiseModel:
    """One noise law for all of `images` and their channels, in their own units."""
    return fit_images(images, budget).noise


def estimate_each(images: Images) -> NoiseModel:
    """A noise law for each image, in fields of shape (n, 1, 1, 1)."""
    noise = jax.vmap(lambda image: estimate(image[None]))(images)
    return jax.tree.map(lambda field: field.reshape(-1, 1, 1, 1), noise)


def fit_images(images: Images, budget: int = MAX_BLOCKS) -> Fit:
    """Fits the law to blocks that are spread over `images`."""
    blocks = cut(images, budget=budget)
    return fit(blocks.reshape(-1, 8, 8), jnp.tile(jnp.arange(blocks.shape[1]), len(blocks)))


def fit(
    blocks: Float[Array, "n 8 8"], channel: Vector, present: Bool[Array, " n"] | bool = True
) -> Fit:
    """Fits the law to blocks. Those not `present` are padding, and must repeat ones that are."""
    blocks = blocks.astype(jnp.float32)
    # The extremes serve as clipping levels: where nothing was clipped, they are too far to matter.
    floor, span = blocks.min(), jnp.ptp(blocks)
    scale = jnp.where(span > 0, span, 1)
    blocks = (blocks - floor) / scale
    local = statistics(blocks)
    usable = present & (local.high > TINY)

    # Where light is so dim that many pixels count no photon, their zeros were not clipped.
    step = jnp.min(blocks[:, 0], where=blocks[:, 0] > 0, initial=1)
    counted = Fit(NoiseModel(step, 0.0, 0.0), local.mean, local.high, 1.0 * usable)
    choose = partial(jnp.where, _counts_photons(local, step, usable))
    result = jax.tree.map(choose, counted, _reweighted(local, channel, usable))

    # A drawing has constant blocks and edges, but next to none that look like noise.
    noisy = jnp.sum(usable & (local.low < 3 * local.high)) > 0.01 * jnp.sum(present & ~usable)
    noisy |= jnp.sum(usable) > jnp.sum(present & ~usable)
    # Nor is a speckled patch noise, if about as many blocks are smooth without being clipped.
    ratio = result.variance / (result.noise.variance(result.brightness) + TINY)
    smooth = usable & (ratio < 0.01) & (abs(local.mean - 0.5) < 0.4)
    noisy &= 2 * jnp.sum(smooth) < jnp.sum(usable & (ratio > 0.3))
    # Nor is dense text, where no block fits the law, and the nearest are mostly even ground.
    ground = _mean(even(blocks).mean((1, 2)), result.weight)
    fitting, level = _mean(result.white(), usable), _mean(result.variance, result.weight)
    noisy &= (ground < 0.5) | (fitting > 0.005) | (level < 255**-2)
    noise = result.noise.converted(noisy * scale, floor)
    return Fit(noise, floor + scale * result.brightness, scale**2 * result.variance, result.weight)


def _reweighted(local: Statistics, channel: Vector, usable: Array) -> Fit:
    """White balance makes some channels noisier, so each has a gain, and the law is their mean."""

    def refit(_: int, state: tuple[Fit, Vector]) -> tuple[Fit, Vector]:
        last, gain = state
        expected = _expected(last)
        brightness, kept = unclip(local.mean, last.brightness, jnp.sqrt(gain * expected))
        weight = usable * kept**4 * homogeneity(local, gain * expected * kept)
        gain = _channel_means(local.high / kept / expected, weight, channel)
        gain = jnp.maximum(gain / (_mean(gain, usable) + TINY), 1e-4)
        variance = local.high / kept / gain
        noise = fit_line(brightness, variance, weight / expected**2, _darkest(brightness, usable))
        return Fit(noise, brightness, variance, weight), gain

    # The first guess trusts the blocks whose spectrum is flattest.
    white = usable * (local.high / (local.low + local.middle + local.high + TINY)) ** 2
    levels = jnp.exp(_channel_means(jnp.log(local.high + TINY), white, channel))
    level = _mean(levels, usable) + TINY
    guess = Fit(NoiseModel(0 * level, jnp.sqrt(level), 0 * level), local.mean, local.high, white)
    result, gain = jax.lax.fori_loop(0, ROUNDS, refit, (guess, levels / level))
    kept = local.high / (gain * result.variance + TINY)
    return result._replace(noise=_raised(result, local, usable * kept**4))


def homogeneity(local: Statistics, expected: Vector) -> Vector:
    """Near 1 for a block that holds nothing but noise of the `expected` variance."""
    low, middle, high = (band / expected for band in local[1:])
    texture = jnp.maximum(low - 1, 0) + jnp.maximum(middle - 1, 0) / 0.3  # Tuned on BSDS500.
    # Noise alone almost never leaves this range. Part of a constant border, or a halftone, does.
    plausible = jnp.minimum(1, jnp.minimum(4 * high, 3 / (high + TINY))) ** 4
    return plausible / (1 + texture**2) ** 2


def unclip(mean: Vector, guess: Vector, std: Vector) -> tuple[Vector, Vector]:
    """For noise that was clipped to [0, 1]: a Newton step from `guess` towards the clean brightness
    that gives `mean`, and the share of the noise's variance that is left there."""
    below, above = jnp.clip(-guess / std, -8, 8), jnp.clip((1 - guess) / std, -8, 8)
    under, over = norm.cdf(below), norm.cdf(-above)
    inside = 1 - under - over
    first = below * under + above * over + norm.pdf(below) - norm.pdf(above)
    second = below**2 * under + above**2 * over + inside
    second += below * norm.pdf(below) - above * norm.pdf(above)
    step = (mean - guess - std * first) / jnp.maximum(inside, 0.1)
    return jnp.clip(guess + step, -std, 1 + std), jnp.clip(second - first**2, 0.01, 1)


def fit_line(brightness: Vector, variance: Vector, weight: Vector, darkest: Array) -> NoiseModel:
    """Eqs. 10 and 11: weighted least squares, never falling, and not negative at `darkest`.

    `weight` is at most 1 / variance**2, which makes the slope's standard error known. A slope
    within three of those of zero is dropped: an image of one brightness says nothing about it.
    """
    x = brightness - darkest
    centre, level = _mean(x, weight), _mean(variance, weight)
    spread = _mean((x - centre) ** 2, weight) + TINY
    slope = _mean((x - centre) * (variance - level), weight) / spread
    evidence = slope**2 * spread * weight.sum() * BANDS[-1].sum() / 2
    slope = jnp.maximum(slope, 0) * jnp.maximum(1 - 9 / (evidence + TINY), 0)
    through_zero = _mean(x * variance, weight) / (spread + centre**2)
    at_darkest = jnp.maximum(level - slope * centre, 0)
    return NoiseModel(jnp.where(at_darkest > 0, slope, through_zero), at_darkest**0.5, darkest)


def _raised(last: Fit, local: Statistics, weight: Vector) -> NoiseModel:
    """The law, raised to the mean of noise that no line describes, as after vignetting correction.

    The fit settles on the quietest parts and takes the others for texture. But texture fades
    towards high frequencies, and this noise does not.
    """
    weight /= (1 + (2 * jnp.clip(local.low / (local.middle + TINY) - 1, 0, 1e3)) ** 2) ** 2
    expected = _expected(last)
    # In white noise that fits the law, these are 0.9 and 1.2.
    typical = jnp.exp(_mean(jnp.log(last.variance / expected + 1e-3), weight))
    fading = jnp.exp(_mean(jnp.log((local.middle + TINY) / (local.high + TINY)), weight))
    share = ramp(typical, 1.0, 1.15) * ramp(fading, 1.6, 1.35) * ramp(weight.sum(), 10, 30)
    level = _mean(last.variance, weight)
    share *= ramp(level**0.5, 7 / 255, 10 / 255)  # Faint texture, such as grass, can be white too.
    gain = jnp.maximum(level / (_mean(expected, weight) + TINY), 1) ** share
    return NoiseModel(gain * last.noise.shot, gain**0.5 * last.noise.read, last.noise.offset)


def ramp(x: Array, start: float, end: float) -> Array:
    """0 at `start`, and 1 at `end`."""
    return jnp.clip((x - start) / (end - start), 0, 1)


def _counts_photons(local: Statistics, step: Array, usable: Array) -> Array:
    """Whether variance equals mean, in `step`s of a few photons, in dim and bright blocks alike."""
    ratio = local.high / (step * local.mean + TINY)
    ratios = jnp.array([_mean(ratio, usable * local.mean**power) for power in (0, 2)])
    return jnp.all(abs(ratios - 1) < 0.1) & (step > 1 / 50)


def _expected(last: Fit) -> Vector:
    """Each block's variance, with a floor so that no block near zero takes all the weight."""
    variance = last.noise.variance(last.brightness)
    return jnp.maximum(variance, 0.02 * _mean(variance, last.weight) + TINY)


def _darkest(brightness: Vector, usable: Array) -> Array:
    return jnp.min(brightness, where=usable, initial=1)


def _channel_means(values: Vector, weight: Vector, channel: Vector) -> Vector:
    """For each block, the mean over its channel; a fourth counts as the first."""
    members = channel % 3 == jnp.arange(3)[:, None]
    totals = jnp.where(members, jnp.stack([weight * values, weight])[:, None], 0).sum(-1)
    return jnp.select(list(members), list(totals[0] / jnp.maximum(totals[1], 1e-30)))


def _mean(values: Vector, weight: Vector) -> Array:
    weight /= jnp.maximum(weight.max(), 1e-30)
    return jnp.sum(weight * values) / jnp.maximum(weight.sum(), 1)
