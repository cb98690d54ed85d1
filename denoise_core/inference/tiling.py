"""Running a network over an image of any size, in a few fixed shapes and bounded memory."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from flax.errors import FlaxError
from jaxtyping import Array

from denoise_core import compiler
from denoise_core.config import require
from denoise_core.errors import InputError
from denoise_core.inference.bundle import Bundle
from denoise_core.nn.network import Network, Params
from denoise_core.noise import NoiseModel

SIDES = (64, *range(128, 1025, 128))  # Of a tile: at most 81 shapes to compile.
PIXELS_AT_ONCE = 2 * 768**2  # In all threads. The shipped network needs 280 bytes for each.
ALIGNMENT = 16  # Tiles start on the grid of every network's coarsest scale.
TILES_PER_DISPATCH = 4  # They share one scratch allocation, which is slow to map on a CPU.
THREADS = 2  # One tile alone leaves cores idle between its layers.
MAX_WHOLE_PIXELS = 2**22


class Cut(NamedTuple):
    """A tile along one axis."""

    sources: np.ndarray  # The image positions that it holds, mirrored past the end.
    kept: slice  # The part of it that is used,
    target: slice  # and where in the image that goes.


def cuts(length: int, reach: int) -> Iterator[list[Cut]]:
    """The ways to cover `length` with equal tiles, each unused within `reach` of a seam."""
    reach, aligned = reach + -reach % ALIGNMENT, length + -length % ALIGNMENT
    for side in [s for s in SIDES if s >= min(aligned, 4 * reach)] or [4 * reach]:
        last = max(aligned - side, 0)
        starts = [*range(0, last, side - 2 * reach), last] if last else [0]
        sources = np.pad(np.arange(length), (0, last + side - length), "reflect")
        edges = [0, *(start + side - reach for start in starts[:-1]), length]
        yield [
            Cut(sources[start : start + side], slice(low - start, high - start), slice(low, high))
            for start, (low, high) in zip(starts, itertools.pairwise(edges), strict=True)
        ]


def grid(height: int, width: int, reach: int) -> tuple[list[Cut], list[Cut]]:
    """The rows and columns of tiles that take least work, of those that fit in memory."""

    def cost(way: tuple[list[Cut], list[Cut]]) -> tuple[int, int]:
        count, area = math.prod(map(len, way)), math.prod(len(axis[0].sources) for axis in way)
        return max(min(count, THREADS) * area, PIXELS_AT_ONCE), count * area

    return min(itertools.product(cuts(height, reach), cuts(width, reach)), key=cost)


def corrections(
    bundle: Bundle,
    image: np.ndarray,
    scaled: Callable[[np.ndarray], np.ndarray],
    noise: NoiseModel | None,
    wanted: np.ndarray,
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """What the network adds to an image, once `scaled` to [0, 1], in parts with `wanted` pixels."""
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
        rows, columns = grid(height, width, network.reach)
        at_once = TILES_PER_DISPATCH
    noise = jax.tree.map(lambda field: np.reshape(field, (1, 1, 1, -1)).astype(np.float32), noise)
    network = network.clone(compute=dataclasses.replace(network.compute, inference=True))
    places = [(r, c) for r in rows for c in columns if wanted[r.target, c.target].any()]
    compiled = _compiled()
    device = jax.default_device.value  # The caller's choice holds in its own thread alone.

    def correct(group: list[tuple[Cut, Cut]]) -> np.ndarray:
        shape = at_once, len(rows[0].sources), len(columns[0].sources), bundle.channels
        tiles = np.zeros(shape, np.float32)
        for tile, (row, column) in zip(tiles, group, strict=False):
            low, high = column.sources.min(), column.sources.max() + 1
            tile[:] = scaled(image[row.sources, low:high].take(column.sources - low, 1))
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
    return jax.jit(_correct, static_argnums=0, donate_argnums=2, compiler_options=options)


def _correct(network: Network, params: Params, tiles: Array, noise: Any, count: Array) -> Array:
    def one(i: Array, tiles: Array) -> Array:
        denoised: Any = network.apply({"params": params}, tiles[i][None], noise)
        return tiles.at[i].set(denoised[0] - tiles[i])

    return jax.lax.fori_loop(0, count, one, tiles)
