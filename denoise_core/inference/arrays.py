"""The edge between users' arrays, in any layout and units, and the engine's images."""

from typing import Any, Literal

import numpy as np

from denoise_core.config import require

ChannelAxis = int | Literal["auto"] | None


def as_planes(image: np.ndarray, channel_axis: ChannelAxis) -> list[np.ndarray]:
    """Views of `image` that are denoised one by one: (h, w, 3) for colour, else (h, w, 1).

    The fourth of four channels on the last axis is alpha, and is in none of them.
    """
    require(image.dtype.kind in "uif", f"an image must hold integers or floats, not {image.dtype}")
    require(image.ndim >= 2 and image.size, f"an array of shape {image.shape} is not an image")
    axis = _guess(image.shape) if channel_axis == "auto" else channel_axis
    if axis is None:
        image = image[..., None]
    else:
        valid = isinstance(axis, int) and image.ndim > 2 and -image.ndim <= axis < image.ndim
        require(valid, f"channel_axis={axis!r} does not fit an array of shape {image.shape}")
        alpha = image.shape[axis] == 4 and int(axis) % image.ndim == image.ndim - 1
        image = np.moveaxis(image, int(axis), -1)[..., : 3 if alpha else None]
    if image.dtype.kind == "f":
        require(
            np.isfinite([image.min(), image.max()]).all(), "the image has NaN or infinite pixels"
        )
    frames = [image[index] for index in np.ndindex(image.shape[:-3])]
    return [plane for frame in frames for plane in split_channels(frame, frame.shape[-1] == 3)]


def split_channels(frame: np.ndarray, colour: bool = False) -> list[np.ndarray]:
    """The first three channels together if they are a colour, and each other one alone."""
    alone = range(3 * colour, frame.shape[-1])
    return [frame[..., :3]] * colour + [frame[..., c : c + 1] for c in alone]


def _guess(shape: tuple[int, ...]) -> int | None:
    if len(shape) > 2 and shape[-1] in (1, 3, 4):
        return -1
    require(
        len(shape) == 2 or (shape[-1] != 2 and shape[-3] not in (3, 4)),
        f"an array of shape {shape} may be colour or a stack of grey frames: "
        "pass channel_axis, the axis of its channels, or None for a stack",
    )
    return None


def is_grey(image: np.ndarray) -> bool:
    """Whether all channels, on the last axis, are equal. A few rows tell most colour images."""
    return all(np.all(part[..., :-1] == part[..., 1:]) for part in (image[..., ::64, :, :], image))


def is_false_colour(plane: np.ndarray) -> bool:
    """Whether, labels aside, a colour channel is empty or repeats another: stains, shown as RGB."""
    rows = plane[:: -(-len(plane) // 32)]
    pixels = rows[:, 1:][(rows[:, 1:] != rows[:, :-1]).any(-1)]  # A plain background says nothing.
    others = rows.min((0, 1)), np.roll(pixels, 1, -1)
    return any(np.any((pixels == other).sum(0) > 0.98 * len(pixels)) for other in others)


def split_mosaic(plane: np.ndarray) -> list[np.ndarray]:
    """The pixels under each of a sensor's four colour filters, or the plane if it shows none."""
    if min(plane.shape[:2]) < 32 or not is_grey(plane):
        return [plane]
    whole = plane[..., 0]
    # In the dark the filters do not show, so a planet is looked at on its own.
    y, x = (8 * whole[::8, ::8].mean(axis, float).argmax() for axis in (1, 0))
    for part in whole, whole[max(y - 24, 0) :, max(x - 24, 0) :][:48, :48]:
        if all(_zigzag(lines[::2]) or _zigzag(lines[1::2]) for lines in (part, part.T)):
            return [plane[i::2, j::2] for i, j in np.ndindex(2, 2)]
    return [plane]


def _zigzag(lines: np.ndarray) -> bool:
    """Whether they mostly bend one way at even pixels, and the other way at odd ones."""
    bends = np.sign(np.diff(lines[:: -(-len(lines) // 32)].astype(float), 2))
    return bool(bends[:, ::2].mean() * bends[:, 1::2].mean() < -0.15)


def to_dtype(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Floats, rounded and saturated where `dtype` is an integer type."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    top = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
    return np.clip(np.rint(values), limits.min, top).astype(dtype)
