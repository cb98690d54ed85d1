"""What a run shows as it goes: a progress bar, metrics.jsonl and TensorBoard events."""

import importlib.util
import json
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from etils import epath
from tqdm import tqdm

from denoise_core.data.images import encode_png
from denoise_core.storage import is_local, write_atomically


class Reporter:
    """Continues the record from step `start`, forgetting what a stopped run wrote after it."""

    def __init__(self, folder: epath.Path, start: int, num_steps: int) -> None:
        self.folder, self.file = folder, folder / "metrics.jsonl"
        # What follows the last newline was cut off in the middle.
        lines = self.file.read_text().split("\n")[:-1] if self.file.exists() else []
        self.rows = [row for row in map(json.loads, lines) if row["step"] <= start]
        self._rewrite()
        self.board = _tensorboard(folder)
        self.shown: dict[str, str] = {}
        pause = 0.1 if sys.stderr.isatty() else 30
        self.bar = tqdm(total=num_steps, initial=start, unit="step", mininterval=pause)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        """Adds one row."""
        self.rows.append({"step": step, **values})
        if is_local(self.file):
            with self.file.open("a") as file:
                file.write(json.dumps(self.rows[-1]) + "\n")
        else:
            self._rewrite()  # An object in a bucket cannot be appended to.
        if self.board:
            self.board.write_scalars(step, values)
        self.shown |= {k: f"{values[k]:.4g}" for k in ("train/loss", "eval/psnr") if k in values}
        self.bar.set_postfix(self.shown, refresh=False)

    def picture(self, step: int, picture: np.ndarray) -> None:
        """Shows noisy, denoised and clean images side by side."""
        write_atomically(self.folder / "comparison.png", encode_png(picture))
        if self.board:
            self.board.write_images(step, {"noisy_denoised_clean": picture.clip(0, 1)[None]})
            self.board.flush()

    def evaluations(self) -> list[dict[str, float]]:
        """The rows of every evaluation so far."""
        return [row for row in self.rows if "eval/psnr" in row]

    def close(self) -> None:
        """Flushes everything."""
        self.bar.close()
        if self.board:
            self.board.close()

    def _rewrite(self) -> None:
        write_atomically(self.file, "".join(json.dumps(row) + "\n" for row in self.rows).encode())


def _tensorboard(folder: epath.Path) -> Any:
    """CLU's writer, where it is installed."""
    if not all(map(importlib.util.find_spec, ("tensorflow", "clu"))):
        return None
    importlib.import_module("denoise_core.data.tensorflow")
    from clu import metric_writers

    return metric_writers.SummaryWriter(str(folder))
