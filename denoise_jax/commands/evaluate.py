"""Score a model on clean images with seeded noise, or on real pairs."""

import argparse
import dataclasses
import json
from pathlib import Path

from denoise_core.config import require
from denoise_core.runtime import cache_compilations
from denoise_jax.commands.paths import check_free, save
from denoise_jax.models import DEFAULT, load_model


def define(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments."""
    add = parser.add_argument
    add("--data", required=True, metavar="DIR", help="clean images, or pairs in noisy/ and clean/")
    add("--model", default=DEFAULT, metavar="NAME|DIR", help="a shipped model or a trained bundle")
    add("--fid", action="store_true", help="also measure FID; downloads 96 MB once")
    add("--fid-weights", metavar="NAME|FILE", help="an Inception-v3 on Hugging Face or on disk")

    add = parser.add_argument_group("protocol").add_argument
    add("--sigma", type=float, help="of the added noise, on the 0-255 scale (default: 25)")
    add("--shot", type=float, help="its variance is shot * y + (sigma / 255)^2, for y in [0, 1]")
    add("--seed", type=int, help="of the added noise (default: 0)")
    add("--clip", action="store_true", help="clip the noisy image to [0, 1]")
    add("--round", action="store_true", help="clip and round noisy and denoised to 8 bits")
    add("--known-noise", action="store_true", help="tell the model the true noise")
    add("--grey", action="store_true", help="turn the images grey first")
    add("--luma", action="store_true", help="score BT.601 luma, not RGB")
    add("--border", type=int, metavar="PIXELS", help="left out of the scores on each side")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object, not a table")
    add("--csv", type=Path, metavar="FILE", help="a row for each image")
    add("--report", type=Path, metavar="FILE", help="one HTML page with before-and-after sliders")
    add("--overwrite", action="store_true", help="replace an existing CSV file or report")


def run(args: argparse.Namespace) -> int:
    """Scores, prints and writes."""
    # Slow to import, and of no use to the other commands.
    from denoise_core.evaluation.fid import DEFAULT_WEIGHTS, Fid
    from denoise_core.evaluation.scoring import Protocol, evaluate
    from denoise_jax import report

    options = {field.name: getattr(args, field.name) for field in dataclasses.fields(Protocol)}
    protocol = Protocol(**{name: value for name, value in options.items() if value is not None})
    require(
        (args.sigma, args.shot) == (None, None) or not Path(args.data, "noisy").is_dir(),
        f"{args.data} holds real pairs, to which --sigma and --shot add no noise",
    )
    require(not args.csv or args.csv != args.report, "--csv and --report name the same file")
    for path in filter(None, (args.csv, args.report)):
        check_free(path, args.overwrite)
    cache_compilations()
    bundle, page = load_model(args.model), report.Page()
    fid = Fid(args.fid_weights or DEFAULT_WEIGHTS) if args.fid or args.fid_weights else None
    scores = evaluate(bundle, args.data, protocol, fid, page.add if args.report else None)
    result = {"model": args.model, "data": args.data, **scores}
    print(json.dumps(result) if args.json else report.table(result))
    if args.csv:
        save(args.csv, report.spreadsheet(result), args.overwrite)
    if args.report:
        save(args.report, page.render(result), args.overwrite)
    return 0
