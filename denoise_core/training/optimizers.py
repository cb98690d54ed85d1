"""The optimizer that a config describes."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from denoise_core.config import Config


def schedule(config: Config) -> optax.Schedule:
    """The learning rate at each step."""
    settings, steps = config.optimizer, config.num_steps
    rate = settings.learning_rate
    if settings.schedule == "steps":
        decay = optax.piecewise_constant_schedule(rate, {steps // 2: 0.1, steps * 5 // 6: 0.1})
    else:
        decay = optax.linear_schedule(rate, 0, steps - steps // 2, steps // 2)
    return lambda step: decay(step) * jnp.minimum(1, (step + 1) / (settings.warmup_steps + 1))


def optimizer(config: Config) -> optax.GradientTransformation:
    """Adam or Muon, on the schedule, after any clipping."""
    settings = config.optimizer
    if settings.name == "adam":
        rule = optax.adamw(schedule(config), settings.beta1, weight_decay=settings.weight_decay)
    else:
        rule = optax.contrib.muon(
            schedule(config),
            weight_decay=settings.weight_decay,
            adam_b1=settings.beta1,
            consistent_rms=0.2,  # Updates as large as Adam's, so that one rate serves both.
            muon_weight_dimension_numbers=_hidden_kernels,
        )
    if settings.clip_norm:
        return optax.chain(optax.clip_by_global_norm(settings.clip_norm), rule)
    return rule


def _hidden_kernels(params: Any) -> Any:
    def axes(path: Any, leaf: Any) -> Any:
        hidden = leaf.ndim == 4 and path[-2].key not in ("first", "last")
        return optax.contrib.MuonDimensionNumbers((0, 1, 2), 3) if hidden else None

    return jax.tree.map_with_path(axes, params)
