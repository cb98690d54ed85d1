"""PNG, JPEG and WebP, and conversions between formats, through libvips."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from denoise_core.config import require
from denoise_core.files import extras
from denoise_core.files.picture import Page, Picture, check_size

SPACES = {"b-w": "grey", "grey16": "grey", "srgb": "rgb", "rgb16": "rgb", "cmyk": "cmyk"}
SAMPLES = {"grey": 1, "rgb": 3, "cmyk": 4}
KEPT = ["exif-", "icc-", "xmp-", "iptc-", "png-comment-", "jpeg-thumbnail-data", "orientation"]
KEPT += ["resolution-unit", "delay", "loop", "xres", "yres"]
OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"compression": 3},
    "jpeg": {"Q": 95},
    "webp": {"lossless": True, "exact": True, "effort": 1},
    "tiff": {"compression": "deflate"},
}


def read(path: Path) -> Picture:
    """Decodes every page."""
    contents = path.read_bytes()
    image = pyvips.Image.new_from_buffer(contents, "", access="sequential", fail_on="truncated")
    if image.get_n_pages() > 1:
        image = pyvips.Image.new_from_buffer(contents, "", fail_on="truncated", n=-1)
    check_size(image.width * image.height)
    is_png = contents.startswith(b"\x89PNG")
    animated = is_png and b"acTL" in dict(extras.png_chunks(contents))
    require(not animated, "it is an animated PNG, of which only the first frame could be read")
    require(image.interpretation in SPACES, f"its colour space is {image.interpretation}")
    space = SPACES[image.interpretation]
    pixels = np.require(image.numpy(), requirements="W")
    frames = pixels.reshape(-1, image.get_page_height(), image.width, image.bands)
    pages = [Page(frame, space, image.bands > SAMPLES[space]) for frame in frames]
    kept = [name for name in image.get_fields() if name.startswith(tuple(KEPT))]
    picture = Picture(pages, {name: (image.get_typeof(name), image.get(name)) for name in kept}, [])
    if is_png:
        return picture._replace(extras=("png", partial(extras.into_png, extras.of_png(contents))))
    if contents.startswith(b"\xff\xd8"):
        return picture._replace(extras=("jpeg", partial(extras.into_jpeg, contents)))
    return picture


def check(picture: Picture, kind: str) -> None:
    """Refuses a format that cannot hold the picture."""
    (pixels, space, alpha), count = picture.pages[0], len(picture.pages)
    cannot = f"{kind.upper()} cannot hold its"
    depths = ("uint8", "uint16") if kind in ("png", "tiff") else ("uint8",)
    require(pixels.dtype.name in depths, f"{cannot} {pixels.dtype.name} pixels")
    animation = kind in ("webp", "tiff") and not picture.tiff
    require(count == 1 or animation, f"{cannot} {count} pages")
    require(SAMPLES.get(space) == pixels.shape[-1] - alpha, f"{cannot} kind of channels")
    require(not alpha or kind != "jpeg", f"{cannot} alpha channel")
    require(space != "cmyk" or kind in ("jpeg", "tiff"), f"{cannot} CMYK colours")


def encode(picture: Picture, kind: str) -> bytes:
    """The file, with the picture's metadata."""
    pixels, space, _ = picture.pages[0]
    names = {"grey": ("b-w", "grey16"), "rgb": ("srgb", "rgb16"), "cmyk": ("cmyk", "cmyk")}[space]
    column = np.concatenate([p.pixels for p in picture.pages]) if picture.pages[1:] else pixels
    metadata = dict(picture.metadata)
    density = {name: metadata.pop(name)[1] for name in ("xres", "yres") if name in metadata}
    image = pyvips.Image.new_from_array(column).copy(
        interpretation=names[pixels.itemsize - 1], **density
    )
    for name, (gtype, value) in metadata.items():
        image.set_type(gtype, name, value)
    contents = getattr(image, f"{kind}save_buffer")(page_height=len(pixels), **OPTIONS[kind])
    if picture.extras and picture.extras[0] == kind:
        return picture.extras[1](contents)
    return contents
