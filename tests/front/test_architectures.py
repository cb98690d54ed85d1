"""One suite for every architecture."""

import dataclasses
import json

import jax
import numpy as np
import pytest
from etils import epath
from PIL import Image
from support import TINY, assert_close, random_params, rows

from denoise_core.config import Config, Data, Optimizer
from denoise_core.inference import tiling
from denoise_core.inference.bundle import Bundle, save_bundle
from denoise_core.nn.network import Compute
from denoise_core.training.benchmark import random_batches
from denoise_core.training.program import Program
from denoise_core.training.sharding import Layout
from denoise_jax import InputError, NoiseModel, denoise
from denoise_jax.cli import main
from denoise_jax.models import ARCHITECTURES, load_model

SMALL = {"width": 6, "depth": 3, "blocks": 1, "phases": 1, "levels": 2}
IMAGE = np.random.default_rng(0).random((1, 37, 304, 3), "f")


@pytest.fixture(params=ARCHITECTURES)
def network(request):
    network = ARCHITECTURES[request.param](compute=Compute(tuned=False))
    if request.param == "CompactUNet":
        return network.clone(widths=(6, 6), blocks=(1, 2))
    return network.clone(**{k: v for k, v in SMALL.items() if k in network.arguments()})


def told(network):
    return network.measure(IMAGE, NoiseModel(0.01, 0.1))


def test_a_bundle_in_tiles_computes_what_its_network_does(network, tmp_path, monkeypatch):
    params = random_params(network, IMAGE, told(network), scale=0.7)
    save_bundle(epath.Path(tmp_path), Bundle(network, params, 3, {}))
    assert load_model(tmp_path).network.arguments() == network.arguments()
    monkeypatch.setattr(tiling, "SIDES", (48, 256))
    image = np.pad(IMAGE, ((0, 0), (0, 11), (0, 0), (0, 0)), "reflect")
    expected = jax.jit(network.apply)({"params": params}, image, told(network))
    expected = expected.clip(image.min(), image.max())
    assert np.mean((expected > image.min()) & (expected < image.max())) > 0.2
    assert_close(denoise(image, noise=NoiseModel(0.01, 0.1), model=tmp_path), expected, 1e-3)


@pytest.mark.parametrize("channels", [1, 3])
def test_any_size_and_precision_with_the_same_parameters(network, channels):
    if channels == 1 and hasattr(network, "widths"):
        pytest.skip("it takes grey as RGB")
    image, key = IMAGE[:, :9, :13, :channels], jax.random.key(0)
    other = network.clone(compute=Compute("bfloat16", tuned=True, remat=True))
    (y, a), (z, b) = (jax.eval_shape(n.init_with_output, key, image) for n in (network, other))
    assert a["params"] == b["params"]
    assert (y.shape, y.dtype) == (z.shape, z.dtype) == (image.shape, np.float32)


def test_it_learns(network):
    config = Config(model=network, data=Data(crop=32), optimizer=Optimizer(learning_rate=3e-3))
    config = dataclasses.replace(config, convolutions="stock", steps_per_dispatch=30, batch_size=2)
    layout = Layout(jax.devices()[:1])
    batches = jax.tree.map(lambda x: x[:1].repeat(30, 0), random_batches(config, layout))
    program = Program(config, layout)
    losses = program.run(program.init(), batches, 0, 30)[1]["loss"]
    assert losses[-1] < 0.99 * losses[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "os.system"}, "not one of"),
        ({"format_version": 2}, "upgrade"),
        ({"arguments": {"width": 7, "depth": 3}}, "do not fit"),
    ],
)
def test_a_bad_bundle(change, message, tmp_path):
    network = ARCHITECTURES["DnCNN"](6, 3)
    save_bundle(epath.Path(tmp_path), Bundle(network, random_params(network, IMAGE), 3, {}))
    about = tmp_path / "model.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | change))
    with pytest.raises(InputError, match=message):
        denoise(IMAGE, model=tmp_path)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_bundles_grey_part_takes_grey_images_and_no_others(channels, tmp_path):
    for width, depth, names in (6, 3, ["colour", "both"]), (4, channels, ["grey", "both/grey"]):
        network = ARCHITECTURES["DnCNN"](width, 3)
        bundle = Bundle(network, random_params(network, IMAGE[..., :depth]), depth, {})
        for name in names:
            save_bundle(epath.Path(tmp_path, name), bundle)
    colour, grey = IMAGE[0, :, :40], IMAGE[0, :, :40, :1]
    for image, part in (colour, "colour"), (grey, "grey"), (grey.repeat(3, -1), "grey"):
        paired, alone = (denoise(image, model=tmp_path / name) for name in ("both", part))
        assert_close(paired, alone, 1e-5)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_fine_tuning_changes_the_part_that_serves_its_images(mode, folder, tmp_path):
    (tmp_path / "data").mkdir()
    for path in folder.glob("*.png"):
        Image.open(path).convert(mode).save(tmp_path / "data" / path.name)
    command = ["finetune", "--data", str(tmp_path / "data"), "-o", str(tmp_path / "run")]
    command += "--config.num_steps=2", "--config.data.crop=32", "--config.batch_size=4"
    assert main(command) == main(command) == 0  # The second time, it finds the run finished.
    before, after = (
        (bundle, bundle.grey)[:: 1 if mode == "RGB" else -1]
        for bundle in map(load_model, ("compact", tmp_path / "run" / "model"))
    )
    (shipped, other), (tuned, kept) = before, after
    assert_close(kept.params, other.params, 0)
    assert_close(tuned.params["first"], shipped.params["first"], 1e-3)
    assert not np.array_equal(tuned.params["first"]["kernel"], shipped.params["first"]["kernel"])
    assert tuned.about["noise"] == shipped.about["noise"]
    assert rows(tmp_path / "run", "eval/psnr") > rows(tmp_path / "run", "eval/noisy_psnr")


def test_the_benchmark_prints_one_object(capsys):
    flags = "--repeats=1", "--devices=1,2", "--convolutions=stock", "--json"
    assert main(["benchmark", f"--config={TINY}", *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [point["devices"] for point in result["sweep"]] == [1, 2]
    assert result["images_per_second"] * result["step_seconds"] == pytest.approx(4)
    assert result["versions"]["jax"] == jax.__version__
    assert {"compile_seconds", "peak_megabytes", "model_gflops_per_second"} < set(result)
