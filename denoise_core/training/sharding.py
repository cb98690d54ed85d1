"""Data parallelism: the state is replicated, and the batch is split over one mesh axis."""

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

    def microbatches(self, config: Config) -> int:
        """How many parts a batch is taken in."""
        if config.microbatches or self.devices[0].platform != "cpu":
            return config.microbatches or 1
        each, fit = (
            max(1, config.batch_size // len(self.devices)),
            CACHED_PIXELS // config.data.crop**2,
        )
        return each // max(n for n in range(1, max(1, fit) + 1) if each % n == 0)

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
