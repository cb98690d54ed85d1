"""Finding and decoding the images of a data set."""

import re
from typing import Any

import numpy as np
from etils import epath

from denoise_core.colour import LUMA
from denoise_core.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
MAX_PIXELS = 2**30


def find_images(folder: epath.Path) -> list[epath.Path]:
    """The image files in and below `folder`, in name order. Hidden and other files are skipped."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.suffix.lower() in SUFFIXES:
            found.append(path)
        elif path.is_dir():
            found += find_images(path)
    return found


def unreadable(path: epath.PathLike, error: Exception) -> InputError:
    """A decoder's complaint, on one line."""
    cause = re.sub(r"\s+", " ", str(error)).strip()
    return InputError(f"cannot read {path}: {cause}")


def read_image(path: epath.Path, channels: int | None, scale: float = 1.0) -> np.ndarray:
    """An upright (h, w, c) image without alpha: uint8 as it is, other depths as float32 in [0, 1].

    `channels` converts to grey or RGB; None keeps what the file has.
    """
    import pyvips  # Benchmarks run without it.

    try:
        image = pyvips.Image.new_from_buffer(path.read_bytes(), "", fail_on="truncated")
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"{path} has more than {MAX_PIXELS:,} pixels")
        if image.interpretation in ("cmyk", "lab", "labq", "labs"):
            image = image.colourspace("srgb")
        image = image.autorot()[: 3 if image.bands >= 3 else 1]
        image = image if scale == 1 else image.resize(scale)
        pixels = image.numpy().reshape(image.height, image.width, image.bands)
    except (pyvips.Error, OSError) as error:
        raise unreadable(path, error) from error
    if pixels.dtype != np.uint8:
        pixels = to_unit(pixels).astype(np.float32)
        if not np.isfinite(pixels).all():
            raise InputError(f"{path} has NaN or infinite pixels")
    if channels == 1 and pixels.shape[-1] == 3:
        grey = pixels @ LUMA[:, None]
        return grey.round().astype(np.uint8) if pixels.dtype == np.uint8 else grey
    return pixels.repeat(3, -1) if channels == 3 and pixels.shape[-1] == 1 else pixels


def to_unit(pixels: Any) -> Any:
    """Integer pixels as fractions of their type's largest value; floats as they are."""
    if np.issubdtype(pixels.dtype, np.integer):
        return pixels.astype(np.float32) / np.float32(np.iinfo(pixels.dtype).max)
    return pixels


def centre(image: np.ndarray, side: int) -> np.ndarray:
    """The middle of an image, at most `side` pixels each way."""
    top, left = (max(0, (n - side) // 2) for n in image.shape[:2])
    return image[top : top + side, left : left + side]


def encode_png(image: np.ndarray) -> bytes:
    """An (h, w, c) image in [0, 1] as an 8-bit PNG."""
    import pyvips

    pixels = (np.clip(image, 0, 1) * 255).round().astype(np.uint8)
    return pyvips.Image.new_from_array(pixels).write_to_buffer(".png")
