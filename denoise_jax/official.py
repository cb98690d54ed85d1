"""The DnCNN and FFDNet weights that their authors released, as bundles."""

import hashlib
from itertools import pairwise
from pathlib import Path

import numpy as np

from agdn_jax.baselines import DnCNN
from denoise_core.config import require
from denoise_core.inference.bundle import Bundle
from denoise_core.inference.foreign import read_matconvnet, read_tensors
from denoise_core.nn.network import Network
from sdnoise_jax.baselines import FFDNet

Layer = tuple[np.ndarray, np.ndarray]  # A (3, 3, inputs, outputs) kernel, and its bias.


def import_weights(path: Path) -> Bundle:
    """Reads a MatConvNet .mat or a PyTorch .pth file, whose shapes say which network it is."""
    matlab = path.suffix.lower() == ".mat"
    layers = _matconvnet_layers(path) if matlab else _pytorch_layers(path)
    unknown = f"{path} is neither a DnCNN nor an FFDNet with its batch norm merged"
    require(len(layers) > 1, unknown)
    inputs, width, outputs = *layers[0][0].shape[2:], layers[-1][1].size
    widths = [inputs, *[width] * (len(layers) - 1), outputs]
    require([k.shape for k, _ in layers] == [(3, 3, *pair) for pair in pairwise(widths)], unknown)
    require((inputs, outputs) in ((1, 1), (3, 3), (5, 4), (13, 12)), unknown)

    network: Network = DnCNN(width, len(layers))
    channels = outputs
    if inputs != outputs:
        network, channels = FFDNet(width, len(layers), residual=False), outputs // 4
        # Theirs unshuffle to (channel, row, column), or in MATLAB (channel, column, row).
        axes = (2, 1, 0) if matlab else (1, 2, 0)
        order = np.arange(outputs).reshape(channels, 2, 2).transpose(axes).ravel()
        layers[0] = layers[0][0][:, :, [*order, outputs]], layers[0][1]
        layers[-1] = layers[-1][0][..., order], layers[-1][1][order]
    params = {
        f"conv{i}": {"kernel": kernel.astype(np.float32), "bias": bias.astype(np.float32)}
        for i, (kernel, bias) in enumerate(layers)
    }
    source = {"imported_from": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    return Bundle(network, params, channels, {"provenance": source})


def _matconvnet_layers(path: Path) -> list[Layer]:
    layers = read_matconvnet(path)
    if not all(
        isinstance(layer, dict)
        and layer.get("type") in ("conv", "relu", "SubP", "concat")
        and np.all(np.equal(layer.get("dilate", 1), 1))
        for layer in layers
    ):
        return []
    weights = [layer["weights"] for layer in layers if layer["type"] == "conv"]
    # MATLAB's axes of length one are lost in reading.
    return [(k.reshape(*k.shape[:2], -1, np.size(b)), np.ravel(b)) for k, b in weights]


def _pytorch_layers(path: Path) -> list[Layer]:
    tensors = list(read_tensors(path).values())
    if [tensor.ndim for tensor in tensors] != [4, 1] * (len(tensors) // 2):
        return []
    return [(k.transpose(2, 3, 1, 0), b) for k, b in zip(tensors[::2], tensors[1::2], strict=True)]
