"""Full-reference quality measures for (h, w, c) images in [0, 1]. Channels are averaged."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

SMALLEST_SIDE = 17  # VIF's largest window.


def psnr(images: Any, clean: Any) -> Any:
    """Peak signal-to-noise ratio in dB, for each image of a NumPy or JAX array.

    Equal images score 120, since JSON has no infinity.
    """
    xp = images.__array_namespace__()
    return -10 * xp.log10(xp.maximum(xp.mean((images - clean) ** 2, (-3, -2, -1)), 1e-12))


def ssim(image: np.ndarray, clean: np.ndarray) -> float:
    """Structural similarity with its authors' 11x11 Gaussian window (Wang et al., 2004)."""
    options = {"gaussian_weights": True, "use_sample_covariance": False}
    return structural_similarity(image, clean, data_range=1, channel_axis=-1, **options)


def uqi(image: np.ndarray, clean: np.ndarray) -> float:
    """The universal quality index on 8x8 windows (Wang and Bovik, 2002). A factor 0/0 is 1."""
    x, y, xx, yy, xy = _moments(image, clean, np.ones(8))
    tiny = 1e-12
    return np.mean((2 * xy + tiny) / (xx + yy + tiny) * (2 * x * y + tiny) / (x**2 + y**2 + tiny))


def vif(image: np.ndarray, clean: np.ndarray) -> float:
    """Visual information fidelity in the pixel domain (Sheikh and Bovik, 2006).

    Its four scales need 41 pixels each way; a smaller image is scored on those that fit.
    """
    image, clean, eye_noise, tiny = 255 * image, 255 * clean, 2, 1e-10
    kept, held = np.zeros((2, image.shape[-1]))
    for size in (17, 9, 5, 3):
        window = np.exp(-0.5 * ((np.arange(size) - size // 2) / (size / 5)) ** 2)
        if size < 17:
            image, clean = (_local_mean(x, window)[::2, ::2] for x in (image, clean))
        if min(image.shape[:2]) < size:
            break
        _, _, variance, signal, covariance = _moments(image, clean, window)
        signal = np.where(signal < tiny, 0, signal)
        gain = np.maximum(covariance, 0) / (signal + tiny) * (signal > 0)
        distortion = np.maximum(variance - gain * covariance, 0)
        kept += np.log1p(gain**2 * signal / (distortion + eye_noise)).sum((0, 1))
        held += np.log1p(signal / eye_noise).sum((0, 1))
    return np.mean((kept + tiny) / (held + tiny))


Measures = Sequence[Callable[[np.ndarray, np.ndarray], float]]
MEASURES: Measures = psnr, ssim, uqi, vif


def scores(image: np.ndarray, clean: np.ndarray, measures: Measures = MEASURES) -> dict[str, float]:
    """Each measure by its name, in double precision."""
    image, clean = image.astype(float), clean.astype(float)
    return {measure.__name__: float(measure(image, clean)) for measure in measures}


def _moments(x: np.ndarray, y: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, ...]:
    """The local means, variances and covariance."""
    mx, my, xx, yy, xy = (_local_mean(z, window) for z in (x, y, x * x, y * y, x * y))
    return mx, my, xx - mx * mx, yy - my * my, xy - mx * my


def _local_mean(x: np.ndarray, window: np.ndarray) -> np.ndarray:
    """A separable weighted mean, wherever the window fits."""
    inside = slice(len(window) // 2, -((len(window) - 1) // 2))
    x = ndimage.correlate1d(x, window / window.sum(), 0)[inside]
    return ndimage.correlate1d(x, window / window.sum(), 1)[:, inside]
