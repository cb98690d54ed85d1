"""Noise as it leaves a camera: smeared by demosaicing and in-camera filters, then compressed.

`xp` is `jax.numpy` or TensorFlow's NumPy, and `uniform(shape)` draws fresh numbers in it. A pair is
a stack of a noisy picture and its clean form.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from denoise_core.colour import OPPONENT, mixed
from denoise_core.data.filters import blur, compress


def photograph(scene: Any, unit: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """A pair from a square RGB crop. `unit` is white noise."""
    between, blurred = partial(draw_between, uniform), partial(blur, xp=xp)
    by_component = partial(_by_component, xp=xp)

    # The lens and the same filters soften the scene too, and many pixels magnify it.
    softness = between(0.3, 1.4)
    zoom = xp.where(softness > 0.55, between(1.0, 2.5), xp.ones_like(softness))
    clean = blurred(mixed(scene, OPPONENT.T), by_component(softness, 1.5 * softness), zoom)
    clean = mixed(clean, OPPONENT)

    unit = mixed(banded(unit, xp, uniform), OPPONENT.T)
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


def banded(unit: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """White noise with stripes, since a sensor is read out by rows, each with its own error."""
    rows, columns = (xp.mean(unit, axis, keepdims=True) for axis in (1, 0))
    stripes = xp.where(uniform((1, 1, 1)) < 0.7, rows, columns) * unit.shape[0] ** 0.5
    return unit + draw_between(uniform, 0.01, 0.25) * stripes


def finished(pair: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """After a camera's filters, which damp weak detail at each scale and sharpen strong detail.

    The clean picture is treated as the noisy one is on average.
    """
    between, blurred = partial(draw_between, uniform), partial(blur, xp=xp)
    threshold = _by_component(between(0.3, 6.0), between(3.0, 40.0), xp)
    weak = _by_component(between(0.15, 1.0), between(0.02, 0.4), xp)
    strong = _by_component(between(1.0, 1.8), between(0.6, 1.0), xp)
    pair = rest = mixed(pair, OPPONENT.T)
    for octave in range(3):
        radius = np.full(3, 0.8 * 2**octave, np.float32)
        smooth = blurred(rest, radius)
        detail = rest - smooth
        noise = blurred((detail[0] - detail[1]) ** 2, 6 + radius) + 1e-10
        power = blurred(detail**2, radius) + xp.stack([0 * noise, noise])
        gain = weak + (strong - weak) * power / (power + threshold * noise)
        pair = pair + (gain - 1) * detail
        rest, weak, strong = smooth, weak**0.6, strong**0.5
    return xp.clip(mixed(pair, OPPONENT), 0, 1)


def saved(image: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """In 8 bits, and half of the time as a JPEG."""
    step = draw_between(uniform, 0.002, 0.055)  # Quality 75 has 0.04.
    halved = _by_component(np.zeros((1, 1, 1), bool), uniform((1, 1, 1)) < 0.6, xp)
    steps = _by_component(step, step * draw_between(uniform, 1.0, 2.0), xp)
    image = xp.where(uniform((1, 1, 1)) < 0.5, compress(image, steps, halved, xp), image)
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
