import hashlib
import inspect
import io
import shutil
import zipfile

import jax
import libraw_peer
import numpy as np
import pytest
import pyvips
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from support import rows, tiny

from denoise_core.colour import OPPONENT
from denoise_core.config import Noise, Variety
from denoise_core.data import camera, pipelines, raw
from denoise_core.data.dataset import Dataset, open_datasets
from denoise_core.training.loop import train
from denoise_core.training.sharding import Layout
from sdnoise_jax.blocks import cut
from sdnoise_jax.spectrum import octaves

both = pytest.mark.parametrize("pipeline", ["resident", "tf.data"])


def batches(config, first=0, devices=1):
    spans = [range(first, first + config.steps_per_dispatch)]
    layout = Layout(jax.devices()[:devices])
    return jax.device_get(
        next(pipelines.batches(open_datasets(config.data)[0], config, layout, spans))
    )


def test_a_folder_as_people_have_it(folder):
    grey = np.arange(40 * 50).reshape(40, 50).astype(np.uint8)
    (folder / "Thumbs.db").write_bytes(b"junk")
    (folder / "._0.png").write_bytes(b"junk")
    Image.fromarray(grey).save(folder / "-grey.PNG")
    Image.fromarray(grey).convert("RGBA").save(folder / "-rgba.png")
    deep = pyvips.Image.new_from_array(np.dstack([grey] * 3).astype(np.uint16) * 257)
    deep.copy(interpretation="rgb16").pngsave(folder / "-wide.png")
    dataset, held_out = open_datasets(tiny(data__source=str(folder), data__train_images=0).data)
    assert (len(dataset.examples), len(held_out.examples)) == (7, 1)
    assert held_out.examples[0] not in dataset.examples
    for index in range(3):
        np.testing.assert_allclose(dataset.read(index), np.dstack([grey] * 3) / 255, atol=1e-6)


@both
def test_a_batch_depends_on_seed_and_step_alone(pipeline):
    config = tiny(data__pipeline=pipeline, steps_per_dispatch=8)
    early, late = batches(config), batches(config, first=6, devices=4)
    np.testing.assert_allclose(early.noisy[6:], late.noisy[:2], atol=1e-6)
    assert len({crop.tobytes() for step in early.noisy for crop in step}) == 32
    other = batches(tiny(data__pipeline=pipeline, steps_per_dispatch=8, seed=1))
    assert not np.allclose(other.clean, early.clean)


@both
@pytest.mark.parametrize("clip", [False, True])
def test_the_noise_follows_the_law(pipeline, clip):
    config = tiny(data__pipeline=pipeline, noise__sigma=10.0, noise__shot=0.02, noise__clip=clip)
    noisy, clean, _ = batches(config)
    assert (noisy.min() >= 0 and noisy.max() <= 1) == clip
    if not clip:
        unit = (noisy - clean) / np.sqrt(0.02 * clean + (10 / 255) ** 2)
        assert (unit.mean(), unit.std()) == pytest.approx((0, 1), abs=0.02)


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:0"])
@pytest.mark.parametrize("side", [256, 250])
def test_simulated_compression_loses_what_libjpeg_does(subsampling, side):
    pixels, file = data.coffee()[:side, :side], io.BytesIO()
    Image.fromarray(pixels).save(file, "jpeg", quality=75, subsampling=subsampling)
    halved = np.array([0, 1, 1]) * (subsampling == "4:2:0")
    simulated = camera.compress(pixels / 255, np.array([0.04, 0.055, 0.055]), halved, np)
    ours, real = (
        ((image - pixels) @ OPPONENT.T).std((0, 1))
        for image in (255 * simulated, np.asarray(Image.open(file), float))
    )
    np.testing.assert_allclose(ours, real, rtol=0.15)


@both
@pytest.mark.parametrize("kind", ["camera", "raw"])
def test_camera_noise_is_quantized_and_correlated(pipeline, kind):
    config = tiny(data__pipeline=pipeline, **{f"noise__variety__{kind}": 1.0})
    assert config.noise == Noise(sigma=(5.0, 50.0), variety=Variety(**{kind: 1.0}))
    noisy, clean, law = batches(config)
    assert not np.any(law)
    np.testing.assert_allclose(noisy * 255, np.rint(noisy * 255), atol=1e-4)
    noise = noisy - clean
    assert np.corrcoef(noise[:, :, 1:].ravel(), noise[:, :, :-1].ravel())[0, 1] > 0.3


@both
def test_smeared_noise_has_no_law_and_often_a_direction(pipeline):
    changes = {"noise__variety__smeared": 1.0, "noise__clip": False}
    noisy, clean, law = batches(tiny(data__pipeline=pipeline, **changes))
    noise = noisy - clean
    down, across = (np.diff(noise, axis=axis).std((2, 3, 4)) for axis in (2, 3))
    assert not np.any(law)
    assert np.median(down / noise.std((2, 3, 4))) < 1  # White noise has 1.41.
    assert abs(np.log(down / across)).min() < 0.1 < 0.4 < abs(np.log(down / across)).max()


@both
def test_a_grey_crop_is_developed_in_black_and_white(pipeline):
    config = tiny(data__pipeline=pipeline, noise__variety__raw=1.0, noise__variety__grey=1.0)
    noisy, clean, _ = batches(config)
    assert np.ptp(noisy, -1).max() < 1.5 / 255 < abs(noisy - clean).max()


@given(st.booleans(), st.floats(0, 1), st.integers(8, 21))
def test_demosaicing_keeps_what_was_sensed_and_restores_a_slope(directed, detail, side):
    random, place = np.random.default_rng(side), np.indices((side, side))
    image, sensed = random.random((side, side, 3)), (*place, (place % 2).sum(0))
    result = raw.demosaiced(image, directed, detail, np)
    np.testing.assert_allclose(result[sensed], image[sensed], atol=1e-6)
    slope, inner = place.T @ random.random((2, 3)), np.s_[3:-3, 3:-3]
    result = raw.demosaiced(slope, directed, detail, np)
    np.testing.assert_allclose(result[inner], slope[inner], atol=1e-6)


def test_simulated_raw_noise_has_the_spectrum_of_libraws():
    def shape(noisy, clean):
        power = octaves(cut(np.float32(noisy)[None] - clean, 32)).mean(0)[:6]
        return np.sqrt(power / power.sum())

    random, grey = np.random.default_rng(0), np.full((64, 64, 3), 0.5)
    ours = [
        shape(*raw.developed(grey, random.normal(size=(64, 64, 1)), np, random.random))
        for _ in range(20)
    ]
    real = shape(*libraw_peer.pair(255 * grey, 1000))
    assert np.all((np.min(ours, 0) < real) & (real < np.max(ours, 0)))
    np.testing.assert_allclose(np.median(ours, 0), real, rtol=0.3)


@both
def test_recolouring_moves_the_hues_and_stays_in_range(pipeline):
    plain, changed = (
        batches(tiny(data__pipeline=pipeline, noise__variety__recoloured=share)).clean
        for share in (1e-9, 1.0)
    )
    assert changed.min() >= 0 and changed.max() <= 1
    assert abs((changed - plain)[..., 0] - (changed - plain)[..., 2]).mean() > 0.03
    assert np.corrcoef(plain.mean(-1).ravel(), changed.mean(-1).ravel())[0, 1] > 0.6


@both
def test_overstated_noise_is_weaker_than_its_law(pipeline):
    changes = {"noise__variety__overstated": 1.0, "noise__clip": False}
    noisy, clean, law = batches(tiny(data__pipeline=pipeline, **changes))
    ratios = ((noisy - clean) / law.read).std((2, 3, 4))
    assert ratios.min() < 0.3 < ratios.max() < 1.05


@both
def test_pairs_are_cut_and_turned_alike(pipeline, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "pairs" / "clean")
    (tmp_path / "pairs" / "noisy").mkdir()
    for path in folder.iterdir():
        Image.fromarray(255 - np.array(Image.open(path))).save(tmp_path / "pairs/noisy" / path.name)
    noisy, clean, law = batches(tiny(data__pipeline=pipeline, data__source=str(tmp_path / "pairs")))
    np.testing.assert_allclose(noisy, 1 - clean, atol=1e-6)
    assert law is None


def test_streaming_decodes_once_for_many_crops_even_when_it_starts_late(monkeypatch):
    reads, read = [], Dataset.read
    monkeypatch.setattr(Dataset, "read", lambda self, i: reads.append(i) or read(self, i))
    config = tiny(data__pipeline="tf.data", data__crops_per_decode=64, steps_per_dispatch=64)
    assert batches(config, first=10**7).clean.shape[:2] == (64, 4)
    assert len(reads) < 64


def test_a_run_leaves_no_stream_open_to_hang_the_exit(monkeypatch, tmp_path):
    streams, start = [], pipelines.batches
    monkeypatch.setattr(pipelines, "batches", lambda *a: streams.append(start(*a)) or streams[-1])
    train(tiny(data__pipeline="tf.data"), tmp_path)
    assert inspect.getgeneratorstate(*streams) == inspect.GEN_CLOSED


def test_the_real_div2k_builder_feeds_the_trainer(folder, tmp_path, monkeypatch):
    import tensorflow_datasets as tfds
    from tensorflow_datasets.datasets.div2k.div2k_dataset_builder import Builder

    manual, infos = tmp_path / "tfds" / "downloads" / "manual", {}
    manual.mkdir(parents=True)
    for split, numbers in ("train", (0, 1, 2)), ("valid", (3, 4)):
        for kind, tag in ("HR", ""), ("LR_x8", "x8"):
            path = manual / f"DIV2K_{split}_{kind}.zip"
            with zipfile.ZipFile(path, "w") as archive:
                for i in numbers:
                    archive.write(folder / f"{i}.png", f"{path.stem}/{i:04}{tag}.png")
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            info = tfds.download.checksums.UrlInfo(path.stat().st_size, digest, path.name)
            infos[f"https://data.vision.ee.ethz.ch/cvl/DIV2K/{path.name}"] = info
    monkeypatch.setattr(Builder, "url_infos", infos)
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr("requests.Session.send", lambda *_, **__: pytest.fail("it went online"))

    config = tiny(data__source="tfds:div2k/bicubic_x8", data__pipeline="tf.data")
    train(config, tmp_path / "run")
    assert [step for step, _ in rows(tmp_path / "run")] == [2, 4, 6]
    heights = [sorted(dataset.sizes[:, 0]) for dataset in open_datasets(config.data)]
    assert heights == [[48, 49, 50], [51, 52]]
