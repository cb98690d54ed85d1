"""The comparisons' stopwatch. It imports no JAX, which would add to a PyTorch process's memory."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def seconds_of(work: Callable[[], Any]) -> float:
    """One run."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """After two runs to warm up."""
    times = [seconds_of(work) for _ in range(2 + repeats)]
    return statistics.median(times[2:])
