"""The denoise and estimate commands. Pillow and tifffile make the files and read the results."""

import json
import os
import shutil
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms, ImageSequence, PngImagePlugin
from skimage import data
from support import contents, noisy, psnr

from denoise_jax import denoise
from denoise_jax.cli import main

CLEAN = data.astronaut()[100:148, 180:244]
RGB = noisy(CLEAN, 20)
RGBA = np.dstack([RGB, RGB[::-1, :, 0]])
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return main(line.split())


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "jpg"])
def test_pixels_and_metadata_come_through(suffix):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x8769: {0x8827: 6400}, 0x8825: {1: "N"}})
    options = {"lossless": True, "exact": True, "quality": 100, "subsampling": 0}
    image = Image.fromarray(RGB if suffix == "jpg" else RGBA)
    options = {} if suffix == "tif" else options
    image.save(f"a.{suffix}", exif=exif.tobytes(), icc_profile=PROFILE, **options)
    assert run(f"denoise a.{suffix} -o b.{suffix}") == 0
    result = Image.open(f"b.{suffix}")
    tags = result.getexif()
    assert (tags[0x0112], tags[0x010F], result.info["icc_profile"]) == (6, "Maker", PROFILE)
    assert (tags.get_ifd(0x8769)[0x8827], tags.get_ifd(0x8825)[1]) == (6400, "N")
    pixels = imagecodecs.imread(f"b.{suffix}") if suffix == "tif" else np.array(result)
    if suffix == "jpg":
        assert psnr(pixels, CLEAN, 255) > 29
    else:
        assert np.array_equal(pixels, denoise(RGBA))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16", "CMYK", "F"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_strength_zero_returns_the_same_pixels(mode, suffix):
    suffix = "tif" if mode in ("CMYK", "F") else suffix
    source = Image.fromarray(
        RGB[..., 0] if mode == "I;16" else RGB if mode == "P" else RGBA
    ).convert(mode)
    source.save(f"a.{suffix}")
    assert run(f"denoise a.{suffix} -o b.{suffix} --strength 0") == 0
    result, shown = Image.open(f"b.{suffix}"), {"P": "RGB", "1": "L"}.get(mode, mode)
    assert result.mode in (mode, shown)
    assert np.array_equal(result.convert(shown), source.convert(shown))


def test_a_png_keeps_its_gamma_and_its_text_and_gains_nothing():
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", struct.pack(">I", 100_000))
    info.add_itxt("Title", "5 µm, Zürich")
    Image.fromarray(RGB).save("a.png", pnginfo=info)
    assert run("denoise a.png -o b.png") == 0
    assert Image.open("b.png").info == {"gamma": 1, "Title": "5 µm, Zürich"}


@pytest.mark.parametrize(
    ("mode", "options"),
    [("L", {}), ("RGB", {"progressive": True}), ("RGB", {"keep_rgb": True}), ("CMYK", {})],
)
def test_a_jpeg_keeps_its_colours_its_comment_and_its_video(mode, options, tmp_path):
    Image.fromarray(RGB).convert(mode).save("a.jpg", comment="40x oil", dpi=(300, 300), **options)
    with open("a.jpg", "ab") as file:
        file.write(video := b"\0\0\0\x18ftypmp42\xff\xd9" + RGB.tobytes())
    assert run("denoise a.jpg -o b.jpg --strength 0") == 0
    before, after = Image.open("a.jpg"), Image.open("b.jpg")
    assert psnr(np.array(after), np.array(before), 255) > 35
    assert (after.info["comment"], after.info["dpi"]) == (b"40x oil", (300, 300))
    assert (tmp_path / "b.jpg").read_bytes().endswith(b"\xff\xd9" + video)


def test_a_jpeg_keeps_its_further_images():
    first, *rest = (Image.fromarray(np.rot90(RGB, turns)) for turns in range(3))
    first.save("a.jpg", "MPO", save_all=True, append_images=rest)
    assert run("denoise a.jpg -o b.jpg") == 0
    before, after = (
        [frame.tobytes() for frame in ImageSequence.Iterator(Image.open(name))]
        for name in ("a.jpg", "b.jpg")
    )
    assert [a == b for a, b in zip(before, after, strict=True)] == [False, True, True]


def test_an_hdr_jpeg_keeps_its_gain_map():
    scene = pyvips.Image.new_from_array(RGB.astype("f") / 80).copy(interpretation="scrgb")
    scene.uhdrsave("a.jpg")
    assert run("denoise a.jpg -o b.jpg") == 0
    before, after = (pyvips.Image.uhdrload(name).get("gainmap-data") for name in ("a.jpg", "b.jpg"))
    assert before == after


def test_a_private_file_stays_private_when_replaced(folder):
    (folder / "0.png").chmod(0o600)
    assert run("denoise images/0.png -o images/0.png --overwrite") == 0
    assert (folder / "0.png").stat().st_mode & 0o777 == 0o600


def test_separate_takes_colours_as_a_stack():
    Image.fromarray(RGB).save("a.png")
    assert run("denoise a.png -o b.png --separate") == 0
    assert np.array_equal(Image.open("b.png"), np.dstack([denoise(RGB[..., i]) for i in range(3)]))


def test_sixteen_bit_colour_png(tmp_path):
    deep = noisy(CLEAN.astype(np.uint16) * 257, 3000)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    assert run("denoise a.png -o b.png") == run("denoise a.png -o b.tif") == 0
    for name in ("b.png", "b.tif"):
        assert np.array_equal(imagecodecs.imread(name), denoise(deep))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_microscopy_stacks_keep_their_axes_and_calibration(kind):
    stack = noisy(np.tile(CLEAN[..., 0].astype(np.uint16) + 100, (2, 3, 1, 1)), 15)
    about = {"axes": "ZCYX", "spacing": 0.5, "unit": "um", "PhysicalSizeX": 0.25}
    options = {kind: True, "resolution": (4, 4), "photometric": "minisblack"}
    tifffile.imwrite("a.tif", stack, metadata=about, **options)
    assert run("denoise a.tif -o b.tif") == 0
    with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile("b.tif") as after:
        assert after.series[0].axes == "ZCYX"
        assert after.pages[0].resolution == (4, 4)
        assert getattr(after, f"{kind}_metadata") == getattr(before, f"{kind}_metadata")
        assert np.array_equal(after.asarray(), denoise(stack, channel_axis=None))


def test_an_animation_keeps_its_frames_and_timing():
    first, second = Image.fromarray(RGB), Image.fromarray(RGB[::-1])
    first.save("a.webp", save_all=True, append_images=[second], duration=[40, 70], lossless=True)
    assert run("denoise a.webp -o b.webp") == 0
    frames = [
        (np.array(f.convert("RGB")), f.info["duration"])
        for f in ImageSequence.Iterator(Image.open("b.webp"))
    ]
    assert [duration for _, duration in frames] == [40, 70]
    assert np.array_equal(frames[1][0], denoise(RGB[::-1]))


@pytest.mark.parametrize(
    ("pixels", "photometric", "target", "cause"),
    [
        (RGB.astype(np.uint16), "rgb", "b.jpg", "uint16"),
        (RGB.astype("f"), "rgb", "b.png", "float32"),
        (RGBA, "rgb", "b.jpg", "alpha"),
        (RGBA, "separated", "b.png", "CMYK"),
        (RGB.T, "minisblack", "b.png", "3 pages"),
        (RGB, "rgb", "b.gif", "does not end in"),
    ],
)
def test_a_conversion_that_would_lose_something(
    pixels, photometric, target, cause, tmp_path, capsys
):
    tifffile.imwrite("a.tif", pixels, photometric=photometric)
    assert run(f"denoise a.tif -o {target}") == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / target).exists()


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "jpg"])
def test_one_truncated_file_is_reported_and_the_rest_are_done(suffix, folder, tmp_path, capsys):
    Image.fromarray(RGB).save(bad := folder / f"1b.{suffix}")
    bad.write_bytes(bad.read_bytes()[: bad.stat().st_size * 3 // 4])
    assert run("denoise images -o out") == 1
    assert bad.name in capsys.readouterr().err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        f"{i}.png" for i in range(5)
    ]


def test_nothing_is_replaced_unasked(folder, tmp_path):
    shutil.copytree(folder, "more")
    before = contents(tmp_path)
    for line in "images -o images", "images/0.png -o images/1.png", "images more -o out":
        assert run(f"denoise {line}") == 1
    assert contents(tmp_path) == before
    assert run("denoise images/0.png -o images/1.png --overwrite --preview") == 0
    assert Image.open("images/1.png").size == (64, 48)
    assert Image.open("images/1.png.preview.png").size == (128, 48)


@pytest.mark.parametrize("line", ["denoise images/0.png -o clean.png", "estimate images/0.png"])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_has_left_is_no_error(line, unbuffered, folder, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "denoise_jax", *line.split()]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, "")


def test_the_pixel_limit_is_checked_from_the_header(folder, capsys):
    png = (folder / "0.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 40_000, 40_000) + png[24:29]
    (folder / "0.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    assert run("denoise images/0.png -o b.png") == 1
    assert "the limit is 1,073,741,824" in capsys.readouterr().err


def test_estimate_speaks_in_the_files_units(tmp_path, capsys):
    photons = 100 + 2000 * (data.camera() / 255)
    tifffile.imwrite("$a^$.tif", (3 * np.random.default_rng(0).poisson(photons)).astype(np.uint16))
    assert run("estimate $a^$.tif --json --plot fit.svg") == 0
    assert json.loads(capsys.readouterr().out)["shot"] == pytest.approx(3, 0.15)
    assert "blocks used" in (tmp_path / "fit.svg").read_text()
