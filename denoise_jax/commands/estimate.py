"""Measure the noise in image files, in their own units."""

import argparse
import io
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from denoise_core.config import require
from denoise_core.errors import InputError
from denoise_core.inference.arrays import as_planes, split_mosaic
from denoise_core.inference.ranges import working_range
from denoise_core.runtime import cache_compilations
from denoise_jax.api import fit_planes
from denoise_jax.commands.paths import check_free, find_inputs, save
from sdnoise_jax.estimator import Fit
from sdnoise_jax.measuring import measure_spectrum
from sdnoise_jax.spectrum import overall_std

MAX_PANELS = 16


def define(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments."""
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="image files or folders")
    add("--pool", action="store_true", help="fit one law to all, as from one camera at one gain")
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", type=Path, metavar="FILE", help="variance against brightness, as PNG, SVG or PDF")
    add("--overwrite", action="store_true", help="replace an existing plot")


def run(args: argparse.Namespace) -> int:
    """Prints a law for each file, or one for all."""
    paths = [path for path, _ in find_inputs(args.inputs)]
    groups = {"pooled": paths} if args.pool else {str(path): [path] for path in paths}
    if args.plot:
        check_free(args.plot, args.overwrite)
        require(
            args.plot.suffix.lower() in (".png", ".svg", ".pdf"),
            "--plot must end in .png, .svg or .pdf",
        )
        require(
            len(groups) <= MAX_PANELS,
            f"--plot shows at most {MAX_PANELS} files; --pool makes them one",
        )
    cache_compilations()
    fits, rows = {}, []
    for name, group in groups.items():
        try:
            fit, row = _measure(group)
        except InputError as error:
            print(f"error: {'' if name in str(error) else f'{name}: '}{error}", file=sys.stderr)
            continue
        rows.append({"file": name, **row})
        if args.plot:
            fits[name] = fit
        if not args.json:
            print(f"{name}: " + ", ".join(f"{key} {value:.4g}" for key, value in row.items()))
    if args.json:
        print(json.dumps({**(rows[0] if len(groups) == len(rows) == 1 else {}), "files": rows}))
    if fits:
        save(args.plot, _plot(fits, args.plot.suffix[1:].lower()), args.overwrite)
    return int(len(rows) < len(groups))


def _measure(paths: list[Path]) -> tuple[Fit, dict[str, Any]]:
    from denoise_core.files.formats import read_picture  # Benchmarks run without libvips.

    planes = [
        p for path in paths for plane in read_picture(path).planes() for p in as_planes(plane, -1)
    ]
    fit = fit_planes(planes)
    first, mean = split_mosaic(planes[0])[0], float(fit.brightness.mean())
    zero, span = limits = working_range(first)
    unit = np.broadcast_to(limits.unit(first), (1, *first.shape[:2], 3))
    overall = span * overall_std(measure_spectrum(unit), (mean - zero) / span)
    return fit, {
        **fit.noise._asdict(),
        "sigma": float(fit.noise.std(mean)),
        "sigma_all_scales": float(overall),
    }


def _plot(fits: dict[str, Fit], kind: str) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((7, 4.5 * len(fits)), layout="constrained")
    for axes, (name, fit) in zip(
        figure.subplots(len(fits), squeeze=False)[:, 0], fits.items(), strict=True
    ):
        used = fit.weight > 0.1 * fit.weight.max()
        for chosen, colour, label in (~used, "0.8", "blocks left out"), (used, "C0", "blocks used"):
            points = fit.brightness[chosen], fit.variance[chosen]
            axes.scatter(*points, 3, colour, label=label, linewidths=0, rasterized=True)
        ends = np.array([fit.brightness.min(), fit.brightness.max()])
        law = ", ".join(f"{key} {value:.3g}" for key, value in fit.noise._asdict().items())
        axes.plot(ends, fit.noise.variance(ends), "C3", label=law)
        axes.set(
            xlabel="brightness", ylabel="variance", ylim=(0, 4 * fit.noise.variance(ends[1]) or 1)
        )
        axes.set_title(name, parse_math=False)
        axes.legend(loc="upper left", markerscale=3)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=120)
    return buffer.getvalue()
