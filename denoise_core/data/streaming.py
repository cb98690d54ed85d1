"""The tf.data pipeline, for any amount of data.

Decoding a large image costs as much as many steps, so each decode yields about the image's area
in crops. Steps come in rounds. In a round, each slot of the global batch has its own pool of
images, and deals out their crops in a shuffled order. All of it follows from the seed, the round
and the slot: a host reads only its own slots, and a resumed run only its current round.
"""

import itertools
from collections.abc import Generator, Iterable
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from denoise_core.config import Config
from denoise_core.data.dataset import Dataset
from denoise_core.data.synthesis import Backend, Batch, synthesize
from denoise_core.data.tensorflow import tf
from denoise_core.errors import TrainingError
from denoise_core.training.sharding import Layout

ROUND_PIXELS = 2**26  # In the pools of all slots, unless one image for each is more.
MAX_CROPS = 64  # From one decode.


class Plan:
    """Which crop each slot of each step holds."""

    def __init__(self, dataset: Dataset, config: Config) -> None:
        self.dataset, self.seed, self.slots = dataset, config.seed, config.batch_size
        self.side = config.data.crop
        area = dataset.sizes.prod(1, np.int64).mean()
        self.crops = config.data.crops_per_decode or int(np.clip(area / self.side**2, 1, MAX_CROPS))
        self.pool = int(np.ceil(min(ROUND_PIXELS / area, len(dataset.sizes)) / self.slots))
        self.steps = self.pool * self.crops  # In a round.
        self.epoch = lru_cache(4)(lambda n: self.random(0, n).permutation(len(dataset.sizes)))

    def random(self, *key: int) -> np.random.Generator:
        """A generator that depends on the seed and `key` alone."""
        return np.random.default_rng([self.seed, *map(int, key)])

    def decode(self, number: int, slot: int, member: int) -> np.ndarray:
        """The crops of one member of a slot's pool in round `number`, flipped and turned."""
        visit = (number * self.slots + slot) * self.pool + member
        epoch, position = divmod(int(visit), len(self.dataset.sizes))
        image, random = self.dataset.read(self.epoch(epoch)[position]), self.random(1, visit)
        corners = random.integers(np.subtract(image.shape[:2], self.side - 1), size=(self.crops, 2))
        crops = (image[y : y + self.side, x : x + self.side] for y, x in corners)
        return np.stack(
            [np.rot90(c[:: random.choice([1, -1])], int(random.integers(4))) for c in crops]
        )

    def deal(self, number: int, slots: np.ndarray) -> np.ndarray:
        """Step by step, where each slot's crop lies among the round's decoded crops."""
        orders = [self.random(2, number, slot).permutation(self.steps) for slot in slots]
        return (np.transpose(orders) + self.steps * np.arange(len(slots))).ravel()


def examples(plan: Plan, config: Config, slots: range, start: int) -> Any:
    """An endless `tf.data.Dataset` of the given slots' batches, from step `start`."""
    dataset, width = plan.dataset, len(slots)
    first, skipped = divmod(start, plan.steps)
    shape = plan.side, plan.side, dataset.depth

    def decode(index: Any) -> Any:
        number, slot = index // (width * plan.pool), slots.start + index // plan.pool % width
        crops = tf.numpy_function(plan.decode, [number, slot, index % plan.pool], dataset.dtype)
        return tf.ensure_shape(crops, (plan.crops, *shape))

    def deal(number: Any, crops: Any) -> Any:
        order = tf.numpy_function(plan.deal, [number, np.array(slots)], tf.int64)
        crops = tf.reshape(crops, (-1, *shape))
        return tf.data.Dataset.from_tensor_slices(tf.reshape(order, [-1])).map(lambda i: crops[i])

    def add_noise(index: Any, crop: Any) -> Batch:
        example = index // width * config.batch_size + slots.start + index % width
        seeds = (
            tf.stack([tf.constant(config.seed << 8 | n, tf.int64), example]) for n in range(256)
        )
        backend = Backend(
            tf.experimental.numpy,
            lambda shape: _normal(shape, next(seeds)),
            lambda shape: tf.random.stateless_uniform(shape, next(seeds)),
        )
        crop = tf.cast(crop, tf.float32) / (255 if dataset.dtype is np.uint8 else 1)
        return synthesize(crop, dataset.channels, config.noise, backend)

    return (
        tf.data.Dataset.counter(first * width * plan.pool)
        .map(decode, tf.data.AUTOTUNE)
        .batch(width * plan.pool, drop_remainder=True)
        .enumerate(first)
        .prefetch(1)
        .flat_map(deal)
        .skip(skipped * width)
        .enumerate(start * width)
        .map(add_noise, tf.data.AUTOTUNE)
        .batch(width, drop_remainder=True)
        .prefetch(config.steps_per_dispatch)
    )


def _normal(shape: Any, seed: Any) -> Any:
    """White noise, in two thirds of the time of TensorFlow's own."""
    return 2**0.5 * tf.math.erfinv(tf.random.stateless_uniform(shape, seed, 2**-23 - 1, 1))


def batches(
    dataset: Dataset, config: Config, layout: Layout, spans: Iterable[range]
) -> Generator[Batch, None, None]:
    """For each of consecutive spans of steps, its batches, padded to `steps_per_dispatch`."""
    stream, slots = None, layout.local_slots(config.batch_size)
    for span in spans:
        stream = stream or iter(examples(Plan(dataset, config), config, slots, span.start))
        try:
            steps = list(itertools.islice(stream, len(span)))
        except tf.errors.OpError as error:
            raise TrainingError(f"an image can no longer be read: {error.message}") from error
        steps += steps[:1] * (config.steps_per_dispatch - len(span))
        yield layout.assemble(jax.tree.map(lambda *leaves: np.stack(leaves), *steps))
