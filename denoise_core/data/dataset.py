"""A data set whose every image is known to be usable."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from jaxtyping import Int
from tqdm import tqdm

from denoise_core.config import Data
from denoise_core.data.images import to_unit
from denoise_core.data.sources import Example, split_examples
from denoise_core.errors import InputError
from denoise_core.training import hosts


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Examples with their sizes, all read as one dtype."""

    examples: Sequence[Example]
    sizes: Int[np.ndarray, "n 2"]
    dtype: type  # uint8 if every image is 8-bit, else float32.
    channels: int

    @property
    def depth(self) -> int:
        """The channels that `read` returns: twice the images' for pairs."""
        return self.channels * (1 if self.examples[0].noisy is None else 2)

    def read(self, index: int) -> np.ndarray:
        """Decodes one example."""
        pixels = self.examples[index].read(self.channels)
        return pixels if self.dtype is np.uint8 else to_unit(pixels)


def open_datasets(data: Data) -> tuple[Dataset, Dataset]:
    """The training and the held-out set. Raises for whatever would stop the run later."""
    with hosts.leader_first():  # It may download.
        examples = split_examples(data)
    train, held_out = (survey(part, data.channels) for part in examples)
    small = np.flatnonzero(train.sizes.min(1) < data.crop)
    if small.size:
        example, (height, width) = train.examples[small[0]], train.sizes[small[0]]
        scaled = "" if example.scale == 1 else f" at scale {example.scale}"
        raise InputError(
            f"{example.clean} is {width}x{height}{scaled}, smaller than data.crop={data.crop} "
            f"({small.size} of {len(train.sizes)} images are); "
            f"the largest crop that fits all is {train.sizes.min()}"
        )
    return train, held_out


def survey(examples: Sequence[Example], channels: int) -> Dataset:
    """Decodes every example once, each host taking its share."""

    def measure(index: int) -> tuple[int, int, int]:
        try:
            pixels = examples[index].read(channels)
        except InputError:
            return 0, 0, 0
        return len(pixels), pixels.shape[1], pixels.itemsize

    facts = np.zeros((len(examples), 3), np.int32)
    mine = range(jax.process_index(), len(examples), jax.process_count())
    with ThreadPoolExecutor() as pool:
        found = pool.map(measure, mine)
        found = tqdm(found, "checking images", len(mine), leave=False, delay=2, disable=None)
        for index, fact in zip(mine, found, strict=True):
            facts[index] = fact
    facts = hosts.total(facts)
    for index in np.flatnonzero(facts[:, 0] == 0).tolist():
        # Every host raises the same error; a file that reads this time is fine.
        pixels = examples[index].read(channels)
        facts[index] = *pixels.shape[:2], pixels.itemsize
    dtype = np.uint8 if facts[:, 2].max() == 1 else np.float32
    return Dataset(examples, facts[:, :2], dtype, channels)
