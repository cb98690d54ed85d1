"""Running a network over an image of any size, in a few fixed shapes and bounded memory."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.errors import FlaxError
from jaxtyping import Array

from denoise_core import compiler
from denoise_core.config import require
from denoise_core.errors import InputError
from denoise_core.inference.bundle import Bundle
from denoise_core.nn.network import Network, Params
from denoise_core.noise import NoiseModel

SIDES = (64, 128, 256, 384, 512, 576, 640, 768)  # Of a tile: at most 64 shapes to compile.
LARGE_PIXELS = 2**24  # From here on, the memory of the two largest sides is left to the image.
ALIGNMENT = 16  # Tiles start on the grid of every network's coarsest scale.
TILES_PER_DISPATCH = 4  # They share one scratch allocation, which is slow to map on a CPU.
THREADS = 2  # One tile alone leaves cores idle between its layers.
MAX_WHOLE_PIXELS = 2**22


class Cut(NamedTuple):
    """A tile along one axis."""

    sources: np.ndarray  # The image positions that it holds, mirrored past the end.
    kept: slice  # The part of it that is used,
    target: slice  # and where in the image that goes.


def cuts(length: int, reach: int, sides: tuple[int, ...] = SIDES) -> list[Cut]:
    """The tiles that cover `length` with least work, each unused within `reach` of a seam."""
    reach, aligned = reach + -reach % ALIGNMENT, length + -length % ALIGNMENT
    sides = (*sides, 4 * reach) if 4 * reach > sides[-1] else sides

    def starts(side: int) -> list[int]:
        return (
            [*range(0, aligned - side, side - 2 * reach), aligned - side] if side < aligned else [0]
        )

    side = min(
        (s for s in sides if s >= min(aligned, 4 * reach, sides[-1])),
        key=lambda s: s * len(starts(s)),
    )
    sources = np.pad(np.arange(length), (0, max(side, aligned) - length), "reflect")
    edges = [0, *(start + side - reach for start in starts(side)[:-1]), length]
    return [
        Cut(sources[start : start + side], slice(low - start, high - start), slice(low, high))
        for start, (low, high) in zip(starts(side), itertools.pairwise(edges), strict=True)
    ]


def corrections(
    bundle: Bundle, image: np.ndarray, noise: NoiseModel | None, wanted: np.ndarray
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """What the network adds to an (h, w, c) image in [0, 1], in each part with `wanted` pixels."""
    network, params, (height, width) = bundle.network, bundle.params, image.shape[:2]
    if network.reach is None:
        require(
            height * width <= MAX_WHOLE_PIXELS,
            f"{type(network).__name__} must see an image whole, and takes at most "
            f"{MAX_WHOLE_PIXELS:,} pixels; this one has {height * width:,}",
        )
        whole = [[Cut(np.arange(n), slice(n), slice(n))] for n in (height, width)]
        rows, columns, at_once = *whole, 1
    else:
        reach = bundle.about.get("reach", network.reach)  # Some weights look less far.
        sides = SIDES if height * width < LARGE_PIXELS else SIDES[:-2]
        rows, columns = (cuts(n, reach, sides) for n in (height, width))
        at_once = TILES_PER_DISPATCH
    noise = jax.tree.map(lambda field: np.reshape(field, (1, 1, 1, -1)).astype(np.float32), noise)
    network = network.clone(compute=dataclasses.replace(network.compute, inference=True))
    places = [(r, c) for r in rows for c in columns if wanted[r.target, c.target].any()]
    compiled = _compiled()
    device = jax.default_device.value  # The caller's choice holds in its own thread alone.

    def correct(group: list[tuple[Cut, Cut]]) -> np.ndarray:
        shape = at_once, len(rows[0].sources), len(columns[0].sources), image.shape[2]
        tiles = np.zeros(shape, np.float32)
        for tile, (row, column) in zip(tiles, group, strict=False):
            low, high = column.sources.min(), column.sources.max() + 1
            tile[:] = image[row.sources, low:high].take(column.sources - low, 1)
        try:
            with jax.default_device(device):
                return np.asarray(compiled(network, params, tiles, noise, len(group)))
        except FlaxError as error:
            raise InputError(f"the model's weights do not fit its architecture: {error}") from error

    count = min(len(places), THREADS * math.ceil(len(places) / (THREADS * at_once)))
    groups = [places[i::count] for i in range(count)]
    with ThreadPoolExecutor(THREADS) as pool:
        for group, results in zip(groups, pool.map(correct, groups), strict=True):
            for result, (row, column) in zip(results, group, strict=False):
                yield (row.target, column.target), result[row.kept, column.kept]


@cache
def _compiled() -> Any:
    options = compiler.OPTIONS.get(jax.default_backend())
    return jax.jit(_correct, static_argnums=0, compiler_options=options)


def _correct(network: Network, params: Params, tiles: Array, noise: Any, count: Array) -> Array:
    def one(i: Array, results: Array) -> Array:
        denoised: Any = network.apply({"params": params}, tiles[i][None], noise)
        return results.at[i].set(denoised[0] - tiles[i])

    return jax.lax.fori_loop(0, count, one, jnp.zeros_like(tiles))
