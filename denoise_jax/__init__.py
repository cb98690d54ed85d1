"""Image denoising in JAX."""
