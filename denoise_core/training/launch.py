"""The command line that both trainers share."""

import argparse
import contextlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import jax

from denoise_core.config import Config, flatten, require
from denoise_core.config_files import apply_flags, read_config
from denoise_core.errors import InputError, TrainingError
from denoise_core.runtime import cache_compilations, quiet_libraries


def main(default: Config, name: str, argv: Sequence[str] | None = None) -> None:
    """Trains the config that the arguments name, or else `default`, and exits."""
    args, flags = _parser(default, name).parse_known_args(argv)
    workdir = args.workdir or f"runs/{Path(args.config).stem if args.config else name}"
    quiet_libraries()
    try:
        config = apply_flags(read_config(args.config) if args.config else default, flags)
        _join_hosts(args)
        cache_compilations()
        from denoise_core.training.loop import train  # Slow, and of no use to --help.

        result = train(config, workdir)
    except (InputError, TrainingError, OSError, jax.errors.JaxRuntimeError) as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        if jax.distributed.is_initialized():
            os._exit(1)  # An orderly exit would wait for hosts that are waiting for this one.
        sys.exit(1)
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}: training needs denoise-jax[train]")
    if result.signal:
        print(f"Stopped and saved at step {result.step}. The same command resumes.")
        sys.exit(128 + result.signal)
    if result.evaluation:
        noisy, denoised = result.evaluation["eval/noisy_psnr"], result.evaluation["eval/psnr"]
        print(f"Held-out PSNR: {noisy:.2f} dB noisy, {denoised:.2f} dB denoised")
        print(f"Noisy, denoised and clean: {os.path.join(workdir, 'comparison.png')}")
        print(f"Model: {os.path.join(workdir, 'model')}")


def _parser(default: Config, name: str) -> argparse.ArgumentParser:
    keys = "\n".join(f"  --config.{key}={value}" for key, value in flatten(default).items())
    parser = argparse.ArgumentParser(
        description="Trains a denoiser, or resumes the run in the workdir.",
        epilog=f"config keys, with their values in {name}:\n{keys}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--config", metavar="FILE", help=f"the experiment (default: {name})")
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/ and the config's name")
    group = parser.add_argument_group("several hosts (found by themselves on Cloud TPU and Slurm)")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    group.add_argument("--num-processes", type=int, metavar="N")
    group.add_argument("--process-id", type=int, metavar="I")
    group.add_argument(
        "--bind", metavar="HOST:PORT", help="where process 0 listens (default: its address)"
    )
    group.add_argument(
        "--heartbeat", type=int, default=60, metavar="SECONDS", help="until a silent host is dead"
    )
    return parser


def _join_hosts(args: argparse.Namespace) -> None:
    address = args.coordinator, args.num_processes, args.process_id
    require(
        address.count(None) in (0, 3), "--coordinator, --num-processes and --process-id go together"
    )
    jax.config.update("jax_enable_preemption_service", False)  # The loop handles SIGTERM.
    join = partial(
        jax.distributed.initialize,
        coordinator_bind_address=args.bind or args.coordinator,
        heartbeat_timeout_seconds=args.heartbeat,
    )
    if args.coordinator:
        require(
            0 <= args.process_id < args.num_processes, "--process-id must be below --num-processes"
        )
        join(*address, cluster_detection_method="deactivate")
    elif "SLURM_STEP_NODELIST" in os.environ and int(os.environ.get("SLURM_NTASKS", 1)) > 1:
        join(cluster_detection_method="slurm")
    elif importlib.util.find_spec("libtpu"):
        with contextlib.suppress(ValueError):  # JAX found no pod: this host is alone.
            join()
