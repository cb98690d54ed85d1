"""Image denoising in JAX."""

from denoise_core.errors import InputError
from denoise_core.noise import NoiseModel
from denoise_jax.api import denoise, estimate_noise

__all__ = ["InputError", "NoiseModel", "denoise", "estimate_noise"]
