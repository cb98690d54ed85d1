"""Blur and JPEG's loss for square crops, as matrix products in any array library `xp`."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from denoise_core.colour import OPPONENT, dct, mixed


def blur(x: Any, radius: Any, zoom: Any = 1, *, xp: Any, norm: int = 1) -> Any:
    """With `norm` 1 it keeps the mean, and with 2 the variance of white noise."""
    index = np.arange(x.shape[-2], dtype=np.float32)
    matrices = xp.exp(-0.5 * ((index[:, None, None] / zoom - index[:, None]) / radius) ** 2)
    return _filter(x, matrices / xp.sum(matrices**norm, 1, keepdims=True) ** (1 / norm), xp)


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


def _filter(x: Any, matrices: Any, xp: Any) -> Any:
    """Applies each channel's matrix down the columns and along the rows."""
    return xp.einsum("ijc,...hjc->...hic", matrices, xp.einsum("ijc,...jwc->...iwc", matrices, x))
