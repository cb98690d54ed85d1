"""Data parallelism: the state is replicated, and the batch is split over one mesh axis."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from denoise_core.config import Config, require

CACHED_PIXELS = 5000  # Of a part whose feature maps stay in a CPU's cache.


class Layout:
    """Where arrays live on a set of devices, by default those of all hosts."""

    def __init__(self, devices: Sequence[Any] | None = None) -> None:
        self.devices = sorted(devices or jax.devices(), key=lambda d: (d.process_index, d.id))
        mesh = Mesh(np.array(self.devices), ("data",), axis_types=(AxisType.Auto,))
        self.replicated = NamedSharding(mesh, PartitionSpec())
        self.batches = NamedSharding(mesh, PartitionSpec(None, "data"))  # (steps, batch, ...)

    def fitted(self, config: Config) -> Config:
        """The config with microbatches and steps for each dispatch that suit the devices."""
        parts, steps = config.microbatches, config.steps_per_dispatch
        if self.devices[0].platform == "cpu":
            if config.convolutions == "stock":
                steps = 1  # Inside any loop, XLA's own gradients run twenty times slower.
            elif not parts:
                each = config.batch_size // len(self.devices)
                fit = max(1, CACHED_PIXELS // config.data.crop**2)
                parts = each // max(n for n in range(1, fit + 1) if each % n == 0)
        return dataclasses.replace(config, microbatches=parts or 1, steps_per_dispatch=steps)

    def check(self, config: Config) -> None:
        """Refuses a batch that the devices cannot share equally."""
        parts = len(self.devices) * (config.microbatches or 1)
        accumulated = f" times {config.microbatches} microbatches" * (config.microbatches > 1)
        require(
            config.batch_size % parts == 0,
            f"batch_size={config.batch_size} does not divide over {len(self.devices)} "
            f"devices{accumulated}: use a multiple of {parts}",
        )

    def local_slots(self, batch_size: int) -> range:
        """The part of a global batch that this host's devices hold."""
        mine = [i for i, d in enumerate(self.devices) if d.process_index == jax.process_index()]
        each = batch_size // len(self.devices)
        return range(mine[0] * each, (mine[-1] + 1) * each)

    def assemble(self, local: Any) -> Any:
        """Global stacks of batches, from each host's slots."""
        return _from_hosts(self.batches, local)

    def replicate(self, tree: Any) -> Any:
        """Copies to every device what every host has."""
        return _from_hosts(self.replicated, tree)


def _from_hosts(sharding: NamedSharding, tree: Any) -> Any:
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding, x), tree)
