"""TIFF through tifffile, which keeps every page's tags, and with them ImageJ's and OME's axes."""

import io
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from pyvips import GValue
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from denoise_core.config import require
from denoise_core.files import exif
from denoise_core.files.picture import Page, Picture, check_size

SPACES = {PHOTOMETRIC.MINISBLACK: "grey", PHOTOMETRIC.RGB: "rgb", PHOTOMETRIC.SEPARATED: "cmyk"}
# Tags that describe how the pixels were stored, or that have an argument of their own.
REWRITTEN = {*tifffile.TIFF.TAG_FILTERED, 254, 255, 266, 270, 282, 283, 296, 305, 320, 347, 34675}
REWRITTEN |= {529, 530, 531, 532}


class _Raise(logging.Handler):
    """tifffile logs a broken chain of pages, and goes on with the pages before it."""

    def emit(self, record: logging.LogRecord) -> None:
        raise tifffile.TiffFileError(record.getMessage())


def read(path: Path) -> Picture:
    """Decodes every page."""
    handler = _Raise(logging.ERROR)
    tifffile.logger().addHandler(handler)
    try:
        with tifffile.TiffFile(path) as file:
            return _read(file)
    finally:
        tifffile.logger().removeHandler(handler)


def _read(file: Any) -> Picture:
    headers = list(file.pages)
    require(headers, "it has no pages")
    # ImageJ reads a stack as one run of bytes, and may give only the first page a header.
    parts = file.series if file.is_imagej or (file.is_shaped and len(headers) == 1) else headers
    check_size(sum(math.prod(part.shape) // part.keyframe.samplesperpixel for part in parts))
    pages, arrays = [], []
    for part in parts:
        header = part.keyframe
        pixels, options = part.asarray().reshape(-1, *header.shape), _options(header)
        if header.photometric == PHOTOMETRIC.PALETTE:
            pixels = (header.colormap.T >> 8).astype(np.uint8)[pixels.astype(np.intp)]
            options |= {"photometric": PHOTOMETRIC.RGB, "bitspersample": None}
        arrays.append((pixels, options))
        if "S" in header.axes:
            pixels = np.moveaxis(pixels, header.axes.index("S") + 1, -1)
        elif header.photometric != PHOTOMETRIC.PALETTE:
            pixels = pixels[..., None]
        alpha = bool(header.extrasamples) and header.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
        space = SPACES.get(options["photometric"], "other")
        frames = (pixels[index] for index in np.ndindex(pixels.shape[:-3]))
        pages += [Page(frame, space, alpha) for frame in frames]
    lost = ("sub-images",) if headers[0].subifds else ()
    return Picture(pages, _metadata(headers[0]), arrays, lost)


def _options(header: Any) -> dict[str, Any]:
    """The arguments that write a page like this one."""
    tags, directories = header.tags, exif.read(header)
    packed = header.bitspersample not in (1, 8, 16, 32, 64)
    decoded_to_rgb = header.photometric == PHOTOMETRIC.YCBCR and header.is_jpeg
    return {
        "photometric": PHOTOMETRIC.RGB if decoded_to_rgb else header.photometric,
        "planarconfig": header.planarconfig if header.samplesperpixel > 1 else None,
        "extrasamples": header.extrasamples or None,
        "bitspersample": header.bitspersample if packed else None,
        "compression": None
        if packed or header.compression == 1 or header.parent.is_imagej
        else "zlib",
        "description": header.description.encode() or None,
        "software": header.software.encode() or False,
        "resolution": (tags[282].value, tags[283].value) if 282 in tags and 283 in tags else None,
        "resolutionunit": header.resolutionunit if 282 in tags else None,
        "iccprofile": header.iccprofile,
        "extratags": [tag.astuple() for tag in tags if tag.code not in REWRITTEN]
        + exif.placeholders(directories),
        "byteorder": header.parent.byteorder,
        "directories": directories,
    }


def _metadata(header: Any) -> dict[str, Any]:
    """What another format can take over."""
    metadata = {"orientation": (GValue.gint_type, int(header.tags.valueof(274, 1)))}
    for name, code in ("icc-profile-data", 34675), ("xmp-data", 700):
        if isinstance(header.tags.valueof(code), bytes):
            metadata[name] = GValue.blob_type, header.tags.valueof(code)
    if header.resolutionunit in (2, 3) and 282 in header.tags:
        for name, value in zip(("xres", "yres"), header.get_resolution("millimeter"), strict=True):
            metadata[name] = GValue.gdouble_type, value
    return metadata


def encode(picture: Picture) -> bytes:
    """A TIFF like the one that the picture was read from."""
    buffer, big = io.BytesIO(), sum(pixels.nbytes for pixels, _ in picture.tiff) > 2**32 - 2**25
    byteorder = picture.tiff[0][1]["byteorder"]  # The copied tags are in it.
    with tifffile.TiffWriter(buffer, bigtiff=big, byteorder=byteorder, ome=False) as writer:
        for pixels, options in picture.tiff:
            options = {k: v for k, v in options.items() if k not in ("byteorder", "directories")}
            if options["bitspersample"]:
                pixels = np.minimum(pixels, 2 ** options["bitspersample"] - 1)
            writer.write(pixels, metadata=None, **options)
    for number, (_, options) in enumerate(picture.tiff):
        exif.append(buffer, number, options["directories"])
    return buffer.getvalue()
