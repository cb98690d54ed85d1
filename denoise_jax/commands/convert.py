"""Turn official DnCNN or FFDNet weights into a model bundle."""

import argparse
from pathlib import Path

from etils import epath

from denoise_core.inference.bundle import save_bundle
from denoise_jax.commands.paths import check_free
from denoise_jax.official import import_weights


def define(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments."""
    add = parser.add_argument
    add("weights", type=Path, metavar="FILE", help="a MatConvNet .mat or a PyTorch .pth file")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the bundle's folder")
    add("--overwrite", action="store_true", help="replace an existing bundle")


def run(args: argparse.Namespace) -> int:
    """Writes the bundle."""
    for name in ("model.json", "weights.safetensors"):
        check_free(args.output / name, args.overwrite)
    bundle = import_weights(args.weights)
    save_bundle(epath.Path(args.output), bundle)
    kind = "grey" if bundle.channels == 1 else "colour"
    print(f"{args.weights} -> {args.output} ({kind} {type(bundle.network).__name__})")
    return 0
