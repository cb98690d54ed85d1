"""The adversarial step."""

from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import optax
from jaxtyping import Array, PRNGKeyArray

from agdn_jax.losses import (
    adversarial_loss,
    discriminator_loss,
    gradient_penalty,
    reconstruction_loss,
)
from denoise_core.data.synthesis import Batch
from denoise_core.nn.network import Images, Params
from denoise_core.training.task import Metrics

if TYPE_CHECKING:
    from agdn_jax.config import AdversarialConfig


def gradients(
    config: "AdversarialConfig", params: Params, batch: Batch, key: PRNGKeyArray
) -> tuple[Params, Metrics]:
    """Both networks' gradients at the same weights.

    The denoiser runs forward once, and so does the discriminator over the denoised image: that one
    pass is pulled back twice, to its weights for its own loss and to the image for the denoiser's.
    """
    denoiser, discriminator = config.network(), config.network(config.discriminator)

    def denoise(weights: Params) -> Any:
        variables, rngs = {"params": weights}, {"dropout": key}
        return denoiser.apply(variables, batch.noisy, batch.noise, train=True, rngs=rngs)

    def judge(weights: Params, images: Images) -> Any:
        return discriminator.apply({"params": weights}, images, batch.noisy)

    def distance(denoised: Images) -> Array:
        return reconstruction_loss(config.loss, denoised, batch.clean)

    def misjudgement(weights: Params, fake: Array) -> Array:
        loss = discriminator_loss(judge(weights, batch.clean), fake, config.wasserstein)
        if config.wasserstein:
            loss += gradient_penalty(partial(judge, weights), batch.clean, denoised, key)
        return loss

    denoised, to_denoiser = jax.vjp(denoise, params["denoiser"])
    error, slope = jax.value_and_grad(distance)(denoised)
    slope *= config.reconstruction_weight
    grads, metrics = {}, {"reconstruction": error, "loss": config.reconstruction_weight * error}

    if config.adversarial_weight:
        fake, from_fake = jax.vjp(judge, params["discriminator"], denoised)
        fooling, fooling_slope = jax.value_and_grad(adversarial_loss)(fake, config.wasserstein)
        slope += config.adversarial_weight * from_fake(fooling_slope)[1]
        judging, (via_real, fake_slope) = jax.value_and_grad(misjudgement, (0, 1))(
            params["discriminator"], fake
        )
        grads["discriminator"] = optax.tree.add(via_real, from_fake(fake_slope)[0])
        metrics["loss"] += config.adversarial_weight * fooling  # Eq. 6.
        metrics |= {"adversarial": fooling, "discriminator_loss": judging}

    (grads["denoiser"],) = to_denoiser(slope)
    return grads, metrics
