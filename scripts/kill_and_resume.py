"""Kills a small adversarial run again and again, and checks that it ends as one never stopped.

    python scripts/kill_and_resume.py [--kills 20] [--pipeline tf.data]

The first stop is a SIGTERM. The SIGKILLs come in turn at a random moment and during a save.
"""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CONFIG = Path(__file__).parent.parent / "tests" / "tiny.py"
STEPS_PER_KILL = 40


def saved(workdir: Path) -> int:
    """The newest complete checkpoint."""
    names = (path.name for path in workdir.glob("checkpoints/*"))
    return max((int(name) for name in names if name.isdigit()), default=0)


def saving(workdir: Path) -> bool:
    """Whether a checkpoint is half written."""
    return any(workdir.glob("checkpoints/*tmp*"))


def outcome(workdir: Path) -> dict[str, Any]:
    """The metrics but for timings, the bundles, and the checksum of the whole last state."""
    rows = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    metrics = [{k: v for k, v in row.items() if not k.startswith("time/")} for row in rows]
    files = ["model/weights.safetensors", "best/weights.safetensors"]
    files.append(f"checkpoints/{saved(workdir)}/about/metadata")
    return {"metrics.jsonl": metrics} | {name: (workdir / name).read_bytes() for name in files}


def interrupt(command: list[str], workdir: Path, number: int, moment: Callable[[], Any]) -> None:
    """Starts a run, and signals it once it has saved again and `moment` is true."""
    start = saved(workdir)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        for ready in (lambda: saved(workdir) > start), moment:
            while run.poll() is None and not ready():
                time.sleep(0.002)
        run.send_signal(number)
    if run.returncode != (-number if number == signal.SIGKILL else 128 + number):
        sys.exit(f"the run ended with {run.returncode} before it could be stopped")
    during = " during a save" * saving(workdir)
    print(f"{signal.Signals(number).name}{during}: checkpoint {saved(workdir)}", flush=True)


def main(kills: int, pipeline: str, folder: Path) -> None:
    """Exits with an error if the two runs differ."""
    steady, stopped = folder / "steady", folder / "stopped"
    command = [sys.executable, "-m", "agdn_jax.train", f"--config={CONFIG}"]
    command += [f"--config.data.pipeline={pipeline}", "--config.checkpoint_every=7"]
    command += [f"--config.num_steps={STEPS_PER_KILL * (kills + 2)}", "--workdir"]
    subprocess.run([*command, str(steady)], check=True, capture_output=True)

    def soon() -> bool:
        return random.random() < 0.02

    command.append(str(stopped))
    interrupt(command, stopped, signal.SIGTERM, soon)
    for kill in range(kills):
        interrupt(command, stopped, signal.SIGKILL, soon if kill % 2 else lambda: saving(stopped))
    subprocess.run(command, check=True, capture_output=True)
    expected, found = outcome(steady), outcome(stopped)
    if different := [name for name in expected if found.get(name) != expected[name]]:
        sys.exit(f"the runs differ in {', '.join(different)}")
    print(f"bit for bit after {kills} kills")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--pipeline", default="resident", choices=["resident", "tf.data"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(args.kills, args.pipeline, Path(scratch))
