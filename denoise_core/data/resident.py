"""The resident pipeline: the images stay on the device, which crops them and adds the noise."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from denoise_core.config import Config, require
from denoise_core.data.dataset import Dataset
from denoise_core.data.synthesis import Batch, synthesize_in_jax
from denoise_core.training.sharding import Layout

MAX_BYTES = 16 * 2**30


def batches(
    dataset: Dataset, config: Config, layout: Layout, spans: Iterable[range]
) -> Generator[Batch, None, None]:
    """For each span of steps, `steps_per_dispatch` batches from its first step on."""
    crop = config.data.crop
    tops = np.cumsum([0, *dataset.sizes[:, 0]])
    images = layout.replicate(_column(dataset, tops))

    def example(images: Array, key: PRNGKeyArray) -> Batch:
        choice, place, turn, noise = jax.random.split(key, 4)
        index = jax.random.randint(choice, (), 0, len(dataset.sizes))
        y, x = jax.random.randint(place, (2,), 0, jnp.asarray(dataset.sizes)[index] - crop + 1)
        corner = jnp.asarray(tops)[index] + y, x, 0
        pixels = jax.lax.dynamic_slice(images, corner, (crop, crop, dataset.depth))
        down, across, transpose = jax.random.bernoulli(turn, shape=(3,))
        pixels = jnp.where(down, pixels[::-1], pixels)
        pixels = jnp.where(across, pixels[:, ::-1], pixels)
        pixels = jnp.where(transpose, pixels.swapaxes(0, 1), pixels)
        return synthesize_in_jax(pixels, noise, dataset.channels, config.noise)

    @partial(jax.jit, out_shardings=layout.batches)
    def stack(images: Array, first: int) -> Batch:
        root = jax.random.fold_in(jax.random.key(config.seed), 2)
        steps = first + jnp.arange(config.steps_per_dispatch)
        keys = jax.vmap(
            lambda step: jax.random.split(jax.random.fold_in(root, step), config.batch_size)
        )(steps)
        return jax.vmap(jax.vmap(partial(example, images)))(keys)

    return (stack(images, span.start) for span in spans)


def _column(dataset: Dataset, tops: np.ndarray) -> np.ndarray:
    """All images, one below another."""
    shape = int(tops[-1]), int(dataset.sizes[:, 1].max()), dataset.depth
    size = np.prod(shape) * np.dtype(dataset.dtype).itemsize
    require(
        size <= MAX_BYTES,
        f"the images need {size / 2**30:.0f} GiB, and the resident pipeline holds at most "
        f"{MAX_BYTES >> 30}: use data.pipeline=tf.data",
    )
    column: np.ndarray = np.zeros(shape, dataset.dtype)

    def place(index: int) -> None:
        column[tops[index] : tops[index + 1], : dataset.sizes[index, 1]] = dataset.read(index)

    with ThreadPoolExecutor() as pool:
        list(pool.map(place, range(len(dataset.sizes))))
    return column
