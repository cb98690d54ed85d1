"""Timing the trainer's own compiled step, and its input pipeline."""

import contextlib
import importlib.metadata
import json
import os
import platform
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from denoise_core.config import Config, flatten, require
from denoise_core.config_files import replace
from denoise_core.data import pipelines
from denoise_core.data.dataset import open_datasets
from denoise_core.data.images import encode_png
from denoise_core.data.synthesis import Batch, synthesize_in_jax
from denoise_core.runtime import quiet_libraries
from denoise_core.training.program import Program, dispatch_length
from denoise_core.training.sharding import Layout


def measure(
    config: Config,
    devices: int | None,
    repeats: int,
    mode: str | None = None,
    own_data: bool = False,
    trace: str | None = None,
) -> dict[str, Any]:
    """One point of a sweep. It must be the first use of JAX in its process."""
    quiet_libraries()
    jax.config.update("jax_enable_compilation_cache", False)
    if devices:
        jax.config.update("jax_num_cpu_devices", devices)
        require(devices <= jax.device_count(), f"there are only {jax.device_count()} devices")
    layout = Layout(jax.devices()[:devices])
    layout.check(config)
    with tempfile.TemporaryDirectory() as scratch:
        if mode and not own_data:
            config = replace(config, {"data.source": _write_2k_images(Path(scratch) / "images")})
            config = replace(config, {"data.eval_source": "", "data.train_images": 0})
        if mode == "alone":
            result = _time_input(config, layout, repeats)
        elif mode:
            result = _time_loop(config, layout, repeats, Path(scratch) / "run")
        else:
            result = time_step(config, layout, repeats, trace)
    point = {key: getattr(config, key) for key in ("batch_size", "dtype", "convolutions")}
    return point | {
        "devices": len(layout.devices),
        **result,
        **environment(),
        "config": flatten(config),
    }


def random_batches(config: Config, layout: Layout) -> Batch:
    """One dispatch's input, from no data."""
    data, grid = config.data, (config.steps_per_dispatch, config.batch_size)

    def example(key: jax.Array) -> Batch:
        crop = jax.random.uniform(key, (data.crop, data.crop, data.channels))
        return synthesize_in_jax(crop, key, data.channels, config.noise)

    make = jax.jit(jax.vmap(jax.vmap(example)), out_shardings=layout.batches)
    return make(jax.random.split(jax.random.key(0), grid))


def model_flops(config: Config, batches: Batch) -> float:
    """The operations in one step with plain convolutions, as XLA counts them."""
    task = replace(config, {"convolutions": "stock", "remat": False, "microbatches": 1}).task()
    key = jax.random.key(0)
    batch = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), batches)
    lowered = jax.jit(task.step).lower(jax.eval_shape(task.init, key), batch, key)
    costs: Any = lowered.cost_analysis() or lowered.compile().cost_analysis()
    return costs["flops"]


def environment() -> dict[str, Any]:
    """Versions and hardware."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    versions = {
        name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "flax", "optax")
    }
    hardware = {"device": jax.devices()[0].device_kind, "cores": os.cpu_count()}
    hardware |= {"cpu": names[0] if names else platform.processor(), "system": platform.platform()}
    return {"versions": {"python": platform.python_version(), **versions}, "hardware": hardware}


def _seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def time_step(
    config: Config, layout: Layout, repeats: int, trace: str | None = None
) -> dict[str, Any]:
    """Times the step on batches that are already on the devices."""
    program = Program(config, layout)
    config, batches = program.config, random_batches(program.config, layout)
    state = jax.block_until_ready(program.init())
    start = time.perf_counter()
    compiled = program.run.lower(state, batches, 0, 1).compile()
    compile_seconds = time.perf_counter() - start

    def dispatch(count: int) -> Any:
        nonlocal state
        state, _ = compiled(state, batches, 0, count)
        return state

    count = dispatch_length(config, _seconds(partial(dispatch, 1)))
    count = dispatch_length(config, _seconds(partial(dispatch, count)) / count)
    times = [_seconds(partial(dispatch, count)) / count for _ in range(repeats)]
    step_seconds, peak = float(np.median(times)), peak_bytes(layout.devices[0])
    if trace:
        with jax.profiler.trace(trace, create_perfetto_trace=True):
            _seconds(partial(dispatch, min(count, 3)))
    flops = model_flops(config, batches)
    return {
        "compile_seconds": compile_seconds,
        "step_seconds": step_seconds,
        "step_seconds_spread": float(np.ptp(times)),
        "steps_per_dispatch": count,
        "images_per_second": config.batch_size / step_seconds,
        "peak_megabytes": peak / 1e6,
        "model_gflops_per_step": flops / 1e9,
        "model_gflops_per_second": flops / 1e9 / step_seconds,
        "matmul_gflops_per_second": _matmul_flops(layout.devices[0], config.dtype) / 1e9,
    }


def peak_bytes(device: Any) -> int:
    """Of an accelerator's allocator, or on a CPU of the whole process."""
    process = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return (device.memory_stats() or {}).get("peak_bytes_in_use", process)


def _matmul_flops(device: Any, dtype: str) -> float:
    size = 1536 if device.platform == "cpu" else 8192
    matrix = jax.device_put(jax.random.normal(jax.random.key(0), (size, size), dtype), device)
    product = jax.jit(partial(jnp.matmul, preferred_element_type=jnp.float32))
    return 2 * size**3 / min(_seconds(partial(product, matrix, matrix)) for _ in range(5))


def _time_input(config: Config, layout: Layout, repeats: int) -> dict[str, Any]:
    config = pipelines.choose_pipeline(config)
    dataset, length = open_datasets(config.data)[0], config.steps_per_dispatch
    stream = pipelines.batches(
        dataset, config, layout, (range(i, i + length) for i in range(0, 2**30, length))
    )
    jax.block_until_ready(next(stream))
    # Long enough that what was read ahead counts for little.
    start, images = time.perf_counter(), 0
    while time.perf_counter() - start < 5 * repeats:
        jax.block_until_ready(next(stream))
        images += length * config.batch_size
    return {"input_images_per_second": images / (time.perf_counter() - start)}


def _time_loop(config: Config, layout: Layout, repeats: int, workdir: Path) -> dict[str, Any]:
    from denoise_core.training.loop import train

    length = config.steps_per_dispatch
    steps = (repeats + 1) * length
    changes = {
        "num_steps": steps,
        "log_every": length,
        "eval_every": steps,
        "checkpoint_every": steps,
    }
    with contextlib.redirect_stdout(sys.stderr):
        train(replace(config, changes), workdir, layout)
    rows = [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]
    rows = [row for row in rows if "time/input_wait" in row][1:]  # The first holds the compilation.
    rate = float(np.median([row["time/steps_per_second"] for row in rows]))
    wait = float(np.mean([row["time/input_wait"] for row in rows]))
    return {
        "step_seconds": 1 / rate,
        "images_per_second": rate * config.batch_size,
        "input_wait": wait,
    }


def _write_2k_images(folder: Path) -> str:
    """A few PNGs of DIV2K's size, about as slow to decode as photographs."""
    random = np.random.default_rng(0)
    smooth = np.cumsum(random.normal(0, 0.005, (1356, 2040, 3)), 1) + 0.5
    contents = encode_png(smooth + random.normal(0, 0.005, smooth.shape))
    folder.mkdir()
    for index in range(9):
        (folder / f"{index}.png").write_bytes(contents)
    return str(folder)
