"""Full-reference quality measures for images in [0, 1], one value for each image."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from denoise_core.nn.network import Images


def psnr(images: Images, clean: Images) -> Float[Array, " n"]:
    """Peak signal-to-noise ratio in dB. Equal images score 120, since JSON has no infinity."""
    return -10 * jnp.log10(jnp.maximum(jnp.mean((images - clean) ** 2, (-3, -2, -1)), 1e-12))
