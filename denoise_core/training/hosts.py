"""What the hosts of a run tell each other outside the step. With one host, nothing."""

import contextlib
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils


def is_leader() -> bool:
    """Whether this is the host that writes logs and bundles."""
    return jax.process_index() == 0


def total(values: np.ndarray) -> np.ndarray:
    """The sum of every host's array. It returns once all hosts have called it."""
    if jax.process_count() == 1:
        return values
    return multihost_utils.process_allgather(values).sum(0, values.dtype)


def anyone(flag: bool = False) -> bool:
    """Whether any host raises its flag. It also serves as a barrier."""
    return bool(total(np.array(flag, np.int32)))


@contextlib.contextmanager
def leader_first() -> Iterator[None]:
    """Runs the body on the leader, and then on the others."""
    if not is_leader():
        anyone()
    yield
    if is_leader():
        anyone()
