"""Sets the noise estimator beside scikit-image's, for accuracy on a folder and for speed.

python scripts/compare_estimator.py BSD68
"""

import sys
from functools import partial

import numpy as np
from skimage.restoration import estimate_sigma  # Needs PyWavelets.
from timing import median_seconds

from denoise_core.data.images import to_unit
from denoise_core.data.sources import folder_examples
from denoise_jax import NoiseModel, estimate_noise
from sdnoise_jax.config import LEVELS

LAWS = (*((0, sigma / 255) for sigma in (5, 15, 25)), (0.002, 0.01), *LEVELS)


def errors(clean: np.ndarray, law: NoiseModel, clip: bool, seed: int) -> list[float]:
    """Each estimator's mean relative error of the noise level, over an image's pixels."""
    true = law.std(clean)
    noisy = np.random.default_rng(seed).normal(clean, true)
    noisy = np.rint(noisy.clip(0, 1) * 255) / 255 if clip else noisy
    found = estimate_noise(noisy).std(clean), estimate_sigma(noisy)
    return [np.mean(abs(level / true - 1)) for level in found]


if __name__ == "__main__":
    images = [to_unit(example.read(1))[..., 0] for example in folder_examples(sys.argv[1])]
    print("| shot | read | 8 bits | Ours | scikit-image |\n|---|---|---|---|---|")
    for law, clip in [*((law, False) for law in LAWS), *((law, True) for law in LEVELS[:2])]:
        rows = [errors(image, NoiseModel(*law), clip, i) for i, image in enumerate(images)]
        means = (f"{error:.2%} |" for error in np.mean(rows, 0))
        print(f"| {law[0]} | {law[1]:.3g} | {'yes' if clip else 'no'} |", *means, flush=True)

    large = np.random.default_rng(0).normal(np.resize(images[0], (3000, 4000)), 0.1).astype("f")
    for estimator in estimate_noise, estimate_sigma:
        print(f"{estimator.__name__}, 12 MP: {median_seconds(partial(estimator, large)):.3f} s")
