"""The denoise-jax command."""

import argparse
import os
import sys
from collections.abc import Sequence

from denoise_core.errors import InputError, TrainingError
from denoise_core.runtime import quiet_libraries
from denoise_jax.commands import benchmark, convert, denoise, estimate, evaluate, finetune

COMMANDS = {"denoise": denoise, "estimate": estimate, "evaluate": evaluate}
COMMANDS |= {"finetune": finetune, "import": convert, "benchmark": benchmark}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    parser = argparse.ArgumentParser("denoise-jax", description="Image denoising in JAX.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        about = module.__doc__
        module.define(commands.add_parser(name, help=about, description=about, allow_abbrev=False))
    args, flags = parser.parse_known_args(argv)
    if flags and args.command not in ("benchmark", "finetune"):
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    args.flags = flags
    quiet_libraries()
    try:
        status: int = COMMANDS[args.command].run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return 141
    except (InputError, TrainingError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
