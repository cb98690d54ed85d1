"""The one training loop."""

import contextlib
import itertools
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath

from denoise_core.config import Config, require
from denoise_core.data import pipelines
from denoise_core.data.dataset import open_datasets
from denoise_core.errors import TrainingError
from denoise_core.inference.bundle import save_run
from denoise_core.training import hosts
from denoise_core.training.checkpoints import Checkpoints
from denoise_core.training.program import Program, dispatch_length
from denoise_core.training.reporting import Reporter
from denoise_core.training.sharding import Layout
from denoise_core.training.validation import Validation
from denoise_core.training.workdir import Workdir


class Result(NamedTuple):
    """How a call to `train` ended."""

    step: int
    evaluation: dict[str, float]  # The last one, on the leading host.
    signal: int  # The signal that stopped the run early, or 0.


def train(config: Config, workdir: epath.PathLike, layout: Layout | None = None) -> Result:
    """Trains until `num_steps` or a signal, from the newest checkpoint in `workdir`, if any."""
    config.check()
    config = pipelines.choose_pipeline(config)
    run = Run(config, Workdir(workdir, config), layout or Layout())
    with run.workdir.held():
        run.resume()
        try:
            with _caught_signals() as caught:
                run.advance(caught)
                run.checkpoints.wait()
        finally:
            run.batches.close()  # As Python exits, tf.data would wait for its threads for ever.
            if run.reporter:
                run.reporter.close()
        if run.step == config.num_steps:
            run.export("model")
        hosts.anyone()
    scores = run.reporter.evaluations() if run.reporter else []
    stopped = 0 if run.step == config.num_steps else [*caught, signal.SIGTERM][0]
    return Result(run.step, scores[-1] if scores else {}, stopped)


class Run:
    """The loop's state. Making one checks all input, and neither compiles the step nor writes."""

    def __init__(self, config: Config, workdir: Workdir, layout: Layout) -> None:
        self.program = Program(config, layout)
        self.config, self.workdir, self.layout = self.program.config, workdir, layout
        self.dataset, held_out = open_datasets(config.data)
        self.validation = Validation(held_out, config, layout)

    def resume(self) -> None:
        """Takes up the newest checkpoint, or starts afresh."""
        config, folder = self.config, self.workdir.path
        self.checkpoints = Checkpoints(folder / "checkpoints", config.keep_checkpoints)
        found = self.checkpoints.restore(self.program.abstract_state())
        # `unlogged` has each metric's values since the last row.
        start: tuple[int, Any, Any] = found or (0, None, {})
        self.step, self.state, self.unlogged = start
        require(
            self.step <= config.num_steps,
            f"{folder} is at step {self.step}, past num_steps={config.num_steps}",
        )
        self.step_seconds = float("inf")
        self.spans, ahead = itertools.tee(self.plan())
        self.batches = pipelines.batches(self.dataset, config, self.layout, ahead)
        self.workdir.record_config()
        self.state = self.state or self.program.init()
        self.reporter = Reporter(folder, self.step, config.num_steps) if hosts.is_leader() else None

    def plan(self) -> Iterator[range]:
        """The steps of each dispatch. One ends wherever something falls due."""
        config, start = self.config, self.step
        periods = config.log_every, config.eval_every, config.checkpoint_every
        while start < config.num_steps:
            due = min(config.num_steps, *(start + period - start % period for period in periods))
            dispatches = math.ceil((due - start) / dispatch_length(config, self.step_seconds))
            stop = start + math.ceil((due - start) / dispatches)
            yield range(start, stop)
            start = stop

    def advance(self, caught: list[int]) -> None:
        """Runs to the last step, or until any host has caught a signal."""
        config, batches = self.config, next(self.batches, None)
        started, waited, steps = time.perf_counter(), 0.0, 0
        for span in self.spans:
            dispatched = time.perf_counter()
            self.state, metrics = self.program.run(self.state, batches, span.start, len(span))
            # The next batches are made while the devices work.
            fetching = time.perf_counter()
            batches = next(self.batches, None)
            waited += (time.perf_counter() - fetching) * metrics["loss"].is_ready()
            self.note(span, jax.device_get(metrics))
            steps += len(span)
            # All hosts must stop together, and plan the same dispatches.
            news = np.array([len(caught), time.perf_counter() - dispatched], np.float32)
            stopping, seconds = hosts.total(news) / jax.process_count()
            self.step_seconds = seconds / len(span)
            if self.due(config.log_every):
                seconds = time.perf_counter() - started
                self.log({"steps_per_second": steps / seconds, "input_wait": waited / seconds})
                started, waited, steps = time.perf_counter(), 0.0, 0
            if self.due(config.eval_every):
                self.evaluate()
            if self.due(config.checkpoint_every) or stopping:
                self.workdir.check_owner()
                self.checkpoints.save(self.step, self.state, self.unlogged)
            self.checkpoints.check()
            if stopping:
                return

    def due(self, period: int) -> bool:
        """Whether something periodic happens now. Everything does at the last step."""
        return self.step % period == 0 or self.step == self.config.num_steps

    def note(self, span: range, metrics: dict[str, Any]) -> None:
        """Counts finished steps, and stops at a non-finite loss."""
        for name, values in metrics.items():
            for i in np.flatnonzero(~np.isfinite(values)):
                kept = self.checkpoints.last_good()
                raise TrainingError(f"the {name} is {values[i]} at step {span[i] + 1}; {kept}")
            self.unlogged[name] = self.unlogged.get(name, []) + values[: len(span)].tolist()
        self.step = span.stop
        if self.reporter:
            self.reporter.bar.update(len(span))

    def log(self, timing: dict[str, float]) -> None:
        """Reports the means since the last row."""
        self.workdir.check_owner()
        if self.reporter:
            row = {f"train/{name}": float(np.mean(v)) for name, v in sorted(self.unlogged.items())}
            self.reporter.scalars(self.step, row | {f"time/{k}": v for k, v in timing.items()})
        self.unlogged = {}

    def evaluate(self) -> None:
        """Scores the denoiser, and keeps it if it is the best so far."""
        scores, picture = self.validation(self.program.denoiser(self.state))
        if not np.isfinite(scores["eval/psnr"]):
            kept = self.checkpoints.last_good()
            raise TrainingError(f"the denoiser's output is not finite at step {self.step}; {kept}")
        self.workdir.check_owner()
        if self.reporter:
            if all(scores["eval/psnr"] > row["eval/psnr"] for row in self.reporter.evaluations()):
                self.export("best")
            self.reporter.scalars(self.step, scores)
            self.reporter.picture(self.step, picture)

    def export(self, name: str) -> None:
        """Writes the denoiser as a bundle."""
        if hosts.is_leader():
            params = jax.device_get(self.program.denoiser(self.state))
            save_run(self.workdir.path / name, self.config, params, self.step)


@contextlib.contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Collects SIGTERM and SIGINT. A second Ctrl-C ends the process at once."""
    caught: list[int] = []

    def catch(number: int, _: Any) -> None:
        caught.append(number)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.signal(n, catch) for n in (signal.SIGTERM, signal.SIGINT) if main}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
