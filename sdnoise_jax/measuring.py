"""The estimator for NumPy images of any size and dtype, in few compilations and bounded memory."""

from collections.abc import Sequence

import jax
import numpy as np

from denoise_core.inference.arrays import is_grey
from denoise_core.noise import NoiseModel
from sdnoise_jax import blocks, estimator, spectrum

_fit = jax.jit(estimator.fit)
_spectrum = jax.jit(spectrum.estimate_spectrum)


def measure(stacks: Sequence[np.ndarray]) -> estimator.Fit:
    """One fit to (n, h, w, c) stacks, in float64 and in their own units."""
    stacks = stacks[:: -(-len(stacks) * 64 // blocks.MAX_BLOCKS)]
    budget = blocks.MAX_BLOCKS // len(stacks)
    cuts = [blocks.cut(stack, budget=budget) for stack in stacks]
    channel = np.concatenate([np.indices(cut.shape[:2])[1].ravel() for cut in cuts])
    cuts = [cut.reshape(-1, blocks.SIDE, blocks.SIDE) for cut in cuts]
    pixels = np.concatenate(cuts, dtype=np.result_type(stacks[0], np.float32))
    # Doubles may have an offset or a scale that float32 would not survive.
    floor, span = float(pixels.min()), float(np.ptp(pixels)) or 1.0
    pixels -= floor
    pixels /= span
    padded, present = _padded(pixels, blocks.MAX_BLOCKS)
    noise, *points = jax.device_get(_fit(padded, np.resize(channel, len(padded)), present))
    brightness, variance, weight = (np.asarray(values[present], float) for values in points)
    noise = NoiseModel(*map(float, noise)).converted(span, floor)
    return estimator.Fit(noise, floor + span * brightness, span**2 * variance, weight)


def measure_spectrum(image: np.ndarray, law: NoiseModel | None = None) -> NoiseModel:
    """The spectrum of a (1, h, w, 3) image in [0, 1]; white, if its `law` is given."""
    grey = is_grey(image)
    if law:
        return spectrum.white(law, grey)
    fit = measure([image[..., :1] if grey else image])
    if min(image.shape[1:3]) < spectrum.SIDE:
        return spectrum.white(fit.noise, grey)
    padded, present = _padded(
        blocks.cut(image, spectrum.SIDE, spectrum.MAX_BLOCKS), spectrum.MAX_BLOCKS // 3
    )
    return jax.device_get(_spectrum(padded, fit.noise, fit.white_share(), grey, present))


def _padded(cuts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Repeated up to one of three counts, so that a small image is measured sooner."""
    count = min(n for n in (most // 8, most * 3 // 8, most) if n >= min(len(cuts), most))
    padded = cuts.astype(np.float32, copy=False).take(np.arange(count), 0, mode="wrap")
    return padded, np.arange(count) < len(cuts)
