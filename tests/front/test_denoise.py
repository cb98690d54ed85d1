"""The shipped model, through Python. Most of these are faults that users report elsewhere."""

import io
import shutil
import subprocess
import sys

import jax
import libraw_peer
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data
from support import correlated, noisy, psnr

from denoise_core.inference import tiling
from denoise_core.inference.arrays import split_mosaic
from denoise_jax import InputError, NoiseModel, denoise, estimate_noise
from denoise_jax.models import SHIPPED

COLOUR, GREY = data.astronaut()[20:276, 120:376], data.camera()[60:316, 130:386]
SENSOR = NoiseModel(8, 10, 500)


@pytest.mark.parametrize(("clean", "gain"), [(COLOUR, 10), (GREY, 8)])
def test_gaussian_noise_goes_blind_as_well_as_told(clean, gain):
    image = noisy(clean / 255, 25 / 255)
    blind, told = (psnr(denoise(image, noise=noise), clean / 255) for noise in (None, 25 / 255))
    assert blind > psnr(image, clean / 255) + gain
    assert blind == pytest.approx(told, abs=0.15)


def test_grey_images_get_weights_that_suit_them_better(tmp_path):
    shutil.copytree(SHIPPED["compact"], tmp_path / "colour", ignore=lambda *_: ["grey"])
    clean = GREY / 255
    image = noisy(clean, 50 / 255)
    assert psnr(denoise(image), clean) > psnr(denoise(image, model=tmp_path / "colour"), clean)


@pytest.mark.parametrize(
    ("clean", "sigma", "radii", "gain"),
    [
        (COLOUR, 6, (1, 1), 3),
        (GREY, 15, (0.5, 0.5), 4),
        (GREY, 20, (0.8, 0.8), 4),
        (GREY, 20, (0, 1), 5),
    ],
    ids=["colour", "scintillator", "grain", "scan"],
)
def test_correlated_noise_goes_too(clean, sigma, radii, gain):
    image = correlated(clean, sigma, radii)
    assert psnr(denoise(image), clean) > psnr(image, clean) + gain


def mosaic(scene, filters="RGGB"):
    """A sensor's noisy and clean counts."""
    scene = ndimage.gaussian_filter(scene * [4.0, 8, 5], (0.7, 0.7, 0))
    rows, columns = np.indices(scene.shape[:2])
    channel = np.reshape(["RGB".index(name) for name in filters], (2, 2))[rows % 2, columns % 2]
    clean = SENSOR.offset + scene[rows, columns, channel]
    return np.random.default_rng(0).normal(clean, SENSOR.std(clean)).astype(np.uint16), clean


@pytest.mark.parametrize("filters", ["RGGB", "GBRG"])
def test_a_sensors_mosaic_keeps_its_colours(filters):
    image, clean = mosaic(COLOUR[:255], filters)
    assert psnr(denoise(image), clean) > psnr(image, clean) + 3
    assert estimate_noise(image).std(1300) == pytest.approx(SENSOR.std(1300), 0.05)


def test_a_mosaic_is_found_in_a_planet_alone():
    rows, columns = np.indices((256, 256, 1))[:2]
    image, clean = mosaic(COLOUR * (np.hypot(rows - 90, columns - 110) < 30))
    assert psnr(denoise(image), clean) > psnr(image, clean) + 1


@pytest.mark.parametrize(("down", "across"), [(2, 300), (300, 2), (10, 10), (300, 300)])
def test_stripes_and_graph_paper_are_no_mosaic(down, across):
    clean = GREY.copy()
    clean[::down] = clean[:, ::across] = 0
    assert len(split_mosaic(noisy(clean, 5)[..., None])) == 1


@pytest.mark.parametrize(
    ("scene", "full_well", "gain"),
    [
        (COLOUR, 200, 8),
        (data.gravel()[:256, :256, None] * [0.9, 0.8, 0.7], 200, 8.5),
        (0.15 * COLOUR, 1000, 11),
    ],
    ids=["portrait", "texture", "night"],
)
def test_a_developed_raw_file_loses_its_noise(scene, full_well, gain):
    image, clean = libraw_peer.pair(ndimage.gaussian_filter(scene, (0.7, 0.7, 0)), full_well)
    assert psnr(denoise(image), clean) > psnr(image, clean) + gain


@pytest.mark.parametrize("grain", [0, 0.7])
@pytest.mark.parametrize("ground", [20, 240, np.linspace(200, 240, 256)[:, None]])
def test_a_caption_does_not_hide_the_noise_above_it(grain, ground):
    image = correlated(COLOUR, 12, grain)
    page = Image.fromarray(np.vstack([image, np.full((64, 256, 3), ground).astype(np.uint8)]))
    ImageDraw.Draw(page).text((10, 275), "f/1.8  1/20 s  ISO 6400", "grey", font_size=18)
    assert psnr(denoise(page)[:256], COLOUR) > psnr(denoise(image), COLOUR) - 0.2


@pytest.mark.parametrize("background", ["black", "white", "wheat"])
@pytest.mark.parametrize("size", [8, 10, 14])
def test_coloured_text_is_not_taken_for_noise(background, size):
    page, random = Image.new("RGB", (256, 256), background), np.random.default_rng(0)
    for top in range(0, 256, size):
        colour = tuple(random.integers(0, 256, 3))
        ImageDraw.Draw(page).text((0, top), "Sphinx of BLACK quartz " * 4, colour, font_size=size)
    assert psnr(denoise(page), np.array(page) + 1e-3, 255) > 36


@pytest.mark.parametrize("sigma", [10, 25, 50])
@pytest.mark.parametrize("clean", [COLOUR, GREY, np.full((64, 64, 3), (200, 180, 90), np.uint8)])
def test_overstated_noise_smooths_and_paints_no_pattern(clean, sigma):
    rightly = denoise(noisy(clean, sigma), noise=sigma)
    assert psnr(denoise(clean, noise=sigma), clean + 1e-3) > psnr(rightly, clean) - 1


def test_a_region_without_noise_stays_flat():
    image = noisy(COLOUR, 25)
    image[:96] = 200, 180, 90
    assert abs(denoise(image)[:80].astype(int) - image[:80]).max() <= 3


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (1, 40, 3), (9, 8, 1), (321, 481), (2, 9, 9, 4)])
def test_any_size(shape):
    image = noisy(np.full(shape, 100, np.uint8), 10)
    for noise in None, 10:
        result = denoise(image, noise=noise)
        assert (result.shape, result.dtype) == (shape, np.uint8)
        assert psnr(result, 99.9) >= psnr(image, 99.9) or image.size < 9


@example(64, 32)
@given(st.integers(1, 5000), st.integers(1, 400))
def test_tiles_cover_each_pixel_once_with_enough_around_it(length, reach):
    for cuts in tiling.cuts(length, reach):
        assert np.array_equal(np.concatenate([c.sources[c.kept] for c in cuts]), range(length))
        for cut in cuts:
            assert cut.target.start == 0 or cut.kept.start >= reach
            assert cut.target.stop == length or len(cut.sources) - cut.kept.stop >= reach


@example(4480, 5344)  # Which the largest tiles would cover exactly.
@given(st.integers(1, 9000), st.integers(1, 9000))
def test_the_tiles_that_run_at_once_fit_their_budget(height, width):
    rows, columns = tiling.grid(height, width, 80)
    at_once = min(len(rows) * len(columns), tiling.THREADS)
    assert at_once * len(rows[0].sources) * len(columns[0].sources) <= tiling.PIXELS_AT_ONCE


@pytest.mark.parametrize("clean", [data.coffee()[:128, :512], data.camera()[128:256, :, None]])
@pytest.mark.parametrize(
    ("sigma", "grain", "told"), [(0.3, 0, None), (0.04, 1, None), (0.08, 0, 0.2)]
)
def test_tiled_equals_untiled(clean, sigma, grain, told, monkeypatch):
    """The network looks farthest where noise is correlated, or weaker than it was told."""
    image = correlated(clean / 255, sigma, grain)
    whole = denoise(image, noise=told)
    monkeypatch.setattr(tiling, "SIDES", (128, 256))
    assert 0 < abs(denoise(image, noise=told) - whole).max() < 0.4 / 255


def test_tiles_run_on_the_device_that_the_caller_chose(monkeypatch):
    results, run, device = [], tiling._compiled(), jax.devices()[2]

    def spy(*args):
        results.append(run(*args))
        return results[-1]

    monkeypatch.setattr(tiling, "_compiled", lambda: spy)
    with jax.default_device(device):
        denoise(noisy(GREY[:64, :64], 20))
    assert [result.devices() for result in results] == [{device}]


def test_mixed_sizes_share_a_compilation():
    denoise(noisy(GREY, 9))
    before = tiling._compiled()._cache_size()
    for side in (200, 231, 255):
        denoise(noisy(COLOUR[:side, : side + 1], 9))
    assert tiling._compiled()._cache_size() == before


@pytest.mark.parametrize("colour", [(0, 0, 0), (3, 1, 9), (255, 255, 255)])
def test_a_flat_colour_stays(colour):
    image = np.full((50, 60, 3), colour, np.uint8)
    assert np.array_equal(denoise(image), image)


@pytest.mark.parametrize(
    ("dtype", "low", "span"),
    [("uint16", 100, 300), ("int16", -3000, 2000), ("f", -5, 3), ("d", 1e9, 1), ("f", 0, 1e-6)],
)
def test_any_units(dtype, low, span):
    clean = (low + span * (GREY / 255)).astype(dtype)
    image = noisy(clean, 0.1 * span)
    result = denoise(image)
    assert result.dtype == dtype
    assert psnr(result, clean) > psnr(image, clean) + 7.5


@pytest.mark.parametrize("sigma", [3, 18])
@pytest.mark.parametrize(("dtype", "mark"), [("uint16", 0), ("uint16", 65535), ("f", -9999)])
def test_a_far_off_mark_stays_and_spoils_nothing(dtype, mark, sigma):
    clean = (1000 + 300 * (GREY / 255)).astype(dtype)
    image = noisy(clean, sigma)
    unmarked = psnr(denoise(image)[:, :150], clean[:, :150])
    image[:, 150:] = mark
    result = denoise(image)
    assert np.all(result[:, 150:] == mark)
    assert psnr(result[:, :150], clean[:, :150]) > unmarked - 0.5


@given(
    st.sampled_from(["int8", "uint16", "int32", "float16", "float32", "float64"]),
    st.floats(1, 15),
    st.sampled_from([0, 0.05, 0.7]),
    st.integers(0, 99),
)
def test_no_value_leaves_the_range_of_the_input(dtype, scale, missing, seed):
    random = np.random.default_rng(seed)
    image = (scale * random.lognormal(0, 1, (40, 40))).clip(0, 127).astype(dtype)
    image[random.random(image.shape) < missing] = 0
    result = denoise(image)
    assert image.min() <= result.min() <= result.max() <= image.max()


def test_bright_beads_do_not_hide_the_noise_of_dim_cells():
    beads = np.zeros(GREY.shape)
    beads[20::50, 20::70] = 1e6
    beads = ndimage.gaussian_filter(beads, 2)
    clean = 100 + 300 * (GREY / 255) + beads
    result = denoise(np.random.default_rng(0).poisson(clean).astype(np.uint16))
    left = (result - clean) ** 2 / clean  # The share of the noise's variance.
    assert left[beads < 1].mean() < 0.3
    assert left[beads >= 1].mean() < 1.3


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_small_moon_is_denoised_with_its_sky(dtype):
    clean, moon = np.full((512, 512), 10, dtype), np.s_[200:214, 200:214]
    clean[moon] = 200
    image = noisy(clean, 4)
    result = denoise(image)
    assert result[:150].std() < 0.5
    assert result[moon].std() < 0.8 * image[moon].std()


@pytest.mark.parametrize(("dtype", "peak"), [("f", 0.5), ("f", 2), ("uint8", 10), ("uint16", 10)])
def test_a_few_photons_keep_their_brightness(dtype, peak):
    clean = peak * (GREY / 255)
    image = np.random.default_rng(0).poisson(clean).astype(dtype)
    result = denoise(image)
    assert result.mean() == pytest.approx(image.mean(), 0.03)
    assert psnr(result, clean) > psnr(image, clean) + 11


@pytest.mark.parametrize("sigmas", [(18, 13, 20), (10, 10, 30), (3, 25, 8)])
def test_channels_of_unequal_noise(sigmas):
    image = np.random.default_rng(0).normal(COLOUR, sigmas) / 255
    told = denoise(image, noise=np.sqrt(np.mean(np.square(sigmas))) / 255)
    assert psnr(denoise(image), COLOUR / 255) > psnr(told, COLOUR / 255) - 0.2


@pytest.mark.parametrize("shared", [0.6, 0.8, 1])
def test_grain_that_channels_share(shared):
    grain, own = np.split(np.random.default_rng(0).normal(0, 0.06, (256, 256, 4)), [1], -1)
    image = COLOUR / 255 + shared * grain + (1 - shared**2) ** 0.5 * own
    assert psnr(denoise(image), COLOUR / 255) > psnr(image, COLOUR / 255) + 7.5


@pytest.mark.parametrize("clean", [GREY, COLOUR])
@pytest.mark.parametrize("dark", [0.45, 0.6])
def test_the_dark_level_makes_no_difference(clean, dark):
    clean = clean / 255 * 0.4
    image = np.random.default_rng(0).poisson(clean * 60) / 60
    expected = psnr(denoise(image), clean)
    assert psnr(denoise(image + dark) - dark, clean) == pytest.approx(expected, abs=0.4)


def test_signed_data_is_denoised_as_well_as_unsigned():
    image = noisy(GREY / 255, 0.05)
    expected = psnr(denoise(image), GREY / 255)
    assert psnr(denoise(image - 0.5) + 0.5, GREY / 255) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize(("kind", "gain"), [("white", 4.5), ("grain", 3.5), ("jpeg", 2.3)])
def test_white_noise_is_found_where_texture_fills_the_picture(kind, gain):
    clean = (data.grass()[:256, :256, None] * [0.7, 0.8, 0.5] + 20).astype(np.uint8)
    image = noisy(clean, 8)
    if kind == "grain":
        image = clean + noisy(0.0 * clean[..., :1], 15)
        image = image.round().clip(0, 255).astype(np.uint8)
    if kind == "jpeg":
        Image.fromarray(noisy(clean, 12)).save(file := io.BytesIO(), "jpeg", quality=90)
        image = np.array(Image.open(file))
    assert psnr(denoise(image), clean) > psnr(image, clean) + gain


@pytest.mark.parametrize("stains", [(0, 1, 0), (1, 1, 0), (1, 2, 1), (0, 1, 2)])
def test_stains_shown_as_colours_are_denoised_alone(stains):
    layers = np.dstack([0 * GREY, noisy(GREY, 15), noisy(GREY.T, 25)])[:128, :128]
    layers[120:123, 10:40] = 255  # A scale bar.
    alone = np.dstack([denoise(layers[..., i]) for i in stains])
    assert np.array_equal(denoise(layers[..., stains]), alone)


def test_an_ambiguous_stack_needs_its_axis():
    stack = np.stack([noisy(GREY[:64, :64], sigma) for sigma in (5, 15, 30)])
    with pytest.raises(InputError, match="channel_axis"):
        denoise(stack)
    assert np.array_equal(denoise(stack, channel_axis=None), [denoise(frame) for frame in stack])
    colour = denoise(np.moveaxis(stack, 0, -1))
    assert np.array_equal(denoise(stack, channel_axis=0), np.moveaxis(colour, -1, 0))


def test_grey_saved_as_rgb_stays_grey_and_alpha_stays():
    image, alpha = noisy(GREY, 20), noisy(GREY, 50)
    assert np.array_equal(
        denoise(np.dstack([image] * 3 + [alpha])), np.dstack([denoise(image)] * 3 + [alpha])
    )


@pytest.mark.parametrize("level", [4, 128, 250])
def test_brightness_is_kept_even_where_noise_was_clipped(level):
    clean = GREY.copy()
    clean[:128] = level
    assert denoise(noisy(clean, 25))[:120].mean() == pytest.approx(level, abs=2)


def test_borders_are_no_worse_and_there_is_no_checkerboard():
    error = denoise(noisy(np.full((20, 101, 123), 0.5), 0.1), channel_axis=None) - 0.5
    for edge in error[:, 0], error[:, -1], error[:, :, 0], error[:, :, -1]:
        assert edge.std() < 0.012  # An eighth of the noise.
    phases = [error[:, i::8, j::8].mean() for i, j in np.ndindex(8, 8)]
    assert np.ptp(phases) < 0.5 / 255


@pytest.mark.parametrize("name", ["camera", "coffee", "chelsea", "grass", "gravel", "rocket"])
def test_a_clean_photograph_is_not_smeared(name):
    clean = getattr(data, name)()[:256, :256]
    assert psnr(denoise(clean), clean + 1e-3, 255) > 36


def test_strength_blends_and_the_input_is_untouched():
    image = noisy(GREY / 255, 0.1)
    image.flags.writeable = False
    assert np.array_equal(denoise(image, strength=0), image)
    np.testing.assert_allclose(
        denoise(image, strength=0.5), (image + denoise(image)) / 2, atol=1e-6
    )


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.full((9, 9), np.inf), {}, "infinite"),
        (np.zeros((0, 9)), {}, "not an image"),
        (GREY > 0, {}, "integers or floats"),
        (GREY, {"strength": 2}, "from 0 to 1"),
        (GREY, {"noise": NoiseModel(-1, 0)}, "not negative"),
        (GREY, {"channel_axis": 2}, "does not fit"),
        (GREY, {"model": "nowhere"}, "not a model bundle"),
    ],
)
def test_bad_input(image, options, message):
    with pytest.raises(InputError, match=message):
        denoise(image, **options)


def test_another_process_gives_the_same_and_needs_no_training_library(tmp_path):
    np.save(tmp_path / "x.npy", image := noisy(GREY[:64, :64], 20))
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'clu', 'torch']));"
        "import numpy as np, denoise_jax.cli; np.save('y', denoise_jax.denoise(np.load('x.npy')))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "y.npy"), denoise(image))
