"""Noisy and clean pictures from a simulated sensor, developed by LibRaw and not by our own code."""

import io

import numpy as np
import rawpy
import tifffile

BLACK, WHITE = 2048, 16383
# A typical sensor: its response to white, and the matrix from its balanced colours to sRGB.
NEUTRAL = np.array([0.5, 1, 0.625])
TO_SRGB = np.array([[1.7, -0.6, -0.1], [-0.2, 1.55, -0.35], [0.05, -0.55, 1.5]])
SRGB_FROM_XYZ = np.array([[3.241, -1.537, -0.499], [-0.969, 1.876, 0.042], [0.056, -0.204, 1.057]])


def pair(scene: np.ndarray, full_well: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit RGB `scene`, a stop under `full_well` electrons, with 3 electrons of read noise."""
    light = 0.5 * (scene / 255) ** 2.2 @ np.linalg.inv(TO_SRGB).T * NEUTRAL
    rows, columns = np.indices(scene.shape[:2])
    mosaic, random = light[rows, columns, rows % 2 + columns % 2], np.random.default_rng(seed)
    electrons = random.normal(random.poisson(full_well * mosaic), 3)
    return _developed(electrons / full_well), _developed(mosaic)


def _developed(mosaic: np.ndarray) -> np.ndarray:
    def rationals(values: np.ndarray) -> list[int]:
        return [part for value in values.ravel() for part in (round(10_000 * value), 10_000)]

    from_xyz = NEUTRAL[:, None] * np.linalg.inv(TO_SRGB) @ SRGB_FROM_XYZ
    tags = {
        "CFARepeatPatternDim": ("H", 2, (2, 2)),
        "CFAPattern": ("B", 4, (0, 1, 1, 2)),
        "DNGVersion": ("B", 4, (1, 4, 0, 0)),
        "BlackLevel": ("H", 1, BLACK),
        "WhiteLevel": ("H", 1, WHITE),
        "ColorMatrix1": ("2i", 9, rationals(from_xyz)),
        "AsShotNeutral": ("2I", 3, rationals(NEUTRAL)),
    }
    counts = np.rint(BLACK + (WHITE - BLACK) * mosaic).clip(0, WHITE).astype(np.uint16)
    tifffile.imwrite(
        dng := io.BytesIO(),
        counts,
        photometric="cfa",
        extratags=[(name, *tag, True) for name, tag in tags.items()],
    )
    dng.seek(0)
    with rawpy.imread(dng) as raw:
        return raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(2.4, 12.92)
        )
