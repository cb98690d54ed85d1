"""Denoising one plane with a bundle, in the plane's own units."""

import numpy as np

from denoise_core.inference.arrays import is_grey, split_channels, to_dtype, working_range
from denoise_core.inference.bundle import Bundle
from denoise_core.inference.tiling import corrections
from denoise_core.noise import NoiseModel

SMALLEST_MEASURABLE = 8


def denoise_in_place(
    plane: np.ndarray,
    bundle: Bundle,
    noise: NoiseModel | None,
    strength: float = 1.0,
    limits: tuple[float, float] | None = None,
) -> NoiseModel | None:
    """Denoises an (h, w, 1 or 3) view, and returns what the network was told of its noise.

    `limits` is the plane's `working_range`, where that is known.
    """
    if plane.shape[-1] > bundle.channels:
        for channel in split_channels(plane, False):
            told = denoise_in_place(channel, bundle, noise, strength, limits)
        return told
    if not strength or (noise is None and min(plane.shape[:2]) < SMALLEST_MEASURABLE):
        return None
    zero, span = limits or working_range(plane)
    wide = np.result_type(plane, np.float32).type
    unit = plane.astype(wide)
    unit -= wide(zero)
    unit /= wide(span)
    # Far outside the range that it was trained on, a network sees a bright spot of a milder kind.
    unit = np.clip(unit, -2, 3, out=unit).astype(np.float32, copy=False)
    grey = is_grey(unit)
    bundle = bundle.grey if grey and bundle.grey else bundle
    unit = np.broadcast_to(unit[..., : bundle.channels], (*plane.shape[:2], bundle.channels))
    told = bundle.network.measure(unit[None], noise and noise.converted(1 / span, -zero / span))
    for place, correction in corrections(bundle, unit, told):
        correction = correction.mean(-1, keepdims=True) if grey else correction
        plane[place] = to_dtype(plane[place] + wide(strength * span) * correction, plane.dtype)
    return told and told.converted(span, zero)
