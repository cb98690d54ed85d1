"""Noise in a picture that was developed from a raw file, with no denoiser on the way.

It is strong, coloured, grainy at the scale of the sensor's mosaic, and worst in the shadows, which
the tone curve stretches. `xp` and `uniform` are as in `camera`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.ndimage import convolve1d

from denoise_core.colour import LUMA, mixed
from denoise_core.data import camera
from denoise_core.noise import NoiseModel


def developed(scene: Any, unit: Any, xp: Any, uniform: Callable[[Any], Any]) -> Any:
    """A noisy picture of a square RGB crop, stacked on its clean form. `unit` is white noise."""
    between = partial(camera.draw_between, uniform)
    gamma, toe = between(2.0, 2.6), between(0.002, 0.012)  # sRGB is near 2.4 and 0.003.
    black, white = toe ** (1 / gamma), (1 + toe) ** (1 / gamma)
    balance = xp.concatenate([between(1.3, 2.6), xp.ones_like(toe), between(1.3, 2.6)], -1)
    saturation, colour_detail = between(1.1, 2.3), xp.minimum(2.5 * uniform((1, 1, 1)), 1)
    directed = uniform((1, 1, 1)) < 0.6

    def saturated(x: Any, factor: Any) -> Any:
        grey = mixed(x, LUMA)
        return grey + factor * (x - grey)

    def develop(sensed: Any) -> Any:
        rgb = demosaiced(xp.clip(sensed * balance, 0, 1), directed, colour_detail, xp)
        linear = xp.clip(saturated(rgb, saturation), 0, 1)
        return xp.clip(((linear + toe) ** (1 / gamma) - black) / (white - black), 0, 1)

    light = between(0.1, 1.3) * ((black + (white - black) * scene) ** gamma - toe)
    light = camera.blur(light, between(0.5, 1.3) * np.ones(3, np.float32), between(1.0, 1.8), xp=xp)
    sensed = xp.maximum(saturated(light, 1 / saturation), 0) / balance
    shot = between(7e-5, 8e-3)
    read = between(0.6, 4.0) * shot**0.85  # Both grow with the sensor's gain.
    noisy = develop(sensed + NoiseModel(shot, read).std(sensed) * unit)
    return xp.stack([noisy, develop(sensed)])


def demosaiced(image: Any, directed: Any, colour_detail: Any, xp: Any) -> Any:
    """An RGB image, from one colour at each pixel: red, green and blue in a Bayer pattern.

    Green is interpolated along rows and columns, or if `directed` along the smoother of the two.
    Each colour borrows a share `colour_detail` of its detail from the others; 0 is bilinear.
    """
    side = image.shape[0]

    def filtered(x: Any, axis: int, *kernel: float) -> Any:
        matrix = convolve1d(np.eye(side, dtype=np.float32), kernel, 0, mode="mirror")
        return xp.einsum("ij,hjc->hic" if axis else "ij,jwc->iwc", matrix, x)

    def spread(x: Any) -> Any:
        return filtered(filtered(x, 1, 0.5, 1, 0.5), 0, 0.5, 1, 0.5)

    def green_along(axis: int) -> tuple[Any, Any]:
        """A guess, and how rough the mosaic is in its direction."""
        slope = filtered(mosaic, axis, 1, 0, -1)
        curve = filtered(mosaic, axis, -0.25, 0, 0.5, 0, -0.25)
        guess = filtered(mosaic, axis, 0.5, 0, 0.5) + colour_detail * curve
        return guess, spread(abs(slope) + 4 * abs(curve))

    sites = np.eye(3, dtype=np.float32)[(np.indices((side, side)) % 2).sum(0)]
    mosaic, is_green = xp.sum(image * sites, -1, keepdims=True), sites[..., 1:2]
    (across, rough_across), (down, rough_down) = green_along(1), green_along(0)
    smoother = xp.where(rough_across < rough_down, across, down)
    green = xp.where(directed, smoother, (across + down) / 2)
    green += is_green * (mosaic - green)
    others = colour_detail * green + spread((mosaic - colour_detail * green) * sites)
    return xp.concatenate([others[..., :1], green, others[..., 2:]], -1)
