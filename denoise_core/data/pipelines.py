"""The one interface to both pipelines. In each, a step's batch depends on seed and step alone."""

import dataclasses
import importlib.util
from collections.abc import Generator, Iterable

from denoise_core.config import Config, require
from denoise_core.data import resident
from denoise_core.data.dataset import Dataset
from denoise_core.data.synthesis import Batch
from denoise_core.training.sharding import Layout


def choose_pipeline(config: Config) -> Config:
    """Resolves `auto`, so that a run records which pipeline made its batches."""
    installed = importlib.util.find_spec("tensorflow") is not None
    name = config.data.pipeline
    require(installed or name != "tf.data", "data.pipeline=tf.data needs denoise-jax[train]")
    if name == "auto":
        name = "tf.data" if installed else "resident"
    return dataclasses.replace(config, data=dataclasses.replace(config.data, pipeline=name))


def batches(
    dataset: Dataset, config: Config, layout: Layout, spans: Iterable[range]
) -> Generator[Batch, None, None]:
    """For each of consecutive spans of steps, a (steps_per_dispatch, batch_size, ...) stack."""
    if config.data.pipeline == "resident":
        return resident.batches(dataset, config, layout, spans)
    from denoise_core.data import streaming

    return streaming.batches(dataset, config, layout, spans)
