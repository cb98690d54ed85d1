"""Denoise image files or folders."""

import argparse
import collections
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from denoise_core.config import require
from denoise_core.data.images import centre, encode_png
from denoise_core.errors import InputError
from denoise_core.inference.arrays import as_planes
from denoise_core.inference.bundle import Bundle
from denoise_core.inference.denoiser import denoise_into
from denoise_core.inference.ranges import working_range
from denoise_core.noise import NoiseModel
from denoise_core.runtime import cache_compilations
from denoise_jax.api import checked_options
from denoise_jax.commands.paths import check_free, find_inputs, save
from denoise_jax.models import DEFAULT, load_model
from sdnoise_jax.spectrum import overall_std

PREVIEW_SIDE = 768


def define(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments."""
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="PNG, JPEG, TIFF or WebP files, or folders",
    )
    add("-o", "--output", required=True, help="a file for one input file, else a folder")
    add("--model", default=DEFAULT, metavar="NAME|DIR", help="a shipped model or a trained bundle")
    add("--sigma", type=float, help="of white noise, in the file's units (default: estimated)")
    add("--strength", type=float, default=1.0, help="from 0, which changes nothing, to 1 (default)")
    add("--separate", action="store_true", help="denoise each colour alone, as for stains in RGB")
    add(
        "--preview",
        action="store_true",
        help="also write NAME.preview.png: the centre, before and after",
    )
    add("--overwrite", action="store_true", help="replace existing files, inputs included")


def run(args: argparse.Namespace) -> int:
    """Denoises every file that it can, and reports each that it cannot."""
    noise, jobs = checked_options(args.sigma, args.strength), _jobs(args.inputs, args.output)
    cache_compilations()
    bundle, failures = load_model(args.model), 0
    for source, target in tqdm(jobs, unit="file", disable=True if len(jobs) == 1 else None):
        try:
            remark = _denoise_file(source, target, bundle, noise, args)
        except (InputError, OSError) as error:
            failures += 1
            where = "" if str(source) in str(error) else f"{source}: "
            tqdm.write(f"error: {where}{error}", sys.stderr)
        else:
            tqdm.write(f"{source} -> {target}{remark}")
    if failures and len(jobs) > 1:
        print(f"{failures} of {len(jobs)} files failed", file=sys.stderr)
    return int(failures > 0)


def _jobs(inputs: list[Path], output: str) -> list[tuple[Path, Path]]:
    found, target = find_inputs(inputs), Path(output)
    is_file = target.suffix and not target.is_dir() and not output.endswith(("/", "\\"))
    if is_file and len(inputs) == 1 and not inputs[0].is_dir():
        return [(inputs[0], target)]
    require(not target.is_file(), f"{target} is a file, and several images need a folder")
    # Earlier results in a folder below the inputs are not inputs.
    below = any(name.resolve() in target.resolve().parents for name in inputs)
    jobs = [
        (path, target / name)
        for path, name in found
        if not (below and target.resolve() in path.resolve().parents)
    ]
    for path, count in collections.Counter(path for _, path in jobs).items():
        require(count == 1, f"{count} inputs would all be written to {path}")
    return jobs


def _denoise_file(
    source: Path, target: Path, bundle: Bundle, noise: NoiseModel | None, args: argparse.Namespace
) -> str:
    """Returns a remark on the noise."""
    from denoise_core.files import formats  # Benchmarks run without libvips.

    preview = target.with_name(f"{target.name}.preview.png")
    for path in [target, preview] if args.preview else [target]:
        check_free(path, args.overwrite)
    picture = formats.read_picture(source)
    formats.check_format(picture, target)
    planes, remark = picture.planes(), ""
    before = centre(planes[0], PREVIEW_SIDE).copy() if planes else None
    for plane in tqdm(planes, unit="plane", leave=False, delay=2, disable=None):
        as_planes(plane, -1)  # Refuses NaN.
        told = denoise_into(plane, plane.copy(), bundle, noise, args.strength, None, args.separate)
        if told and not remark:
            remark = f" (noise {overall_std(told, float(centre(plane, PREVIEW_SIDE).mean())):.3g})"
    require(
        not picture.lost or source.resolve() != target.resolve(),
        f"replacing it would lose its {' and '.join(picture.lost)}",
    )
    save(target, formats.encode_picture(picture, target), args.overwrite)
    if args.preview and before is not None:
        zero, span = working_range(before)
        pair = np.concatenate([before, centre(planes[0], PREVIEW_SIDE)], 1)
        save(preview, encode_png((pair - zero) / span), args.overwrite)
    return remark + "".join(f", without its {name}" for name in picture.lost)
