"""Saving the whole state of a run in the background, and finding the newest that is sound."""

import contextlib
import copy
import sys
import uuid
import zlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from denoise_core.config import require
from denoise_core.errors import InputError, TrainingError
from denoise_core.training import hosts
from denoise_core.training.program import State

FORMAT_VERSION = 1


class Checkpoints:
    """Each holds the state and, as JSON, the format version, a checksum and the loop's notes."""

    def __init__(self, folder: epath.Path, keep: int) -> None:
        self.folder = folder
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep, cleanup_tmp_directories=True, save_root_metadata=False
        )
        self.manager = ocp.CheckpointManager(folder, options=options)

    def save(self, step: int, state: State, notes: Any) -> None:
        """Starts a save. Earlier checkpoints are removed only once it is complete."""
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.device_get(state))):
            raise TrainingError(f"the weights are not finite at step {step}; {self.last_good()}")
        notes = copy.deepcopy(notes)  # Orbax reads them later, when the run has moved on.
        about = {"format_version": FORMAT_VERSION, "checksum": _checksum(state), "notes": notes}
        items = {"state": ocp.args.StandardSave(state), "about": ocp.args.JsonSave(about)}
        with self._saving():
            self.manager.save(step, args=ocp.args.Composite(**items), force=True)

    def check(self) -> None:
        """Raises if a background save has failed."""
        if not self.manager.is_saving_in_progress():
            self.wait()

    def wait(self) -> None:
        """Returns once every save is complete."""
        with self._saving():
            self.manager.wait_until_finished()

    def last_good(self) -> str:
        """Says where the run would resume."""
        self.wait()
        step = self.manager.latest_step()
        return "there is no checkpoint yet" if step is None else f"checkpoint {step} is kept"

    def restore(self, target: State) -> tuple[int, State, Any] | None:
        """The newest sound checkpoint, if any was saved. Damaged newer ones are moved aside."""
        damaged: list[int] = []
        for step in sorted(self.manager.all_steps(), reverse=True):
            try:
                found = self._read(step, target)
            except InputError:
                raise
            except Exception as error:  # Orbax and TensorStore raise all kinds.
                cause = str(error).strip().partition("\n")[0][:200]
                print(f"checkpoint {step} is damaged: {cause}", file=sys.stderr)
                found = None
            if not hosts.anyone(found is None):
                self._set_aside(damaged)
                return found
            damaged.append(step)
        require(not damaged, f"no checkpoint in {self.folder} can be read; nothing was changed")
        return None

    def _read(self, step: int, target: State) -> tuple[int, State, Any]:
        def item(**args: Any) -> Any:
            return self.manager.restore(step, args=ocp.args.Composite(**args))

        about = item(about=ocp.args.JsonRestore())["about"]
        require(
            about["format_version"] <= FORMAT_VERSION,
            f"checkpoint {step} has format {about['format_version']}: upgrade denoise-jax",
        )
        state = item(state=ocp.args.StandardRestore(target))["state"]
        if _checksum(state) != about["checksum"]:
            raise OSError("its checksum does not match")
        return step, state, about["notes"]

    def _set_aside(self, steps: list[int]) -> None:
        with hosts.leader_first():
            for step in steps if hosts.is_leader() else ():
                aside = self.folder.parent / f"damaged-checkpoint-{step}-{uuid.uuid4().hex[:6]}"
                (self.folder / str(step)).rename(aside)
                print(f"moved checkpoint {step} to {aside}", file=sys.stderr)
        self.manager.reload()

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise TrainingError(
                f"cannot save a checkpoint in {self.folder}; the earlier ones are kept: {error}"
            ) from error


def _checksum(state: State) -> int:
    checksum = 0
    for leaf in jax.tree.leaves(state):
        checksum = zlib.crc32(np.asarray(leaf).tobytes(), checksum)
    return checksum
