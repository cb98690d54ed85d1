"""From the name of a source to its files, split into training and held-out examples."""

import importlib.util
from typing import NamedTuple

import numpy as np
from etils import epath

from denoise_core.config import Data, require
from denoise_core.data.images import SUFFIXES, find_images, read_image, to_unit
from denoise_core.errors import InputError

# Photographs inside scikit-image's wheel. Its other samples would be downloaded.
TRAIN_SAMPLES = ["coffee.png", "rocket.jpg", "motorcycle_left.png", "ihc.png", "camera.png"]
TRAIN_SAMPLES += ["hubble_deep_field.jpg", "brick.png", "coins.png"]
EVAL_SAMPLES = ["astronaut.png", "chelsea.png"]


class Example(NamedTuple):
    """A clean image, or a pair."""

    clean: epath.Path
    noisy: epath.Path | None = None
    scale: float = 1.0

    def read(self, channels: int | None) -> np.ndarray:
        """The clean image; a pair's noisy image follows as further channels."""
        clean = read_image(self.clean, channels, self.scale)
        if self.noisy is None:
            return clean
        noisy = read_image(self.noisy, clean.shape[-1])
        if noisy.shape != clean.shape:
            sizes = [f"{image.shape[1]}x{image.shape[0]}" for image in (noisy, clean)]
            raise InputError(f"{self.noisy} is {sizes[0]} but {self.clean} is {sizes[1]}")
        pair = [clean, noisy] if clean.dtype == noisy.dtype else [to_unit(clean), to_unit(noisy)]
        return np.concatenate(pair, -1)


def folder_examples(name: epath.PathLike) -> list[Example]:
    """The clean images in a folder, or its pairs as noisy/ and clean/ with equal names."""
    folder = epath.Path(name).expanduser()
    require(name and folder.is_dir(), f"there is no folder '{name}'")
    if (folder / "noisy").is_dir():
        require((folder / "clean").is_dir(), f"{folder} has noisy/ but no clean/")
        clean, noisy = (
            {path.relative_to(side): path for path in find_images(side)}
            for side in (folder / "clean", folder / "noisy")
        )
        for path in sorted(clean.keys() ^ noisy.keys()):
            raise InputError(f"{(clean | noisy)[path]} has no partner of the same name")
        examples = [Example(clean[path], noisy[path]) for path in clean]
    else:
        examples = [Example(path) for path in find_images(folder)]
    require(examples, f"{folder} holds no images ({', '.join(SUFFIXES)})")
    return examples


def split_examples(data: Data) -> tuple[list[Example], list[Example]]:
    """The training and the held-out examples."""
    train = _examples(data.source, "train", data.train_images)
    if data.eval_source or data.source == "samples" or data.source.startswith("tfds:"):
        held_out = _examples(data.eval_source or data.source, data.eval_split, data.eval_images)
    else:
        require(len(train) > 1, f"{data.source} has one image: add another, or a data.eval_source")
        spare = len(train) - data.train_images if data.train_images else 0
        count = min(data.eval_images, max(1, spare, len(train) // 10))
        train, held_out = train[:-count], train[-count:]
    require(
        train[0].noisy is None or data.scales == (1,), "data.scales would change a pair's noise"
    )
    train = train[: data.train_images or None]
    scaled = [example._replace(scale=scale) for scale in data.scales for example in train]
    return scaled, held_out[: data.eval_images]


def _examples(source: str, split: str, limit: int) -> list[Example]:
    if source == "samples":
        from skimage.data import data_dir

        names = TRAIN_SAMPLES if split == "train" else EVAL_SAMPLES
        return [Example(epath.Path(data_dir) / name) for name in names]
    if source.startswith("tfds:"):
        installed = importlib.util.find_spec("tensorflow_datasets")
        require(installed, f"data.source={source} needs denoise-jax[train]")
        from denoise_core.data.tfds import export

        return folder_examples(export(source.removeprefix("tfds:"), split, limit))
    return folder_examples(source)
