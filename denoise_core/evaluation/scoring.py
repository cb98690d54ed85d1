"""Scoring a model on a folder, by a protocol that the result records."""

import dataclasses
import hashlib
import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from tqdm import tqdm

from denoise_core.colour import LUMA
from denoise_core.config import require
from denoise_core.data.images import to_unit
from denoise_core.data.sources import Example, folder_examples
from denoise_core.evaluation import metrics
from denoise_core.evaluation.fid import Fid
from denoise_core.inference.bundle import Bundle
from denoise_core.inference.denoiser import denoise_into
from denoise_core.inference.ranges import Range
from denoise_core.noise import NoiseModel

SIDES = ("noisy", "denoised")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol:
    """Everything besides the model and the images that moves a score.

    The defaults are those of the published Gaussian tables, except that the model is blind.
    """

    sigma: float = 25.0  # Of the added noise's Gaussian part, on the 0-255 scale.
    shot: float = 0.0  # The growth of its variance with intensity, on the [0, 1] scale.
    seed: int = 0  # With an image's pixels, it decides that image's noise.
    clip: bool = False  # Clip the noisy image to [0, 1]. The denoised one always is.
    round: bool = False  # Clip and round both to 8 bits, as saving them would.
    known_noise: bool = False  # Tell the model the true noise.
    grey: bool = False  # Turn the images grey first.
    luma: bool = False  # Denoise in colour, but score BT.601 luma.
    border: int = 0  # Pixels left out of the score on each side.

    def __post_init__(self) -> None:
        for name in ("sigma", "shot", "seed", "border"):
            require(0 <= getattr(self, name) < math.inf, f"{name} must be finite and not negative")


class Triple(NamedTuple):
    """One image in [0, 1], three ways."""

    noisy: np.ndarray
    denoised: np.ndarray
    clean: np.ndarray


def evaluate(
    bundle: Bundle,
    folder: epath.PathLike,
    protocol: Protocol,
    fid: Fid | None = None,
    watch: Callable[[Triple], None] | None = None,
    measures: metrics.Measures = metrics.MEASURES,
) -> dict[str, Any]:
    """Mean and per-image scores on clean images, or on pairs. `watch` sees each image in turn."""
    examples = folder_examples(folder)
    paired = examples[0].noisy is not None
    require(not (paired and protocol.known_noise), "the true noise of real pairs is not known")
    require(not fid or len(examples) > 1, "FID needs at least two images")
    root = epath.Path(folder).expanduser() / ("clean" if paired else "")
    rows, digests, features = [], [], []
    for example in tqdm(examples, unit="image", leave=False, delay=2, disable=None):
        triple, digest = _denoise(bundle, example, protocol)
        *images, clean = (_scored_part(image, protocol) for image in triple)
        name = os.fspath(example.clean.relative_to(root))
        both = {s: metrics.scores(x, clean, measures) for s, x in zip(SIDES, images, strict=True)}
        rows.append({"name": name, **both})
        digests.append(digest)
        features += [list(map(fid.features, triple))] if fid else []
        if watch:
            watch(triple)

    result: dict[str, Any] = {
        side: {name: float(np.mean([row[side][name] for row in rows])) for name in rows[0][side]}
        for side in SIDES
    }
    record = dataclasses.asdict(protocol) | {"pairs": paired, "images": len(rows)}
    record |= dict.fromkeys(("sigma", "shot", "seed")) if paired else {}
    record["fingerprint"] = hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]
    if fid:
        *ours, reference = np.swapaxes(features, 0, 1)
        for side, found in zip(SIDES, ours, strict=True):
            result[side]["fid"] = fid.distance(found, reference)
        record["fid_weights"] = fid.name
    return result | {"protocol": record, "images": rows}


def _denoise(bundle: Bundle, example: Example, protocol: Protocol) -> tuple[Triple, bytes]:
    """Also returns a digest of the example's pixels."""
    pixels = to_unit(example.read(1 if protocol.grey else None))
    require(
        min(pixels.shape[:2]) - 2 * protocol.border >= metrics.SMALLEST_SIDE,
        f"{example.clean} is too small to score: it needs {metrics.SMALLEST_SIDE} pixels each way, "
        "besides the border",
    )
    parts = np.split(pixels, 1 if example.noisy is None else 2, -1)
    if all(np.all(part == part[..., :1]) for part in parts):  # Grey, saved as RGB.
        parts = [part[..., :1] for part in parts]
    digest = hashlib.sha256(str(np.shape(parts)).encode() + np.array(parts).tobytes()).digest()
    clean, noisy, law = parts[0], parts[-1], NoiseModel(protocol.shot, protocol.sigma / 255)
    if example.noisy is None:
        unit = np.random.default_rng([protocol.seed, *digest]).standard_normal(clean.shape, "f")
        noisy = clean + law.std(clean) * unit
    noisy = _stored(noisy, protocol.clip, protocol.round)
    denoised = noisy.copy()
    denoise_into(denoised, noisy, bundle, law if protocol.known_noise else None, limits=Range(0, 1))
    return Triple(noisy, _stored(denoised, True, protocol.round), clean), digest


def _stored(image: np.ndarray, clip: bool, round: bool) -> np.ndarray:
    image = image.clip(0, 1) if clip or round else image
    return np.rint(image * 255) / 255 if round else image


def _scored_part(image: np.ndarray, protocol: Protocol) -> np.ndarray:
    inside = slice(protocol.border, -protocol.border or None)
    image = image[inside, inside]
    return image @ LUMA[:, None] if protocol.luma and image.shape[-1] == 3 else image
