"""An image file in memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from denoise_core.config import require
from denoise_core.data.images import MAX_PIXELS
from denoise_core.inference.arrays import split_channels


class Page(NamedTuple):
    """One frame, as it is stored: not turned upright."""

    pixels: np.ndarray  # (h, w, samples), writable.
    space: str  # grey, rgb, cmyk, or other for values that only a TIFF can hold.
    alpha: bool  # Whether the last sample is opacity.

    def planes(self) -> list[np.ndarray]:
        """Views of what is denoised. Neither alpha nor a bilevel image is."""
        if self.pixels.dtype == bool:
            return []
        return split_channels(
            self.pixels[..., : -1 if self.alpha else None], self.space in ("rgb", "cmyk")
        )


class Picture(NamedTuple):
    """Pages, and what is needed to write them again."""

    pages: list[Page]
    metadata: dict[str, Any]  # Under libvips's names.
    tiff: list[tuple[np.ndarray, dict[str, Any]]]  # A TIFF's arrays, which the pages are views of.
    lost: tuple[str, ...] = ()  # What the file holds that cannot be written again.
    # A format, and what puts back into a new file of it the parts that no other can hold.
    extras: tuple[str, Callable[[bytes], bytes]] | None = None

    def planes(self) -> list[np.ndarray]:
        """Those of all pages."""
        return [plane for page in self.pages for plane in page.planes()]


def check_size(pixels: int) -> None:
    """Refuses, from the header alone, a file that is too large."""
    require(pixels <= MAX_PIXELS, f"it has {pixels:,} pixels, and the limit is {MAX_PIXELS:,}")
