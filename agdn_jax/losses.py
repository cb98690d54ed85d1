"""The objective, as Section 4.2 spells it out."""

import jax.numpy as jnp
from jaxtyping import Array

from denoise_core.nn.network import Images


def adversarial_loss(fake_scores: Array) -> Array:
    """The denoiser's side of Eq. 4: it wants its images scored as real."""
    return jnp.mean((fake_scores - 1) ** 2)


def discriminator_loss(real_scores: Array, fake_scores: Array) -> Array:
    """Eq. 4, halved."""
    return (jnp.mean((real_scores - 1) ** 2) + jnp.mean(fake_scores**2)) / 2


def reconstruction_loss(kind: str, denoised: Images, clean: Images) -> Array:
    """Eq. 5 (l1) or its ablation (l2), on the paper's [-1, 1] scale."""
    error = 2 * (denoised - clean)
    return jnp.mean(jnp.abs(error) if kind == "l1" else error**2)
