"""The objective, as Section 4.2 spells it out."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from denoise_core.nn.network import Images


def adversarial_loss(fake_scores: Array, wasserstein: bool = False) -> Array:
    """The denoiser's side of Eq. 4: it wants its images scored as real."""
    return jnp.mean(-fake_scores if wasserstein else (fake_scores - 1) ** 2)


def discriminator_loss(real_scores: Array, fake_scores: Array, wasserstein: bool = False) -> Array:
    """Eq. 4, halved."""
    if wasserstein:
        return jnp.mean(fake_scores - real_scores)
    return (jnp.mean((real_scores - 1) ** 2) + jnp.mean(fake_scores**2)) / 2


def gradient_penalty(
    critic: Callable[[Images], Array], real: Images, fake: Images, key: PRNGKeyArray
) -> Array:
    """Holds a Wasserstein critic's slope near 1 between the two (Gulrajani et al., 2017)."""
    between = fake + jax.random.uniform(key, (len(real), 1, 1, 1)) * (real - fake)
    slope = jax.grad(lambda images: critic(images).mean((1, 2, 3)).sum())(between)
    return 10 * jnp.mean((jnp.sqrt(jnp.sum(slope**2, (1, 2, 3)) + 1e-12) - 1) ** 2)


def reconstruction_loss(kind: str, denoised: Images, clean: Images) -> Array:
    """Eq. 5 (l1) or its ablation (l2), on the paper's [-1, 1] scale."""
    error = 2 * (denoised - clean)
    return jnp.mean(jnp.abs(error) if kind == "l1" else error**2)
