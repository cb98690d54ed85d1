"""Prints the model card's PSNR tables, blind, by `evaluate`'s default protocol.

    pip install rawpy && python scripts/score_shipped.py DATA

DATA holds set12, bsd68, cbsd68, kodak24 and mcmaster, and the pairs cc15, polyu_canon and fmd.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath
from libraw_peer import pair

from denoise_core.data.images import find_images, read_image
from denoise_core.evaluation.metrics import psnr
from denoise_core.evaluation.scoring import Protocol, evaluate
from denoise_jax import denoise
from denoise_jax.models import DEFAULT, load_model
from sdnoise_jax.config import LEVELS


def row(name: str, protocols: list[dict[str, Any]]) -> None:
    """A set's score under each protocol, and their mean."""
    model, folder = load_model(DEFAULT), Path(sys.argv[1], name)
    results = [evaluate(model, folder, Protocol(**p), measures=[psnr]) for p in protocols]
    scores = [result["denoised"]["psnr"] for result in results]
    cells = " / ".join(f"{score:.2f}" for score in scores)
    print(f"| {name} | {cells} | {sum(scores) / len(scores):.2f} |", flush=True)


def raw_row(name: str) -> None:
    """Scores before and after, on a set that a simulated sensor took and LibRaw developed."""
    scenes = [read_image(file, 3) for file in find_images(epath.Path(sys.argv[1], name))]
    cells = []
    for full_well in 5000, 1000, 200:
        pairs = [pair(scene, full_well, seed) for seed, scene in enumerate(scenes)]
        scores = [psnr(np.stack([x, denoise(x)]) / 255, clean / 255) for x, clean in pairs]
        cells.append("{:.2f} to {:.2f}".format(*np.mean(scores, 0)))
    print(f"| {name}, raw | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    raw_row("kodak24")
    for name in "cc15", "polyu_canon", "fmd":
        row(name, [{}])
    for name in "set12", "bsd68", "cbsd68", "kodak24", "mcmaster":
        row(name, [{"sigma": sigma} for sigma in (15, 25, 50)])
    for name in "set12", "kodak24", "mcmaster":
        row(name, [{"shot": shot, "sigma": 255 * read, "grey": True} for shot, read in LEVELS])
