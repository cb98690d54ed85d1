"""The local statistics that noise is measured on: each 8x8 block's mean and spectrum."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.lib.stride_tricks import sliding_window_view

from denoise_core.colour import dct

SIDE = 8
MAX_BLOCKS = 2**15  # More would not make the fit more accurate.

_FREQUENCY = np.add.outer(range(SIDE), range(SIDE)).ravel()
# A slope in the light (frequency 1) is no sign of texture.
BANDS = np.array(
    [(low <= _FREQUENCY) & (high > _FREQUENCY) for low, high in ((2, 6), (6, 11), (11, 15))]
)


class Statistics(NamedTuple):
    """Each band's mean square is the variance of white noise, and independent of the others'."""

    mean: Float[Array, " n"]
    low: Float[Array, " n"]
    middle: Float[Array, " n"]
    high: Float[Array, " n"]


def cut(images: Any, side: int = SIDE, budget: int = MAX_BLOCKS) -> Any:
    """Blocks of (n, h, w, c) images, from NumPy or JAX, as (blocks, c, side, side).

    They overlap by half, or are spread evenly so that all channels have at most `budget`. The grid
    is symmetric, so a flipped image gives the same blocks.
    """
    n, height, width, channels = images.shape
    images = images[:: -(-n * channels * 4 // budget)]
    share = max(4, budget // (len(images) * channels))
    dense = [2 * (length - side) // side + 2 for length in (height, width)]
    thinning = max(1, math.sqrt(math.prod(dense) / share))
    rows, columns = (
        _starts(length - side, min(int(count / thinning), share // 2))
        for length, count in zip((height, width), dense, strict=True)
    )
    if isinstance(images, np.ndarray):  # It copies runs of pixels, not one at a time.
        blocks: Any = sliding_window_view(images, (side, side), (1, 2))[:, rows[:, None], columns]
    else:
        rows, columns = (starts[:, None] + np.arange(side) for starts in (rows, columns))
        blocks = jnp.moveaxis(images[:, rows[:, None, :, None], columns[:, None]], -1, 3)
    return blocks.reshape(-1, channels, side, side)


def _starts(last: int, count: int) -> np.ndarray:
    half = max(1, count // 2)
    first = np.linspace(0, last, 2 * half)[:half].astype(np.int32)
    return np.concatenate([first, last - first[::-1]])


def even(blocks: Array) -> Array:
    """Which pixels equal one above and one to the left, as in a drawing but not under noise.

    They are four apart, since an enlarged picture repeats next neighbours.
    """
    pixels = blocks[..., 4:, 4:]
    return (pixels == blocks[..., :-4, 4:]) & (pixels == blocks[..., 4:, :-4])


def statistics(blocks: Float[Array, "... 8 8"]) -> Statistics:
    """Eqs. 7 and 8, with the variance told apart by frequency."""
    pixels = blocks.reshape(*blocks.shape[:-2], SIDE**2)
    # Relative to one of its pixels, a constant block is exactly zero.
    relative = pixels - pixels[..., :1]
    spectrum = jnp.dot(relative, np.kron(dct(SIDE), dct(SIDE)).T, precision="highest")
    means = (BANDS / BANDS.sum(1, keepdims=True)).T.astype(np.float32)
    bands = jnp.dot(spectrum**2, means, precision="highest")
    return Statistics(pixels[..., 0] + spectrum[..., 0] / SIDE, *jnp.moveaxis(bands, -1, 0))
