"""Which values of a plane a network sees as 0 to 1. It does best on noise of 5/255 or more."""

from typing import NamedTuple

import numpy as np

from denoise_core.noise import NoiseModel

FAR = 2.0  # Spans outside a range, beyond which a value is no part of the picture.


class Range(NamedTuple):
    """The value that a network sees as 0, and the span that it sees as 1."""

    zero: float
    span: float

    def unit(self, plane: np.ndarray, margin: float = FAR) -> np.ndarray:
        """The plane as a network sees it, at most `margin` outside [0, 1]."""
        unit = plane.astype(np.result_type(plane, np.float32))
        unit -= self.zero
        with np.errstate(over="ignore"):
            unit /= self.span
        return np.clip(unit, -margin, 1 + margin, out=unit).astype(np.float32, copy=False)

    def bounds(self, margin: float) -> np.ndarray:
        """The two values at which `unit` starts to clip."""
        return self.zero + self.span * np.array([-margin, 1 + margin])

    def law(self, noise: NoiseModel) -> NoiseModel:
        """The plane's noise as a network sees it."""
        return noise.converted(1 / self.span, -self.zero / self.span)


def working_range(plane: np.ndarray) -> Range:
    """The type's range, or [0, 1] for floats, unless the data lie outside or fill little of it."""
    full = float(np.iinfo(plane.dtype).max) if plane.dtype.kind in "ui" else 1.0
    if plane.dtype == np.uint8:
        return Range(0.0, full)
    sample = _sample(plane)
    # Quantiles, so that a hot pixel does not set the scale; loose bounds, since noise overshoots.
    low, bright, high = map(float, np.quantile(sample, [0.001, 0.9, 0.999]))
    dark = np.quantile(np.convolve(sample, np.full(25, 1 / 25)), 0.1)  # Less most of its noise.
    fills = dark > -0.08 * full and bright < 1.6 * full and high - low > full / 4
    counts = high > full and not np.any(sample % 1)
    return Range(0.0, full) if high == low or (fills and not counts) else Range(low, high - low)


def lit_range(main: Range, noise: NoiseModel) -> Range:
    """From a high dark level up, since a network gauges noise in the middle of its range."""
    dark = float(np.max(main.law(noise).offset))
    return Range(main.zero + dark * main.span, (1 - dark) * main.span) if 0.3 < dark < 1 else main


def shadow_range(plane: np.ndarray, main: Range, noise: NoiseModel) -> Range | None:
    """A narrower range, if the noise of most pixels would get lost in the `main` one."""
    low, middle, bright, high = map(float, np.quantile(_sample(plane), [0.001, 0.5, 0.9, 0.999]))
    span = max(2 * (bright - low), 50 * _std(noise, middle))
    if plane.itemsize > 1 and 0 < span < min(main.span, high - low) / 3:  # Among highlights.
        return Range(low, span)
    return Range(0.0, 2 * high) if main.zero == 0 and 0 < 2 * high < main.span else None


def covering_range(values: np.ndarray, main: Range) -> Range:
    """The least range that holds both."""
    low = min(main.zero, float(values.min()))
    return Range(low, max(main.zero + main.span, float(values.max())) - low)


def margin(noise: NoiseModel | None) -> float:
    """How far outside [0, 1] a network may see. Contrast beyond its training unsettles it."""
    return min(FAR, 0.1 + 6 * _std(noise, 1)) if noise else FAR


def _std(noise: NoiseModel, brightness: float) -> float:
    return float(np.mean(noise.variance(brightness))) ** 0.5


def _sample(plane: np.ndarray) -> np.ndarray:
    """Some values, less any far-off extreme: saturation, a scale bar, a mark for no data."""
    sample = plane[:: -(-plane.shape[0] // 256), :: -(-plane.shape[1] // 256)].astype(float).ravel()
    inner = (sample > sample.min()) & (sample < sample.max())
    low, high = np.quantile(sample[inner], [0.001, 0.999]) if inner.any() else (0, 0)
    near = abs(sample - sample.clip(low, high)) <= FAR * (high - low)
    return sample[inner | near] if high > low else sample
