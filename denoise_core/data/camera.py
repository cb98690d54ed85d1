"""Noise as it leaves a camera: smeared by demosaicing and in-camera filters, then compressed.

`xp` is `jax.numpy` or TensorFlow's NumPy, and `uniform(shape)` draws fresh numbers in it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from denoise_core.colour import OPPONENT, dct, mixed


def photograph(scene: Any, unit: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """A noisy picture of a square RGB crop, stacked on its clean form. `unit` is white noise."""
    between, blurred = partial(draw_between, uniform), partial(blur, xp=xp)
    by_component = partial(_by_component, xp=xp)

    # The lens and the same filters soften the scene too, and many pixels magnify it.
    softness = between(0.3, 1.4)
    zoom = xp.where(softness > 0.55, between(1.0, 2.5), xp.ones_like(softness))
    clean = blurred(mixed(scene, OPPONENT.T), by_component(softness, 1.5 * softness), zoom)
    clean = mixed(clean, OPPONENT)

    unit = mixed(unit, OPPONENT.T)
    fine = blurred(unit, by_component(between(0.35, 1.1), 4.6 - between(0.6, 4.2)), norm=2)
    coarse = blurred(unit, by_component(between(1.2, 4.0), between(3.0, 10.0)), norm=2)
    noise = fine + by_component(between(0.03, 0.4), between(0.1, 1.0)) * coarse
    sigma = between(1.5 / 255, 22 / 255)
    noise = mixed(noise * by_component(sigma, sigma * between(0.15, 1.0)), OPPONENT)
    # Rising with brightness in raw data, falling after a tone curve.
    noise *= ((abs(clean) + 0.08) / 0.45) ** (1.1 * uniform((1, 1, 1)) - 0.55)

    # A camera's own denoiser smooths what is flat, and spares edges with their noise.
    grey, radius = xp.mean(clean, -1, keepdims=True), np.full(1, 2, np.float32)
    contrast = blurred(abs(grey - blurred(grey, radius)), radius)
    flat = 1 / (1 + (contrast / between(0.003, 0.03)) ** 2)
    smoothing = between(0.25, 1.6)
    noise += flat * (blurred(noise, by_component(smoothing, smoothing)) - noise)
    noise *= 1 + 0.7 * uniform((1, 1, 1)) * (1 - flat)

    return xp.stack([xp.clip(clean + noise, 0, 1), clean])


def saved(image: Any, compressed: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """In 8 bits, and as a JPEG if `compressed`."""
    step = draw_between(uniform, 0.002, 0.055)  # Quality 75 has 0.04.
    halved = _by_component(np.zeros((1, 1, 1), bool), uniform((1, 1, 1)) < 0.6, xp)
    steps = _by_component(step, step * draw_between(uniform, 1.0, 2.0), xp)
    image = xp.where(compressed, compress(image, steps, halved, xp), image)
    return xp.around(xp.clip(image, 0, 1) * 255) / 255


def draw_between(uniform: Callable[[Any], Any], low: float, high: float) -> Any:
    """A number that is uniform in its logarithm."""
    return low * (high / low) ** uniform((1, 1, 1))


def _by_component(luma: Any, chroma: Any, xp: Any) -> Any:
    return xp.concatenate([luma, chroma, chroma], -1)


def sharpened(scene: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """With an unsharp mask. Resized photographs alone have too little of the finest detail."""
    detail = scene - blur(scene, np.full(3, 0.6, np.float32), xp=xp)
    return xp.clip(scene + 2.5 * uniform((1, 1, 1)) * detail, 0, 1)


def recoloured(scene: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """In other, often stronger colours: a stain's or a print's channels have little in common."""
    grey = xp.mean(scene, -1, keepdims=True)
    tinted = grey * (0.4 + uniform((1, 1, 3)))
    return xp.clip(tinted + mixed(scene - grey, 3 * uniform((3, 3)) - 1.5), 0, 1)


def smeared(noise: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """As a scintillator or a reconstruction spreads noise, or a slow detector along its scan."""
    down, across = (draw_between(uniform, 0.3, 1.6) * np.ones(3, np.float32) for _ in range(2))
    across = xp.where(uniform((1, 1, 1)) < 0.4, down, across)
    down, across = (_gaussian(noise.shape[0], radius, 1, 1, xp) for radius in (down, across))
    return _filter(noise, down, xp, across)


def blur(x: Any, radius: Any, zoom: Any = 1, *, xp: Any, norm: int = 1) -> Any:
    """With `norm` 1 it keeps the mean, and with 2 the variance of white noise."""
    return _filter(x, _gaussian(x.shape[0], radius, zoom, norm, xp), xp)


def _gaussian(side: int, radius: Any, zoom: Any, norm: int, xp: Any) -> Any:
    index = np.arange(side, dtype=np.float32)
    matrices = xp.exp(-0.5 * ((index[:, None, None] / zoom - index[:, None]) / radius) ** 2)
    return matrices / xp.sum(matrices**norm, 1, keepdims=True) ** (1 / norm)


def compress(image: Any, step: Any, halved: Any, xp: Any) -> Any:
    """JPEG's loss: the DCT of each 8x8 block is rounded, more coarsely as frequency rises.

    A component of `halved` resolution has blocks of 16x16, and keeps their lowest frequencies.
    """
    side = image.shape[0]
    blocks = xp.where(halved, _block_dct(side, 16), _block_dct(side, 8))
    index = np.arange(side, dtype=np.float32)[:, None, None]
    down = xp.where(halved, index % 16, index % 8)
    across = xp.swapaxes(down, 0, 1)
    rise = ((down + across) / np.array([3.3, 2.3, 2.3], np.float32)) ** 2
    steps = xp.where(halved, 2 * step, step) * xp.minimum(1 + rise, 8)
    spectrum = xp.around(_filter(mixed(image, OPPONENT.T), blocks, xp) / steps) * steps
    spectrum = xp.where(xp.maximum(down, across) < 8, spectrum, 0 * spectrum)
    return mixed(_filter(spectrum, xp.swapaxes(blocks, 0, 1), xp), OPPONENT)


def _block_dct(side: int, size: int) -> np.ndarray:
    """A (side, side, 1) matrix that transforms each block, the last of which may be short."""
    sizes = np.diff([*range(0, side, size), side])
    return block_diag(*map(dct, sizes))[..., None]


def _filter(x: Any, matrices: Any, xp: Any, across: Any = None) -> Any:
    """Applies each channel's matrix down the columns, and it or another `across` the rows."""
    across = matrices if across is None else across
    return xp.einsum("ijc,hjc->hic", across, xp.einsum("ijc,jwc->iwc", matrices, x))
