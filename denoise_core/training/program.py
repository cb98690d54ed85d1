"""A task, compiled: what the trainer runs is what the benchmark times."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from denoise_core import compiler
from denoise_core.config import Config
from denoise_core.data.synthesis import Batch
from denoise_core.nn.network import Params
from denoise_core.training.sharding import Layout
from denoise_core.training.task import Metrics

State = dict[str, Any]
DISPATCH_SECONDS = 15  # Half the notice that a preemptible machine gives.


def dispatch_length(config: Config, step_seconds: float) -> int:
    """How many steps to run at once. On a CPU each dispatch pays to map its scratch memory anew."""
    return max(1, min(config.steps_per_dispatch, int(DISPATCH_SECONDS / step_seconds)))


class Program:
    """`init()` gives the first state; `run(state, batches, first, count)` takes `count` steps.

    `count` is not compiled in, so one executable serves every span of steps, and where a run was
    stopped has no effect on its arithmetic.
    """

    def __init__(self, config: Config, layout: Layout) -> None:
        layout.check(config)
        config = layout.fitted(config)
        self.config, self.layout, self.task = config, layout, config.task()
        cpu = layout.devices[0].platform == "cpu"
        # It runs once, and a CPU takes four times as long to compile it in full.
        hasty = {"xla_backend_optimization_level": 1}
        self.init = jax.jit(
            self._init, out_shardings=layout.replicated, compiler_options=hasty if cpu else None
        )
        self.run = jax.jit(
            self._run,
            donate_argnums=0,
            out_shardings=layout.replicated,
            compiler_options=compiler.OPTIONS.get(layout.devices[0].platform),
        )

    def denoiser(self, state: State) -> Params:
        """The weights to score and to export."""
        return state["average"] if self.config.average else self.task.denoiser(state["task"])

    def abstract_state(self) -> State:
        """The state's shapes and shardings."""
        sharding = self.layout.replicated
        shapes = jax.eval_shape(self._init)
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes
        )

    def _key(self, purpose: int) -> Array:
        return jax.random.fold_in(jax.random.key(self.config.seed), purpose)

    def _init(self) -> State:
        state = {"task": self.task.init(self._key(0))}
        if self.config.average:
            state["average"] = self.task.denoiser(state["task"])
        return state

    def _step(self, state: State, batch: Batch, step: Array) -> tuple[State, Metrics]:
        task, metrics = self.task.step(state["task"], batch, jax.random.fold_in(self._key(1), step))
        if not self.config.average:
            return {"task": task}, metrics
        # A short memory at first, so that the random start is soon forgotten.
        rate = jnp.maximum(1 - self.config.average, 9 / (10 + step))
        average = optax.incremental_update(self.task.denoiser(task), state["average"], rate)
        return {"task": task, "average": average}, metrics

    def _run(
        self, state: State, batches: Batch, first: Array, count: Array
    ) -> tuple[State, Metrics]:
        step = jax.jit(
            lambda state, i: self._step(state, jax.tree.map(lambda x: x[i], batches), first + i)
        )

        def body(i: Array, carry: tuple[State, Metrics]) -> tuple[State, Metrics]:
            state, metrics = step(carry[0], i)
            return state, {name: carry[1][name].at[i].set(metrics[name]) for name in metrics}

        names = step.eval_shape(state, count)[1]
        empty = {name: jnp.zeros(len(batches.clean)) for name in names}
        if len(batches.clean) == 1:  # No loop, which `Layout.fitted` relies on.
            return body(jnp.zeros_like(count), (state, empty))
        return jax.lax.fori_loop(jnp.zeros_like(count), count, body, (state, empty))
