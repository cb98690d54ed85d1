"""Denoising one plane with a bundle, in the plane's own units."""

from functools import partial

import numpy as np

from denoise_core.inference.arrays import (
    is_false_colour,
    is_grey,
    split_channels,
    split_mosaic,
    to_dtype,
)
from denoise_core.inference.bundle import Bundle
from denoise_core.inference.ranges import (
    Range,
    covering_range,
    lit_range,
    margin,
    shadow_range,
    working_range,
)
from denoise_core.inference.tiling import corrections
from denoise_core.noise import NoiseModel

SMALLEST_MEASURABLE = 8


def denoise_into(
    result: np.ndarray,
    plane: np.ndarray,
    bundle: Bundle,
    noise: NoiseModel | None,
    strength: float = 1.0,
    limits: Range | None = None,
    separate: bool = False,
) -> NoiseModel | None:
    """Denoises an (h, w, 1 or 3) plane, and returns what the network was told of its noise.

    `result` starts as a copy of the plane, which the overlapping tiles need as it was.
    `limits` is the plane's `working_range`, where that is known. `separate` splits any colours.
    """
    if not strength or (noise is None and min(plane.shape[:2]) < SMALLEST_MEASURABLE):
        return None
    grey = is_grey(plane)
    apart = plane.shape[-1] > bundle.channels or (not grey and (separate or is_false_colour(plane)))
    split = split_channels if apart else split_mosaic
    if len(parts := split(plane)) > 1:
        pairs = zip(split(result), parts, strict=True)
        laws = [denoise_into(*pair, bundle, noise, strength, limits) for pair in pairs]
        return max(laws, key=lambda law: np.mean(law.variance(plane.max())) if law else 0)
    bundle, source = (bundle.grey or bundle, plane[..., :1]) if grey else (bundle, plane)
    shape, wide = (*plane.shape[:2], bundle.channels), np.result_type(plane, np.float32).type
    main = limits or working_range(source)
    told = bundle.network.measure(
        np.broadcast_to(main.unit(source), (1, *shape)), noise and main.law(noise)
    )
    found = told and NoiseModel(*np.array(told, float)).converted(main.span, main.zero)
    pending, extremes = np.ones(plane.shape[:2], bool), (source.min(), source.max())

    def correct(limits: Range) -> None:
        """Corrects the pending pixels that lie in a range."""
        law = found and limits.law(found)
        beyond = margin(law)
        held = pending & _between(source, *limits.bounds(beyond))
        pending[held] = False
        scaled = partial(limits.unit, margin=beyond)
        for place, correction in corrections(bundle, source, scaled, law, held):
            correction = correction.mean(-1, keepdims=True) if grey else correction
            change = wide(strength * limits.span) * correction * held[place][..., None]
            result[place] = to_dtype((result[place] + change).clip(*extremes), plane.dtype)

    if found and (shadows := shadow_range(source, main, found)):
        correct(shadows)
    correct(lit_range(main, found) if found else main)
    if found and pending.any():  # Highlights. The very extremes are saturated, or mark no data.
        pending &= _between(source, *extremes)
        if pending.any():
            correct(covering_range(source[pending], main))
    return found


def _between(plane: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which pixels have every channel strictly between two values."""
    return np.all([(c > low) & (c < high) for c in np.moveaxis(plane, -1, 0)], 0)
