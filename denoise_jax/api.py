"""The Python interface: arrays in, arrays out."""

import math
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from denoise_core.config import require
from denoise_core.inference.arrays import ChannelAxis, as_planes, split_mosaic
from denoise_core.inference.denoiser import denoise_into
from denoise_core.noise import NoiseModel
from denoise_jax.models import DEFAULT, load_model
from sdnoise_jax.estimator import Fit
from sdnoise_jax.measuring import measure

SMALLEST_ESTIMATE = 16


def denoise(
    image: ArrayLike,
    *,
    noise: NoiseModel | float | None = None,
    model: str | os.PathLike[str] = DEFAULT,
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
) -> np.ndarray:
    """Returns a denoised copy of `image`, with its shape, dtype and units.

    Args:
        image: Grey (h, w), RGB or RGBA (h, w, 3 or 4), or a stack of these, each denoised alone.
        noise: A `NoiseModel` or a Gaussian sigma, in the image's units. By default it is estimated.
        model: The name of a shipped model, or the folder of a trained one.
        strength: From 0, which changes nothing, to 1.
        channel_axis: The axis of the channels, or None for grey. An ambiguous shape needs it.
    """
    law = checked_options(noise, strength)
    bundle, image = load_model(model), np.asarray(image)
    result = np.array(image)
    for pair in zip(as_planes(result, channel_axis), as_planes(image, channel_axis), strict=True):
        denoise_into(*pair, bundle, law, strength)
    return result


def estimate_noise(
    image: ArrayLike | Sequence[ArrayLike], *, channel_axis: ChannelAxis = "auto"
) -> NoiseModel:
    """Measures variance = shot * (intensity - offset) + read**2, in the image's own units.

    Channels, the frames of a stack, and a list of images from one camera are pooled into one law.
    """
    several = isinstance(image, list | tuple) and all(np.ndim(item) >= 2 for item in image)
    images = list(image) if several else [image]  # type: ignore[arg-type]
    return fit_planes(
        [p for item in images for p in as_planes(np.asarray(item), channel_axis)]
    ).noise


def fit_planes(planes: Sequence[np.ndarray]) -> Fit:
    """The estimator's fit to (h, w, c) planes."""
    require(planes, "there is nothing to measure noise in")
    for height, width, _ in (plane.shape for plane in planes):
        require(
            min(height, width) >= SMALLEST_ESTIMATE,
            f"a {width}x{height} image is too small to measure noise in: "
            f"it needs {SMALLEST_ESTIMATE} pixels each way",
        )
    units = {"float" if plane.dtype.kind == "f" else plane.dtype.name for plane in planes}
    require(
        len(units) == 1, f"images in different units cannot be pooled: {', '.join(sorted(units))}"
    )
    return measure([part[None] for plane in planes for part in split_mosaic(plane)])


def checked_options(noise: NoiseModel | float | None, strength: float) -> NoiseModel | None:
    """Refuses senseless options, and returns `noise` as a law."""
    require(0 <= strength <= 1, f"strength must be from 0 to 1, not {strength}")
    if noise is None:
        return None
    law = NoiseModel(*map(float, noise if isinstance(noise, NoiseModel) else (0, noise)))
    valid = all(map(math.isfinite, law)) and min(law.shot, law.read) >= 0
    require(valid, f"the noise must be finite and not negative, not {noise}")
    return law
