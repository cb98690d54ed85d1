"""Which library reads and writes a file."""

import struct
from pathlib import Path

import pyvips

from denoise_core.config import require
from denoise_core.data.images import unreadable
from denoise_core.errors import InputError
from denoise_core.files import vips
from denoise_core.files.picture import Picture

KINDS = {
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".webp": "webp",
    ".tif": "tiff",
    ".tiff": "tiff",
}


def kind_of(path: Path) -> str:
    """The format that a file's name stands for."""
    require(path.suffix.lower() in KINDS, f"{path} does not end in one of {', '.join(KINDS)}")
    return KINDS[path.suffix.lower()]


def read_picture(path: Path) -> Picture:
    """Reads a whole file, or says why not."""
    is_tiff = kind_of(path) == "tiff"
    try:
        if not is_tiff:
            return vips.read(path)
        from denoise_core.files import tiff

        return tiff.read(path)
    except Exception as error:  # Each codec has its own.
        raise unreadable(path, error) from error


def check_format(picture: Picture, path: Path) -> None:
    """Refuses to write a picture where it would lose depth, channels or pages."""
    if not (picture.tiff and kind_of(path) == "tiff"):
        vips.check(picture, kind_of(path))


def encode_picture(picture: Picture, path: Path) -> bytes:
    """The contents of a file named `path`."""
    if picture.tiff and kind_of(path) == "tiff":
        from denoise_core.files import tiff

        return tiff.encode(picture)
    try:
        return vips.encode(picture, kind_of(path))
    except (pyvips.Error, SyntaxError, ValueError, struct.error) as error:  # Or damaged metadata.
        raise InputError(f"cannot write {path}: {' '.join(str(error).split())}") from error
