import csv
import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import linalg
from skimage import data
from skimage.metrics import peak_signal_noise_ratio
from support import noisy, psnr

from denoise_core.evaluation import metrics
from denoise_core.evaluation.fid import Fid
from denoise_jax import denoise
from denoise_jax.cli import main

CLEAN = data.chelsea()[50:147, 100:230] / 255
NOISY = noisy(CLEAN, 0.08)


def test_psnr_matches_scikit_image_and_uqi_its_definition():
    x, y = (sliding_window_view(z, (8, 8), (0, 1)).reshape(-1, 64).T for z in (NOISY, CLEAN))
    mx, my, covariance = x.mean(0), y.mean(0), np.mean((x - x.mean(0)) * (y - y.mean(0)), 0)
    uqi = np.mean(4 * covariance * mx * my / (x.var(0) + y.var(0)) / (mx**2 + my**2))
    assert metrics.uqi(NOISY, CLEAN) == pytest.approx(uqi)
    assert metrics.psnr(NOISY, CLEAN) == pytest.approx(peak_signal_noise_ratio(CLEAN, NOISY))


def test_ssim_and_vif_match_torchmetrics():
    torch, theirs = (
        pytest.importorskip("torch"),
        pytest.importorskip("torchmetrics.functional.image"),
    )
    x, y = (torch.tensor(255 * z).permute(2, 0, 1)[None] for z in (NOISY, CLEAN))
    _, ssim = theirs.structural_similarity_index_measure(
        x, y, data_range=255, return_full_image=True
    )
    assert metrics.ssim(NOISY, CLEAN) == pytest.approx(ssim[..., 5:-5, 5:-5].mean().item(), 1e-5)
    assert metrics.vif(NOISY, CLEAN) == pytest.approx(
        theirs.visual_information_fidelity(x, y).item(), 1e-5
    )


@given(st.integers(17, 60), st.integers(17, 60), st.sampled_from([0, 1]))
def test_an_image_scores_perfectly_against_itself(height, width, contrast):
    image = contrast * NOISY[:height, :width]
    assert list(metrics.scores(image, image).values()) == pytest.approx([120, 1, 1, 1], 1e-6)


def test_the_frechet_distance_matches_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 50, 6))
    b = b @ a[:6] + 1
    p, q = np.cov(a.T), np.cov(b.T)
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(p + q - 2 * linalg.sqrtm(p @ q).real)
    assert Fid.distance(a, b) == pytest.approx(expected)
    assert Fid.distance(a[:3], a[:3]) == pytest.approx(0, abs=1e-9)


def evaluate(capsys, folder, *flags):
    status = main(["evaluate", "--data", str(folder), "--json", *map(str, flags)])
    printed = capsys.readouterr()
    return printed.err if status else json.loads(printed.out)


@pytest.mark.skipif("DOWNLOAD_INCEPTION" not in os.environ, reason="downloads 96 MB")
def test_inception_knows_photographs_and_fid_prefers_the_denoised(folder, capsys):
    fid = Fid()
    # ImageNet's cats, espresso and motor scooters.
    photographs = data.chelsea(), data.coffee(), data.stereo_motorcycle()[0]
    for image, classes in zip(photographs, [range(281, 286), [967], [665, 670]], strict=True):
        logits = fid.state["fc.weight"] @ fid.features(image / 255) + fid.state["fc.bias"]
        assert logits.argmax() in classes
    result = evaluate(capsys, folder, "--fid", "--sigma", 50)
    assert result["denoised"]["fid"] < result["noisy"]["fid"]
    assert result["protocol"]["fid_weights"].startswith("timm/inception_v3.tv_in1k")


def test_the_protocol_is_followed_and_recorded(folder, capsys):
    plain = evaluate(capsys, folder)
    assert plain["noisy"]["psnr"] == pytest.approx(20 * np.log10(255 / 25), abs=0.1)
    assert all(plain["denoised"][name] > plain["noisy"][name] for name in plain["noisy"])
    luma = evaluate(capsys, folder, "--luma", "--border", 2, "--seed", 1)
    gain = -10 * np.log10(0.299**2 + 0.587**2 + 0.114**2)
    assert luma["noisy"]["psnr"] == pytest.approx(plain["noisy"]["psnr"] + gain, abs=0.2)
    assert luma["protocol"] == plain["protocol"] | {"luma": True, "border": 2, "seed": 1}
    assert evaluate(capsys, folder, "--round")["noisy"]["psnr"] > plain["noisy"]["psnr"]
    (folder / "0.png").unlink()
    fewer = evaluate(capsys, folder)
    assert fewer["images"] == plain["images"][1:]
    assert fewer["protocol"]["fingerprint"] != plain["protocol"]["fingerprint"]


def test_pairs_and_their_faults(folder, tmp_path, capsys):
    pairs = tmp_path / "pairs"
    pairs.mkdir()
    assert "holds no images" in evaluate(capsys, pairs)
    shutil.copytree(folder, pairs / "clean")
    shutil.copytree(folder, pairs / "noisy")
    clean = np.array(Image.open(folder / "0.png"))
    Image.fromarray(noisy(clean, 15)).save(pairs / "noisy" / "0.png")
    score = evaluate(capsys, pairs, "--round")["images"][0]["denoised"]["psnr"]
    assert score == pytest.approx(psnr(denoise(noisy(clean, 15)), clean, 255), abs=0.01)
    assert "real pairs" in evaluate(capsys, pairs, "--sigma", 5)
    shutil.copy(folder / "2.png", pairs / "noisy" / "1.png")
    assert "1.png is 64x50 but" in evaluate(capsys, pairs)
    (pairs / "noisy" / "1.png").unlink()
    assert "1.png has no partner" in evaluate(capsys, pairs)


def test_file_names_stay_text(folder, tmp_path, capsys):
    name = '=1+1,"é"<img src=x>{{7}}.png'
    (folder / "0.png").rename(folder / name)
    result = evaluate(capsys, folder, "--csv", tmp_path / "r.csv", "--report", tmp_path / "r.html")
    *_, row = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert row["name"] == f"'{name}"
    assert float(row["denoised_psnr"]) == result["images"][-1]["denoised"]["psnr"]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;img src=x&gt;{{7}}.png" in page
    assert page.count("<img") == page.count('src="data:image/png') == 15
    assert "exists" in evaluate(capsys, folder, "--csv", tmp_path / "r.csv")
