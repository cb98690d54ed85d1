"""Time a config's training step or input pipeline, with any --config.KEY=VALUE flags."""

import argparse
import itertools
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from denoise_core.config_files import apply_flags, read_config
from denoise_core.errors import InputError

COLUMNS = {
    **{"batch_size": "{}", "dtype": "{}", "convolutions": "{}", "devices": "{}"},
    **{"compile_seconds": "{:.1f}", "step_seconds": "{:.4g}", "step_seconds_spread": "{:.2g}"},
    **{
        "images_per_second": "{:.4g}",
        "peak_megabytes": "{:.0f}",
        "model_gflops_per_second": "{:.0f}",
    },
    **{
        "matmul_gflops_per_second": "{:.0f}",
        "input_images_per_second": "{:.4g}",
        "input_wait": "{:.2%}",
    },
}


def define(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments."""

    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(",")]

    def words(text: str) -> list[str]:
        return text.split(",")

    add = parser.add_argument
    add("--config", metavar="FILE", help="default: the adversarial trainer's quick")
    add("--batch-sizes", type=numbers, metavar="N,N", help="sweep the global batch")
    add("--dtypes", type=words, metavar="float32,bfloat16", help="sweep the dtype")
    add("--convolutions", type=words, metavar="tuned,stock", help="sweep or force the convolutions")
    add(
        "--devices",
        type=numbers,
        metavar="N,N",
        help="sweep the devices; on a CPU they are virtual",
    )
    add("--input", choices=["alone", "with-step"], help="time the input pipeline instead")
    add(
        "--repeats", type=int, default=3, help="timed dispatches of several steps each (default: 3)"
    )
    add("--trace", metavar="DIR", help="write a profiler trace for TensorBoard or Perfetto")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    """Measures each point in a process of its own, for a true compile time and peak."""
    try:
        from agdn_jax.config import QUICK
        from denoise_core.training.benchmark import measure
    except ModuleNotFoundError as error:
        raise InputError(f"{error}: benchmarks need denoise-jax[resident]") from error
    if min([args.repeats, *(args.devices or ())]) < 1:
        raise InputError("--repeats and --devices must be positive")
    base = read_config(args.config) if args.config else QUICK
    swept = {
        "batch_size": args.batch_sizes,
        "dtype": args.dtypes,
        "convolutions": args.convolutions,
    }
    choices = [[f"--config.{key}={v}" for v in values] for key, values in swept.items() if values]
    configs = [apply_flags(base, [*args.flags, *flags]) for flags in itertools.product(*choices)]
    own_data = any(flag.startswith("--config.data.source") for flag in args.flags)
    results = []
    for config, devices in itertools.product(configs, args.devices or [None]):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job = pool.submit(
                measure, config, devices, args.repeats, args.input, own_data, args.trace
            )
            results.append(job.result())
        _show(results[-1], sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps({**results[0], "sweep": results}))
    return 0


def _show(result: dict[str, Any], file: Any) -> None:
    shown = {name: form.format(result[name]) for name, form in COLUMNS.items() if name in result}
    print(*(f"{name:26}{value}" for name, value in shown.items()), sep="\n", end="\n\n", file=file)
