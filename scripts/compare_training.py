"""Times our training step and PyTorch's in turn, on the same work, on a CPU or one GPU.

    python scripts/compare_training.py [--batch-sizes 1,16] [--stock]

Each setting has a process of its own, so that its peak memory is its own.
"""

import argparse
import itertools
import multiprocessing
import os
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

CONFIGS = Path(__file__).parent.parent / "configs"
WORK = {"div2k": (1, 3, 256), "bsd500": (20, 1, 48)}  # Batch, channels and crop.
DTYPES = "float32", "bfloat16"
MODES = "eager", "channels-last", "compiled"  # Each includes the one before, and fused Adam.


def ours(name: str, batch: int, dtype: str, convolutions: str) -> tuple[float, float]:
    """The seconds of a step, and the peak megabytes."""
    from denoise_core.config_files import read_config, replace
    from denoise_core.training.benchmark import measure

    _, channels, crop = WORK[name]
    changes = {"batch_size": batch, "dtype": dtype, "convolutions": convolutions}
    changes |= {"data.channels": channels, "data.crop": crop}
    result = measure(replace(read_config(f"{CONFIGS}/{name}.py"), changes), devices=1, repeats=2)
    return result["step_seconds"], result["peak_megabytes"]


def theirs(name: str, batch: int, dtype: str, mode: str) -> tuple[float, float]:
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
        seconds = median_seconds(lambda: step(*images))
        return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6

    with torch.cuda.stream(torch.cuda.Stream()):  # Capture needs a warmup on another stream.
        for _ in range(3):
            step(*images)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step(*images)

    def replay() -> None:
        for _ in range(16):
            graph.replay()
        torch.cuda.synchronize()

    return median_seconds(replay) / 16, torch.cuda.max_memory_allocated() / 1e6


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """After two runs to warm up."""
    times = []
    for _ in range(2 + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def alone(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def compare(name: str, batch: int, stock: bool) -> None:
    """Prints a Markdown table."""
    print(f"\n{name}, batch {batch}\n\n| Setting | Seconds | Peak MB |\n|---|---|---|")
    settings: list[Any] = [(ours, "float32", "stock")] * stock
    for dtype in DTYPES:
        settings += [(ours, dtype, "tuned"), *((theirs, dtype, mode) for mode in MODES)]
    best: dict[Any, float] = {}
    for side, dtype, mode in settings:
        seconds, peak = alone(side, name, batch, dtype, mode)
        best[side, dtype] = min(seconds, best.get((side, dtype), seconds))
        label = "JAX" if side is ours else "PyTorch"
        print(f"| {label}, {dtype}, {mode} | {seconds:.3g} | {peak:.0f} |", flush=True)
    overall = [min(best[side, dtype] for dtype in DTYPES) for side in (theirs, ours)]
    print(f"\nfloat32: {best[theirs, 'float32'] / best[ours, 'float32']:.2f} times PyTorch")
    print(f"any precision: {overall[0] / overall[1]:.2f} times PyTorch")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", default=",".join(WORK))
    parser.add_argument("--batch-sizes", default="0", help="0, the default, is the paper's")
    parser.add_argument("--stock", action="store_true", help="also time XLA's own convolutions")
    args = parser.parse_args()
    for name, size in itertools.product(args.configs.split(","), args.batch_sizes.split(",")):
        compare(name, int(size) or WORK[name][0], args.stock)
