"""Fixed bases for colour and for frequency."""

from typing import Any

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # BT.601

# Rows: brightness and two colour differences. Orthonormal, so white noise stays as it is.
OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype(
    np.float32
)


def mixed(pixels: Any, matrix: Any) -> Any:
    """`pixels @ matrix` for three channels, without the rounding of an accelerator's products."""
    return sum(pixels[..., c : c + 1] * matrix[c] for c in range(3))


def dct(size: int) -> np.ndarray:
    """The orthonormal DCT-II matrix, one frequency to a row."""
    index = np.arange(size)
    matrix = np.cos(np.pi * index[:, None] * (index + 0.5) / size)
    return (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).astype(np.float32)
