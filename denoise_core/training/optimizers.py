"""The optimizer that a config describes."""

from collections import defaultdict
from itertools import chain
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
            muon_weight_dimension_numbers=(optax.contrib.MuonDimensionNumbers((1, 2, 3), 4), None),
        )
        rule = _in_stacks(rule)
    if settings.clip_norm:
        return optax.chain(optax.clip_by_global_norm(settings.clip_norm), rule)
    return rule


def _in_stacks(rule: optax.GradientTransformation) -> optax.GradientTransformation:
    """Shows `rule` a pair: the hidden kernels, stacked by shape, and a list of all else.

    Muon takes fifteen small matrix products for each array, which a GPU is slow to start.
    """

    def stacked(tree: Any) -> Any:
        leaves, (groups, others) = jax.tree.leaves(tree), _places(tree)
        return [jnp.stack([leaves[i] for i in g]) for g in groups], [leaves[i] for i in others]

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        (stacks, rest), state = rule.update(stacked(grads), state, stacked(params))  # type: ignore[misc]
        groups, others = _places(grads)
        leaves = dict(zip(chain(*groups, others), chain(*stacks, rest), strict=True))
        return jax.tree.unflatten(jax.tree.structure(grads), map(leaves.get, sorted(leaves))), state

    return optax.GradientTransformation(lambda params: rule.init(stacked(params)), update)


def _places(tree: Any) -> tuple[list[list[int]], list[int]]:
    """Among the leaves, where the hidden kernels of each shape are, and where the others."""
    places = defaultdict(list)
    for i, (path, leaf) in enumerate(jax.tree.leaves_with_path(tree)):
        hidden = leaf.ndim == 4 and path[-2].key not in ("first", "last")
        places[leaf.shape if hidden else None].append(i)
    others = places.pop(None)
    return list(places.values()), others
