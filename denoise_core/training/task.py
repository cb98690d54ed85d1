"""A task is what the loop runs: a few pure functions over a state that it never looks into."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from denoise_core.config import Config
from denoise_core.data.synthesis import Batch
from denoise_core.inference.bundle import starting_weights
from denoise_core.nn.network import Images, Params
from denoise_core.training.optimizers import optimizer

Metrics = dict[str, Array]


class Task(NamedTuple):
    """`step` reports scalar metrics, among them `loss`."""

    init: Callable[[PRNGKeyArray], Any]
    step: Callable[[Any, Batch, PRNGKeyArray], tuple[Any, Metrics]]
    denoiser: Callable[[Any], Params]


def descend(
    config: Config,
    gradients: Callable[[Params, Batch, PRNGKeyArray], tuple[Params, Metrics]],
    others: Callable[[PRNGKeyArray, Images], dict[str, Params]] = lambda key, images: {},
) -> Task:
    """The task that follows `gradients` for a dict of the `denoiser` and any `others`."""
    rule, parts = optimizer(config), config.microbatches
    shape = 1, config.data.crop, config.data.crop, config.data.channels
    start = starting_weights(config)

    def init(key: PRNGKeyArray) -> Any:
        ours, theirs = jax.random.split(key)
        denoiser = start or config.network().init(ours, jnp.zeros(shape))["params"]
        params = {"denoiser": denoiser, **others(theirs, jnp.zeros(shape))}
        return {"params": params, "optimizer": rule.init(params)}

    def accumulated(params: Params, batch: Batch, key: PRNGKeyArray) -> tuple[Params, Metrics]:
        def add(total: Params, part: tuple[Batch, PRNGKeyArray]) -> tuple[Params, Metrics]:
            grads, metrics = gradients(params, *part)
            return optax.tree.add_scale(total, 1 / parts, grads), metrics

        # Every part takes some examples from every device.
        split = jax.tree.map(lambda x: x.reshape(-1, parts, *x.shape[1:]).swapaxes(0, 1), batch)
        inputs = split, jax.random.split(key, parts)
        grads, metrics = jax.lax.scan(add, optax.tree.zeros_like(params), inputs)
        return grads, jax.tree.map(jnp.mean, metrics)

    def step(state: Any, batch: Batch, key: PRNGKeyArray) -> tuple[Any, Metrics]:
        grads, metrics = (gradients if parts == 1 else accumulated)(state["params"], batch, key)
        updates, moments = rule.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        return {"params": params, "optimizer": moments}, metrics

    return Task(init, step, lambda state: state["params"]["denoiser"])


def distance(kind: str, denoised: Images, batch: Batch) -> Array:
    """A reconstruction loss, by its name in the config."""
    error = denoised - batch.clean
    if kind == "psnr":
        # Without a floor, flat and nearly clean crops would take all the weight.
        stated = batch.noise.variance(batch.clean) if batch.noise else 0
        floor = 0.05 * jnp.where(stated > 0, stated, (batch.noisy - batch.clean) ** 2) + 1e-5
        return jnp.log(jnp.mean(error**2 + floor, (1, 2, 3))).mean()
    return jnp.mean(jnp.abs(error) if kind == "l1" else error**2 / 2)


def supervised(config: Config) -> Task:
    """Minimizes the denoised image's distance from the clean one, and any `penalties` sown."""
    network = config.network()

    def loss(params: Params, batch: Batch, key: PRNGKeyArray) -> Array:
        noise = network.training_noise(batch.noisy, batch.clean, batch.noise)
        variables, rngs = {"params": params["denoiser"]}, {"dropout": key}
        denoised, sown = network.apply(
            variables, batch.noisy, noise, train=True, rngs=rngs, mutable="penalties"
        )
        return distance(config.loss, denoised, batch) + sum(jax.tree.leaves(sown))

    def gradients(params: Params, batch: Batch, key: PRNGKeyArray) -> tuple[Params, Metrics]:
        value, grads = jax.value_and_grad(loss)(params, batch, key)
        return grads, {"loss": value}

    return descend(config, gradients)
