"""A run's folder, which belongs to one config and to one process at a time."""

import contextlib
import json
import uuid
from collections.abc import Iterator

from etils import epath
from filelock import FileLock, Timeout

from denoise_core.config import Config, flatten, require
from denoise_core.errors import InputError, TrainingError
from denoise_core.storage import is_local, write_atomically
from denoise_core.training import hosts

OUTPUTS = ("checkpoints", "model", "best", "metrics.jsonl", "comparison.png")
# These may change when a run is resumed.
ADJUSTABLE = ["num_steps", "log_every", "eval_every", "checkpoint_every", "keep_checkpoints"]
ADJUSTABLE += ["steps_per_dispatch", "convolutions", "remat", "microbatches"]


class Workdir:
    """Opening one only checks that it is free or has this config; `held` takes it."""

    def __init__(self, path: epath.PathLike, config: Config) -> None:
        self.path = epath.Path(path).expanduser().resolve() if is_local(path) else epath.Path(path)
        self.settings, self.owner = flatten(config), uuid.uuid4().hex
        self._check_config()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other runs out, with a lock that ends with the process however it dies."""
        with contextlib.ExitStack() as stack:
            with hosts.leader_first():
                if hosts.is_leader():
                    self.path.mkdir(parents=True, exist_ok=True)
                    if is_local(self.path):
                        try:
                            stack.enter_context(FileLock(self.path / ".lock", timeout=0))
                        except Timeout:
                            raise InputError(f"another run is using {self.path}") from None
                    self._check_config()
                    write_atomically(self.path / ".owner", self.owner.encode())
            yield

    def record_config(self) -> None:
        """Writes the resolved config."""
        if hosts.is_leader():
            text = json.dumps(self.settings, indent=2) + "\n"
            write_atomically(self.path / "config.json", text.encode())

    def check_owner(self) -> None:
        """A bucket has no locks. There a newer run takes over, and this stops the older."""
        if hosts.is_leader() and (self.path / ".owner").read_text() != self.owner:
            raise TrainingError(f"another run has taken over {self.path}")

    def _check_config(self) -> None:
        advice = "choose another --workdir"
        require(self.path.is_dir() or not self.path.exists(), f"{self.path} is a file: {advice}")
        if not (self.path / "config.json").exists():
            for name in OUTPUTS:
                found = self.path / name
                empty = not found.exists() or (found.is_dir() and not any(found.iterdir()))
                require(empty, f"{found} does not come from a run with a config.json: {advice}")
            return
        try:
            stored = json.loads((self.path / "config.json").read_text())
        except ValueError:
            stored = None
        ours = isinstance(stored, dict) and "data.source" in stored
        require(ours, f"{self.path / 'config.json'} is not the config of a run: {advice}")
        # A key that only one side has was added by a later version, or follows from `model`.
        changes = [
            f"{key} is {stored[key]!r} there and {value!r} here"
            for key, value in self.settings.items()
            if stored.get(key, value) != value and key not in ADJUSTABLE
        ]
        require(
            not changes,
            f"{self.path} belongs to another config ({'; '.join(changes[:4])}): {advice}",
        )
