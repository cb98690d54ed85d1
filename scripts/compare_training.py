"""Times our training step and PyTorch's in turn, on the same work, on a CPU or one GPU.

    python scripts/compare_training.py [--batch-sizes 1,16] [--float32] [--stock]

Each setting has a process of its own, so that its peak memory is its own. They take turns, so that
a machine whose speed drifts treats them alike.
"""

import argparse
import itertools
import multiprocessing
import os
import resource
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from timing import seconds_of

CONFIGS = Path(__file__).parent.parent / "configs"
WORK = {"div2k": (1, 3, 256), "bsd500": (20, 1, 48)}  # Batch, channels and crop.
MODES = "eager", "channels-last", "compiled"  # Each includes the one before, and fused Adam.


class Runner(NamedTuple):
    """A setting that is ready to be timed."""

    work: Callable[[], Any]
    steps: int  # In one call of `work`.
    peak_bytes: Callable[[], int]


def ours(name: str, batch: int, dtype: str, convolutions: str) -> Runner:
    """The trainer's own compiled step, on one device."""
    import jax

    from denoise_core.config_files import read_config, replace
    from denoise_core.training.benchmark import peak_bytes, random_batches
    from denoise_core.training.program import Program
    from denoise_core.training.sharding import Layout

    _, channels, crop = WORK[name]
    changes = {"batch_size": batch, "dtype": dtype, "convolutions": convolutions}
    changes |= {"data.channels": channels, "data.crop": crop, "steps_per_dispatch": 8}
    layout = Layout(jax.devices()[:1])
    program = Program(replace(read_config(f"{CONFIGS}/{name}.py"), changes), layout)
    state, batches = program.init(), random_batches(program.config, layout)
    steps = program.config.steps_per_dispatch

    def work() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(program.run(state, batches, 0, steps))

    return Runner(work, steps, lambda: peak_bytes(layout.devices[0]))


def theirs(name: str, batch: int, dtype: str, mode: str) -> Runner:
    """The same for PyTorch. On a GPU every mode runs as a CUDA graph, and float32 may use TF32."""
    import torch
    import torch_peer as peer

    gpu, (_, channels, crop) = torch.cuda.is_available(), WORK[name]
    torch.set_default_device("cuda" if gpu else "cpu")
    torch.set_num_threads(os.cpu_count() or 1)
    torch.backends.cudnn.benchmark = True
    layout = torch.contiguous_format if mode == "eager" else torch.channels_last
    networks: list[Any] = [peer.ResidualDenoiser(channels, 0.02, 0.1)]
    if name == "div2k":
        networks = [peer.EncoderDecoder(channels), peer.PatchGAN(channels)]
    for network in networks:
        network.to(memory_format=layout)
        cast = torch.autocast("cuda" if gpu else "cpu", torch.bfloat16, dtype == "bfloat16", False)
        network.forward = cast(network.forward)
        if mode == "compiled":
            network.compile()
    make: Any = peer.adversarial_step if name == "div2k" else peer.supervised_step
    step = make(*networks, capturable=gpu)
    images = [torch.rand(batch, channels, crop, crop).to(memory_format=layout) for _ in range(2)]
    if not gpu:
        usage = partial(resource.getrusage, resource.RUSAGE_SELF)
        return Runner(lambda: [step(*images) for _ in range(2)], 2, lambda: usage().ru_maxrss << 10)

    with torch.cuda.stream(torch.cuda.Stream()):  # Capture needs a warmup on another stream.
        for _ in range(3):
            step(*images)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step(*images)

    def replay(_kept_alive: Any = (step, images)) -> None:  # The graph holds only their addresses.
        for _ in range(16):
            graph.replay()
        torch.cuda.synchronize()

    return Runner(replay, 16, torch.cuda.max_memory_allocated)


@cache
def warm(side: Callable[..., Runner], *setting: Any) -> Runner:
    """The setting of this process, compiled and run once."""
    runner = side(*setting)
    runner.work()
    return runner


def turn(*setting: Any) -> tuple[float, float]:
    """The seconds of a step, and the peak megabytes."""
    runner = warm(*setting)
    return seconds_of(runner.work) / runner.steps, runner.peak_bytes() / 1e6


def compare(name: str, batch: int, dtypes: list[str], stock: bool, rounds: int) -> None:
    """Prints a Markdown table."""
    settings: list[Any] = [(ours, "float32", "stock")] * stock
    for dtype in dtypes:
        settings += [(ours, dtype, "tuned"), *((theirs, dtype, mode) for mode in MODES)]
    pools = {s: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for s in settings}
    # All compile at once, in a turn that is not counted.
    wait([pool.submit(turn, s[0], name, batch, *s[1:]) for s, pool in pools.items()])
    turns = [
        [pool.submit(turn, s[0], name, batch, *s[1:]).result() for s, pool in pools.items()]
        for _ in range(rounds)
    ]
    print(f"\n{name}, batch {batch}\n\n| Setting | Seconds | Range | Peak MB |\n|---|---|---|---|")
    best: dict[Any, float] = {}
    for (side, dtype, mode), results in zip(settings, zip(*turns, strict=True), strict=True):
        pools[side, dtype, mode].shutdown()
        times, peaks = zip(*results, strict=True)
        seconds = statistics.median(times)
        best[side, dtype] = min(seconds, best.get((side, dtype), seconds))
        label = f"{'JAX' if side is ours else 'PyTorch'}, {dtype}, {mode}"
        print(f"| {label} | {seconds:.3g} | {min(times):.3g}-{max(times):.3g} | {peaks[-1]:.0f} |")
    overall = [min(best[side, dtype] for dtype in dtypes) for side in (theirs, ours)]
    print(f"\nfloat32: {best[theirs, 'float32'] / best[ours, 'float32']:.2f} times PyTorch")
    print(f"any precision: {overall[0] / overall[1]:.2f} times PyTorch")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", default=",".join(WORK))
    parser.add_argument("--batch-sizes", default="0", help="0, the default, is the paper's")
    parser.add_argument(
        "--float32", action="store_true", help="skip bfloat16, which PyTorch crawls in on some CPUs"
    )
    parser.add_argument("--stock", action="store_true", help="also time XLA's own convolutions")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share a GPU.
    dtypes = ["float32"] if args.float32 else ["float32", "bfloat16"]
    for name, size in itertools.product(args.configs.split(","), args.batch_sizes.split(",")):
        compare(name, int(size) or WORK[name][0], dtypes, args.stock, args.rounds)
