"""Real processes, on loopback."""

import contextlib
import resource
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from support import ROOT, contents, rows, tiny, trainer

from denoise_core.training.loop import train

ENDLESS = "--config.num_steps=100000", "--config.checkpoint_every=20"


@contextlib.contextmanager
def two_hosts(workdir, *flags):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = *flags, f"--coordinator={address}", "--num-processes=2", "--heartbeat=15"
    hosts = [trainer(workdir, *flags, f"--process-id={i}", devices=2) for i in range(2)]
    try:
        yield hosts
    finally:
        for host in hosts:
            host.kill()
            host.communicate()


def ending(process):
    output = process.communicate(timeout=240)[0]
    return process.returncode, output


def newest(workdir):
    return max((int(p.name) for p in workdir.glob("checkpoints/*") if p.name.isdigit()), default=0)


def await_checkpoint(workdir, hosts):
    start = newest(workdir)
    while newest(workdir) == start:
        for host in hosts:
            assert host.poll() is None, host.stdout.read()
        time.sleep(0.05)


@pytest.mark.parametrize("pipeline", ["resident", "tf.data"])
def test_two_hosts_train_as_one_does(pipeline, tmp_path):
    with two_hosts(tmp_path / "two", f"--config.data.pipeline={pipeline}") as hosts:
        train(tiny(data__pipeline=pipeline), tmp_path / "one")
        for status, output in map(ending, hosts):
            assert status == 0, output
    for key in ("train/loss", "train/discriminator_loss", "eval/psnr", "eval/noisy_psnr"):
        np.testing.assert_allclose(rows(tmp_path / "two", key), rows(tmp_path / "one", key), 1e-4)


def test_a_dead_host_ends_the_other_and_a_signal_to_one_stops_both(tmp_path):
    with two_hosts(tmp_path, *ENDLESS) as hosts:
        await_checkpoint(tmp_path, hosts)
        hosts[1].kill()
        assert ending(hosts[0])[0] != 0
    with two_hosts(tmp_path, *ENDLESS) as hosts:
        await_checkpoint(tmp_path, hosts)
        hosts[1].send_signal(signal.SIGINT)
        assert [ending(host)[0] for host in hosts] == [143, 130]
    last = newest(tmp_path) + 4
    train(tiny(num_steps=last), tmp_path)  # On one host.
    assert [step for step, _ in rows(tmp_path)] == [*range(2, last, 2), last]


@pytest.mark.parametrize(("pipeline", "kills"), [("resident", 2), ("tf.data", 0)])
def test_a_stopped_run_ends_bit_for_bit(pipeline, kills):
    """Each run gets a SIGTERM, then `kills` SIGKILLs: on one pipeline, since neither has state."""
    command = [sys.executable, ROOT / "scripts/kill_and_resume.py", f"--kills={kills}"]
    result = subprocess.run([*command, f"--pipeline={pipeline}"], capture_output=True, text=True)
    assert f"bit for bit after {kills} kills" in result.stdout, result.stdout + result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit")
def test_a_save_that_finds_no_room_ends_the_run_and_loses_nothing(tmp_path):
    flags = "--config.log_every=100000", "--config.eval_every=100000", "--config.keep_checkpoints=1"
    with trainer(tmp_path, *ENDLESS, *flags) as run:
        await_checkpoint(tmp_path, [run])
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (2000, 2000))
        status, output = ending(run)
    assert status == 1
    assert "error: cannot save a checkpoint" in output
    assert "Traceback" not in output
    step = newest(tmp_path)
    kept = contents(tmp_path / "checkpoints" / str(step))
    train(tiny(num_steps=step + 2), tmp_path)
    assert [step for step, _ in rows(tmp_path)] == [step + 2]
    assert contents(tmp_path / "checkpoints" / str(step)) == kept
