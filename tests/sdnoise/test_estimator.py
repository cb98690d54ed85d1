import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, ndimage, optimize, stats
from skimage import data
from support import psnr

from denoise_jax import InputError, NoiseModel, estimate_noise
from sdnoise_jax import blocks, estimator, preliminary
from sdnoise_jax.baselines import level_penalty
from sdnoise_jax.config import LEVELS
from sdnoise_jax.measuring import measure_spectrum
from sdnoise_jax.spectrum import overall_std

CLEAN = data.camera() / 255
LAW = NoiseModel(0.004, 0.03)


def noisy(clean=CLEAN, law=LAW, seed=0):
    return np.random.default_rng(seed).normal(clean, law.std(clean))


def error(found, law=LAW, clean=CLEAN):
    return np.mean(abs(found.std(clean) / law.std(clean) - 1))


def band_powers(cuts):
    power, frequency = fft.dctn(cuts, axes=(1, 2), norm="ortho") ** 2, np.indices((8, 8)).sum(0)
    return [
        power[:, np.isin(frequency, range(*ends))].mean(1) for ends in ((2, 6), (6, 11), (11, 15))
    ]


def test_block_statistics_match_scipy():
    cuts = blocks.cut(noisy()[None, :64, :64, None])[:, 0]
    bands = band_powers(cuts)
    np.testing.assert_allclose(blocks.statistics(cuts), [cuts.mean((1, 2)), *bands], 1e-4)


@pytest.mark.parametrize("intercept", [0.01, -0.004])
def test_the_line_is_scipys_non_negative_least_squares(intercept):
    random = np.random.default_rng(0)
    x, weight = random.uniform(0.1, 1, 5000), random.uniform(1e3, 1e4, 5000)
    y = 0.05 * x + intercept + random.normal(0, 0.002, 5000)
    design = np.stack([x, np.ones_like(x)], 1) * np.sqrt(weight)[:, None]
    found = estimator.fit_line(x, y, jax.numpy.array(weight), 0.0)
    expected = optimize.nnls(design, y * np.sqrt(weight))[0]
    np.testing.assert_allclose([found.shot, found.read**2], expected, 2e-3)


def test_the_whole_fit_matches_a_float64_reference():
    """The same reweighting in plain NumPy and SciPy, for an image that is far from clipped."""
    image = noisy(0.3 + 0.4 * CLEAN)
    image[0, :2] = -1, 2
    cuts = blocks.cut(image[None, ..., None])[:, 0]
    bands = band_powers(cuts)
    design, expected = np.stack([cuts.mean((1, 2)), np.ones(len(cuts))], 1), np.median(bands[2])
    for _ in range(30):
        low, middle, high = np.divide(bands, expected)
        texture = (low - 1).clip(0) + (middle - 1).clip(0) / 0.3
        root = np.minimum(1, np.minimum(4 * high, 3 / high)) ** 2 / (1 + texture**2) / expected
        expected = design @ optimize.nnls(design * root[:, None], bands[2] * root)[0]
    np.testing.assert_allclose(estimate_noise(image).variance(design[:, 0]), expected, 0.01)


def test_clipping_is_undone_as_integration_says():
    values = (0.05 + 0.1 * stats.norm.ppf(np.linspace(0, 1, 100_001)[1:-1])).clip(0, 1)
    brightness, kept = estimator.unclip(values.mean(), 0.05, 0.1)
    assert (brightness, kept) == pytest.approx((0.05, values.var() / 0.01), 1e-3)


@pytest.mark.parametrize("level", [*LEVELS, (0.002, 0.01), (0, 0.1), (0, 0.02)])
def test_accuracy_on_a_photograph(level):
    law = NoiseModel(*level)
    assert error(estimate_noise(noisy(law=law)), law) < 0.04


@pytest.mark.parametrize("level", LEVELS[:2])
def test_clipping_does_not_mislead(level):
    law = NoiseModel(*level)
    image = (noisy(law=law).clip(0, 1) * 255).round().astype(np.uint8)
    assert error(estimate_noise(image).converted(1 / 255), law) < 0.05


def test_texture_and_a_constant_border_do_not_mislead():
    textured = np.where(np.arange(512) < 350, data.grass() / 255, np.linspace(0, 1, 512)[:, None])
    assert error(estimate_noise(noisy(textured)), clean=textured) < 0.04
    assert error(estimate_noise(np.pad(noisy(), 203, constant_values=0.5))) < 0.04


def test_a_drawing_with_a_speckled_patch_has_no_noise():
    drawing = np.ones((128, 128))
    drawing[8:72, 8:120] = np.round(np.add.outer(np.arange(64), np.arange(112)) * 1.3) / 255
    drawing[88:120, 8:120] = np.random.default_rng(0).random((32, 112))
    assert estimate_noise(drawing).std(0.5) < 1 / 255


def test_one_brightness_gives_its_level_and_no_slope():
    found = estimate_noise(noisy(np.full((256, 256), 0.4)))
    assert found.shot == 0
    assert found.read == pytest.approx(LAW.std(0.4), 0.02)


def test_sixteen_bits_with_a_large_dark_offset():
    photons = 20 + 400 * CLEAN
    counts = (60_000 + 2 * np.random.default_rng(0).poisson(photons)).astype(np.uint16)
    in_float32 = jax.jit(estimator.estimate)(counts[None, ..., None].astype("f"))
    for found in estimate_noise(counts), NoiseModel(*map(float, in_float32)):
        assert error(found, NoiseModel(2, 0, 60_000), 60_000 + 2 * photons) < 0.03


def test_colour_and_pooled_images():
    colour = data.astronaut() / 255
    assert error(estimate_noise(noisy(colour)), clean=colour) < 0.04
    flats = [noisy(np.full((100, 90 + i), y), seed=i) for i, y in enumerate([0.1, 0.5, 0.9])]
    assert estimate_noise(flats).shot == pytest.approx(LAW.shot, 0.1)


def test_channels_of_unequal_noise_give_their_mean_variance():
    image = np.random.default_rng(0).normal(data.astronaut(), (18, 10, 24))
    assert estimate_noise(image).variance(120) == pytest.approx((18**2 + 10**2 + 24**2) / 3, 0.05)


@pytest.mark.parametrize(("peak", "gain"), [(0.2, 1), (2, 1), (5, 16)])
def test_the_zeros_of_a_photon_count_are_not_taken_for_clipping(peak, gain):
    image = gain * np.random.default_rng(0).poisson(peak * CLEAN)
    assert estimate_noise(image) == pytest.approx((gain, 0, 0), abs=1e-3)


@pytest.mark.parametrize("std", [0.03 + 0.06 * np.linspace(-1, 1, 512) ** 2, 0.2 * CLEAN + 0.01])
def test_noise_that_follows_no_line_gives_its_mean_variance(std):
    image = np.random.default_rng(0).normal(CLEAN, std)
    assert estimate_noise(image).variance(CLEAN).mean() == pytest.approx(np.mean(std**2), 0.3)


def test_each_image_of_a_batch_under_jit():
    images = np.stack([noisy(law=NoiseModel(0, s))[:128, :128, None] for s in (0.02, 0.2)])
    found = jax.jit(estimator.estimate_each)(images)
    np.testing.assert_allclose(found.std(images.mean()).ravel(), [0.02, 0.2], 0.06)


@given(st.floats(-20, 20), st.floats(-1e3, 1e3), st.sampled_from([0, 1, (0, 1)]))
def test_scaling_shifting_and_flipping(exponent, shift, axis):
    image, scale = noisy()[:200, :233], 10**exponent
    moved = estimate_noise(np.flip(image + shift, axis) * scale).std((0.5 + shift) * scale)
    assert moved / scale == pytest.approx(estimate_noise(image).std(0.5), 1e-3)


@given(st.integers(0, 255), st.integers(16, 70), st.sampled_from(["uint8", "uint16", "f", "d"]))
def test_a_constant_image_has_no_noise(value, side, dtype):
    assert estimate_noise(np.full((side, 40), value, dtype))[:2] == (0, 0)


@pytest.mark.parametrize(
    ("image", "message"),
    [(np.full((32, 32), np.nan), "NaN"), (np.ones((5, 99)), "too small"), ([1, 2], "not an image")],
)
def test_what_cannot_be_measured(image, message):
    with pytest.raises(InputError, match=message):
        estimate_noise(image)


def test_the_spectrum_sees_correlated_noise_that_the_finest_scale_misses():
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(0, 0.06, (512, 512, 3)), (1, 1, 0)
    )
    image = (CLEAN[..., None] + noise).astype("f")
    assert estimate_noise(image).std(0.5) < noise.std() / 4
    assert overall_std(measure_spectrum(image[None]), 0.5) == pytest.approx(noise.std(), 0.35)


def test_the_preliminary_images():
    law = NoiseModel(*LEVELS[0])
    image = noisy(law=law)
    mean = ndimage.uniform_filter(image, 7, mode="mirror")
    variance = ndimage.uniform_filter(image**2, 7, mode="mirror") - mean**2
    lee = mean + (1 - law.variance(mean) / variance).clip(0) * (image - mean)
    eq14 = ((variance - law.read**2) / law.shot).clip(0, 1)
    for ours, expected in (preliminary.lee, lee), (preliminary.inverted_law, eq14):
        found = jax.jit(ours)(image[None, ..., None], law)[0, ..., 0]
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert psnr(lee, CLEAN) > psnr(image, CLEAN) + 7


def test_cbdnet_punishes_too_low_an_estimate_more():
    true = np.full((1, 4, 4, 1), 0.1)
    low, high = (level_penalty(true + error, true) for error in (-0.05, 0.05))
    assert low / high == pytest.approx(7 / 3, 1e-4)
