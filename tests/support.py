"""What several test files need."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from scipy import ndimage

from denoise_core.config_files import read_config, replace

ROOT = Path(__file__).parent.parent
TINY = ROOT / "tests" / "tiny.py"


def tiny(**changes):
    """The tiny config; `data__crop` stands for `data.crop`."""
    return replace(read_config(TINY), {k.replace("__", "."): v for k, v in changes.items()})


def trainer(workdir, *flags, devices=1, **options):
    """The tiny run, in a process of its own."""
    command = [sys.executable, "-m", "agdn_jax.train", f"--config={TINY}", f"--workdir={workdir}"]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*command, *flags], env=env, **pipes, **options)


def rows(workdir, key="train/loss"):
    """A metric by step."""
    lines = (workdir / "metrics.jsonl").read_text().split("\n")[:-1]
    return [(row["step"], row[key]) for row in map(json.loads, lines) if key in row]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def random_params(network, *inputs, scale=1.0):
    """Weights with no layer at zero, made without compiling anything."""
    shapes = jax.eval_shape(network.init, jax.random.key(0), *inputs)["params"]
    random = np.random.default_rng(0)

    def draw(x):
        std = scale / np.sqrt(np.prod(x.shape[:-1])) if x.ndim > 1 else 0.05
        return random.normal(0, std, x.shape).astype(np.float32)

    return jax.tree.map(draw, shapes)


def psnr(image, clean, peak=1):
    return 10 * np.log10(peak**2 / np.mean((np.float64(image) - clean) ** 2))


def noisy(clean, sigma, seed=0):
    """With Gaussian noise, in the same dtype."""
    return _stored(np.random.default_rng(seed).normal(clean, sigma), clean.dtype)


def correlated(clean, sigma, radius):
    """The same with blurred noise, of one radius or one for each axis."""
    noise = ndimage.gaussian_filter(noisy(0.0 * clean, 1), radius, axes=(0, 1))
    return _stored(clean + sigma * noise / noise.std(), clean.dtype)


def _stored(values, dtype):
    if dtype.kind != "f":
        values = values.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def assert_close(actual, expected, tolerance):
    """Each array agrees to a share of its largest value."""
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        a, b = np.asarray(a, float), np.asarray(b, float)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * abs(b).max() + 1e-9, strict=True)
