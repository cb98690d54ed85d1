import json
import re
import shutil

import jax
import numpy as np
import optax
import pytest
from etils import epath
from PIL import Image
from support import ROOT, TINY, assert_close, contents, rows, tiny

from agdn_jax.config import QUICK
from denoise_core.config_files import read_config, replace
from denoise_core.errors import InputError, TrainingError
from denoise_core.training import launch, loop
from denoise_core.training.benchmark import random_batches
from denoise_core.training.checkpoints import Checkpoints
from denoise_core.training.loop import train
from denoise_core.training.optimizers import optimizer, schedule
from denoise_core.training.program import Program
from denoise_core.training.sharding import Layout
from denoise_core.training.workdir import Workdir
from denoise_jax import denoise


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("original")
    train(tiny(), workdir)
    return workdir


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def test_a_run_leaves_everything_it_promises(finished):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert [step for step, _ in rows(finished)] == [2, 4, 6]
    assert rows(finished, "eval/psnr")[0][0] == rows(finished, "eval/noisy_psnr")[0][0] == 6
    assert json.loads((finished / "config.json").read_text())["model.width"] == 2
    assert Image.open(finished / "comparison.png").size == (3 * 32, 2 * 32)
    tags = EventAccumulator(str(finished)).Reload().Tags()["tensors"]
    assert {"train/loss", "eval/psnr", "noisy_denoised_clean"} <= set(tags)
    for name in ("model", "best"):
        assert denoise(np.zeros((9, 11, 3)), model=finished / name).shape == (9, 11, 3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--config.bach_size=4", "did you mean batch_size"),
        ("--config.data.source={tmp}/nowhere", "there is no folder"),
        ("--config.data.source={tmp}/empty", "holds no images"),
        ("--config.data.source={tmp}/broken", "cannot read .*1.png"),
        ("--config.data.source={tmp}/images --config.data.crop=49", "0.png is 64x48, smaller"),
        ("--config.batch_size=6", "does not divide over 4 devices"),
        ("--config.seed=5 --workdir={tmp}/run", r"another config \(seed is 0 there and 5 here"),
        ("--config.num_steps=2 --workdir={tmp}/images/0.png", "is a file"),
    ],
)
def test_bad_input_ends_in_one_message(
    flags, message, finished, folder, tmp_path, capsys, monkeypatch
):
    (tmp_path / "empty").mkdir()
    shutil.copytree(folder, tmp_path / "broken")
    (tmp_path / "broken" / "1.png").write_bytes((folder / "1.png").read_bytes()[:900])
    before = contents(tmp_path)
    monkeypatch.setattr(Program, "_run", lambda *_: pytest.fail("the step was compiled"))
    words = [f"--config={TINY}", f"--workdir={tmp_path}/new", *flags.format(tmp=tmp_path).split()]
    with pytest.raises(SystemExit, match="1"):
        launch.main(QUICK, "quick", words)
    assert re.fullmatch(f"error: .*{message}.*\n", capsys.readouterr().err)
    assert contents(tmp_path) == before


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(tmp_path, monkeypatch):
    plain = loop.pipelines.batches

    def poisoned(*args):
        for i, batch in enumerate(plain(*args)):
            yield batch._replace(noisy=batch.noisy * np.nan) if i > 3 else batch

    monkeypatch.setattr(loop.pipelines, "batches", poisoned)
    with pytest.raises(TrainingError, match=r"nan at step \d; checkpoint 3 is kept"):
        train(tiny(), tmp_path)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["3"]
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("damage", ["truncated", "flipped", "missing"])
def test_a_damaged_checkpoint_is_set_aside(damage, finished, original, capsys):
    files = contents(finished / "checkpoints" / "6" / "state")
    for path in (path for path in files if path.parent.name == "d"):
        old = files[path]
        path.write_bytes(old[:9] if damage == "truncated" else bytes(byte ^ 1 for byte in old))
        if damage == "missing":
            path.unlink()
    train(tiny(), finished)
    assert "checkpoint 6 is damaged" in capsys.readouterr().err
    assert len(list(finished.glob("damaged-checkpoint-6-*"))) == 1
    assert rows(finished) == rows(original)
    weights = [(run / "model/weights.safetensors").read_bytes() for run in (finished, original)]
    assert weights[0] == weights[1]


def test_a_checkpoint_holds_its_own_step_while_the_run_goes_on(tmp_path):
    checkpoints = Checkpoints(epath.Path(tmp_path), keep=1)
    advance = jax.jit(lambda state: {"weights": state["weights"] + 1}, donate_argnums=0)
    state = advance(Layout().replicate({"weights": np.zeros(1 << 20, np.float32)}))
    for step in range(1, 6):
        notes = {"loss": [0.5]}
        checkpoints.save(step, state, notes)
        notes["loss"].append(0.25)
        state = advance(state)
        checkpoints.wait()
        _, saved, saved_notes = checkpoints.restore(state)
        assert saved_notes == {"loss": [0.5]}
        np.testing.assert_array_equal(saved["weights"], step)


def test_a_checkpoint_from_a_later_format_is_left_alone(finished):
    about = finished / "checkpoints" / "6" / "about" / "metadata"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99: upgrade"):
        train(tiny(), finished)
    assert about.exists()


def test_one_device_resumes_what_four_began(finished, original):
    shutil.rmtree(finished / "checkpoints" / "6")
    train(tiny(), finished, Layout(jax.devices()[:1]))
    for key in ("train/loss", "train/discriminator_loss", "eval/psnr", "eval/noisy_psnr"):
        np.testing.assert_allclose(rows(finished, key), rows(original, key), 1e-4)


def test_two_runs_cannot_share_a_workdir(finished):
    with Workdir(finished, tiny()).held(), pytest.raises(InputError, match="another run is using"):
        train(tiny(), finished)


def test_a_bucket_holds_the_data_and_the_workdir(folder, tmp_path, monkeypatch):
    """Orbax and TensorBoard have their own clients, so they get a local folder or nothing."""
    from fsspec.implementations.memory import MemoryFileSystem

    class Bucket(MemoryFileSystem):
        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("gs://"))

        def _open(self, path, mode="rb", **options):
            assert "a" not in mode
            return super()._open(path, mode, **options)

    backend = type(epath.backend.fsspec_backend)()
    backend.fs = lambda path: Bucket()
    local = type(epath.Path())._backend.fget
    chosen = property(lambda path: backend if "://" in str(path) else local(path))
    monkeypatch.setattr(type(epath.Path()), "_backend", chosen)
    monkeypatch.setattr("denoise_core.training.reporting._tensorboard", lambda folder: None)
    monkeypatch.setattr(
        loop, "Checkpoints", lambda _, n: Checkpoints(epath.Path(tmp_path / "c"), n)
    )
    for path in folder.iterdir():
        Bucket().pipe(f"gs://bucket/images/{path.name}", path.read_bytes())

    config, workdir = tiny(data__source="gs://bucket/images"), epath.Path("gs://bucket/run")
    older = Workdir(workdir, config)
    with older.held():
        train(config, workdir)
        with pytest.raises(TrainingError, match="taken over"):
            older.check_owner()
    assert [step for step, _ in rows(workdir)] == [2, 4, 6]
    assert denoise(np.zeros((9, 9, 3)), model="gs://bucket/run/model").shape == (9, 9, 3)


def one_step(config):
    layout = Layout(jax.devices()[:2])
    program = Program(config, layout)
    state = program.init()
    start = jax.device_get(state)
    return start, *jax.device_get(program.run(state, random_batches(config, layout), 0, 1))


def test_accumulation_and_rematerialization_keep_the_gradient():
    plain = {"model__dropout": False, "convolutions": "stock", "steps_per_dispatch": 1}
    (start, whole, loss), (_, parts, same) = (
        one_step(tiny(**plain, **extra)) for extra in ({}, {"microbatches": 2, "remat": True})
    )
    assert_close(same, loss, 1e-5)
    assert_close(*(state["task"]["optimizer"][0].mu for state in (parts, whole)), 1e-3)
    old, new = start["average"], whole["task"]["params"]["denoiser"]
    assert_close(whole["average"], jax.tree.map(lambda a, b: 0.1 * a + 0.9 * b, old, new), 1e-6)


def test_the_schedules_are_the_papers():
    linear, steps = (schedule(read_config(ROOT / "configs" / n)) for n in ("div2k.py", "bsd500.py"))
    assert [linear(n) for n in (0, 80_000, 120_000, 160_000)] == pytest.approx(
        [2e-4, 2e-4, 1e-4, 0]
    )
    rates = [steps(n) for n in (269_999, 270_000, 449_999, 450_000)]
    assert rates == pytest.approx([1e-3, 1e-4, 1e-4, 1e-5])


def traced(name, **changes):
    changes |= {"model.width": 8, "model.blocks": 1, "data.crop": 32, "batch_size": 8}
    config = replace(read_config(ROOT / "configs" / f"{name}.py"), changes)
    program = Program(config, Layout())
    batches = random_batches(program.config, Layout())
    return program.run.trace(program.abstract_state(), batches, 0, 1)


@pytest.mark.parametrize("name", ["div2k", "bsd500"])
def test_the_step_lowers_for_accelerators_to_their_own_convolutions(name):
    step = traced(name, dtype="bfloat16")
    for platform in ("tpu", "cuda"):
        text = step.lower(lowering_platforms=(platform,)).as_text()
        assert re.search("stablehlo.convolution.*bf16", text)
        assert not re.search("dot_general.*tensor<36x36xf32>", text)  # Winograd's transform.


@pytest.mark.parametrize("convolutions", ["tuned", "stock"])
@pytest.mark.parametrize("name", ["div2k", "bsd500"])
def test_devices_exchange_gradients_and_never_the_batch(name, convolutions):
    text = traced(name, convolutions=convolutions).lower().compile().as_text()
    assert not re.findall("all-gather|all-to-all|collective-permute", text)
    summing = [body.split()[0] for body in text.split("\n\n") if " all-reduce(" in body]
    branches = re.findall(r"%[\w.]+", " ".join(re.findall("branch_computations={.*?}", text)))
    assert summing
    assert not set(summing) & set(branches)
    assert not re.findall(r" convolution\(.*/while/", text)  # There it is twenty times slower.


def test_muon_in_stacks_takes_the_steps_of_muon_on_each_kernel():
    random, shapes = np.random.default_rng(0), {"a": 4, "b": 6, "c": 4, "first": 4, "last": 6}
    params, grads = (
        {
            name: {"kernel": random.standard_normal((3, 3, 2, n), "f"), "bias": np.ones(n, "f")}
            for name, n in shapes.items()
        }
        for _ in range(2)
    )
    config = tiny(optimizer__name="muon", optimizer__weight_decay=0.1)
    hidden = optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)
    plain = optax.contrib.muon(
        schedule(config),
        weight_decay=0.1,
        adam_b1=config.optimizer.beta1,
        consistent_rms=0.2,
        muon_weight_dimension_numbers={
            name: {"kernel": hidden if len(name) == 1 else None, "bias": None} for name in shapes
        },
    )
    ours, theirs = (
        jax.jit(rule.update)(grads, rule.init(params), params)[0]
        for rule in (optimizer(config), plain)
    )
    assert_close(ours, theirs, 1e-4)
