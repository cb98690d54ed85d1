"""Scoring the denoiser, as it trains, on held-out images with fixed noise."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from denoise_core.config import Config
from denoise_core.data.dataset import Dataset
from denoise_core.data.images import centre
from denoise_core.data.synthesis import synthesize_in_jax
from denoise_core.evaluation.metrics import psnr
from denoise_core.nn.network import Params
from denoise_core.training.sharding import Layout

PICTURES = 4


class Validation:
    """The central crop of each image, one to a device at a time. The denoiser is told no noise."""

    def __init__(self, dataset: Dataset, config: Config, layout: Layout) -> None:
        self.config, self.count = config, len(dataset.sizes)
        side, width = min(config.data.eval_crop, dataset.sizes.min()), len(layout.devices)

        # The last round is filled up with the last image, whose repeats are not counted.
        numbers = np.arange(0, self.count, width)[:, None] + layout.local_slots(width)
        numbers = np.minimum(numbers, self.count - 1).astype(np.int32)
        crops = np.array([[centre(dataset.read(i), side).copy() for i in row] for row in numbers])
        self.inputs = layout.assemble((crops, numbers))
        self._score = jax.jit(self._rounds, out_shardings=layout.replicated)

    def __call__(self, params: Params) -> tuple[dict[str, float], np.ndarray]:
        """The mean scores, and a picture with a few rows of noisy, denoised and clean."""
        scores, pictures = jax.device_get(self._score(params, *self.inputs))
        means = {name: float(score.ravel()[: self.count].mean()) for name, score in scores.items()}
        return means, np.concatenate(pictures)

    def _rounds(self, params: Params, crops: Array, numbers: Array) -> Any:
        config, network = self.config, self.config.network()
        synthesize = partial(
            synthesize_in_jax, channels=config.data.channels, settings=config.noise
        )

        def score(inputs: tuple[Array, Array]) -> Any:
            noisy, clean, _ = jax.vmap(synthesize)(inputs[0], jax.vmap(jax.random.key)(inputs[1]))
            denoised: Any = network.apply({"params": params}, noisy)
            denoised = denoised.clip(0, 1)
            scores = {"eval/psnr": psnr(denoised, clean), "eval/noisy_psnr": psnr(noisy, clean)}
            return scores, jnp.concatenate([noisy, denoised, clean], 2)

        scores, pictures = jax.lax.map(score, (crops, numbers))
        return scores, pictures.reshape(-1, *pictures.shape[2:])[: min(PICTURES, self.count)]
