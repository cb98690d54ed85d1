"""The networks that the paper compares with, and FFDNet, which shares their need of a noise law."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array

from denoise_core.colour import dct
from denoise_core.nn.forms import Maps
from denoise_core.nn.layers import depth_to_space, pad_to_multiple, space_to_depth
from denoise_core.nn.network import Images, Network
from denoise_core.noise import NoiseModel
from sdnoise_jax.networks import GuidedNetwork


class FFDNet(GuidedNetwork):
    """Zhang et al., 2018, in the form of its released weights: with no separate batch norm.

    Those predict the image. Without batch norm that is slow to learn, so ours predict the noise.
    """

    width: int = 64  # 96 for colour.
    depth: int = 15  # 12 for colour.
    residual: bool = True

    @property
    def reach(self) -> int:
        """Two pixels for each layer, and the noise map's window."""
        return 2 * self.depth + 5

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        x, level = (
            space_to_depth(pad_to_multiple(x, 2)) for x in (noisy, self.guided(noisy, noise))
        )
        x = jnp.concatenate([x, level.mean(-1, keepdims=True)], -1).astype(self.compute.dtype)
        x = depth_to_space(self.stack(x, "conv", self.width, self.depth - 1, 4 * noisy.shape[-1]))
        return noisy - _like(x, noisy) if self.residual else _like(x, noisy)


class CBDNet(Network):
    """Guo et al., 2019: five layers estimate the noise map, and a U-Net denoises with it."""

    width: int = 64  # Of the U-Net's first level; the estimator is half as wide.

    @property
    def reach(self) -> int:
        """The estimator's and the U-Net's."""
        return 56

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        x, channels = (noisy - 0.5).astype(self.compute.dtype), noisy.shape[-1]
        level = 0.1 * nn.softplus(self.stack(x, "estimate", self.width // 2, 4, channels))
        if train and noise:
            self.sow("penalties", "level", level_penalty(level, noise.std(noisy.clip(0, 1))))
        return noisy - _unet(self, jnp.concatenate([x, level], -1), self.width, (2, 3, 6), channels)


def level_penalty(level: Maps, true: Images) -> Array:
    """CBDNet's asymmetric and total-variation terms, halved as our squared error is."""
    level = level.astype(jnp.float32)
    asymmetric = jnp.mean(jnp.where(level < true, 0.7, 0.3) * (level - true) ** 2)
    variation = sum(jnp.mean(jnp.diff(level, axis=axis) ** 2) for axis in (1, 2))
    return (0.5 * asymmetric + 0.05 * variation) / 2


class KPN(GuidedNetwork):
    """Mildenhall et al., 2018, for one frame: a U-Net predicts a 5x5 filter for each pixel.

    The U-Net has three levels where theirs has five, and the filters start as a box blur.
    """

    width: int = 64

    @property
    def reach(self) -> int:
        """The noise map's and the U-Net's."""
        return 48

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        x = jnp.concatenate([noisy - 0.5, self.guided(noisy, noise)], -1).astype(self.compute.dtype)
        filters = 1 + _unet(self, x, self.width, (3, 3, 3), 25)
        padded = jnp.pad(noisy, ((0, 0), (2, 2), (2, 2), (0, 0)), "reflect")
        height, width = noisy.shape[1:3]
        taps = [padded[:, i : i + height, j : j + width] for i, j in np.ndindex(5, 5)]
        return jnp.mean(jnp.stack(taps, -1) * filters[..., None, :], -1)


class SRNet(Network):
    """An approximation, from the paper's few sentences on it: unrolled sparse coding.

    In each phase one multi-scale residual block updates the code, and another the image.
    """

    width: int = 64
    phases: int = 4

    @property
    def reach(self) -> int:
        """Eight pixels for each phase."""
        return 8 * self.phases

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        image, code = noisy, jnp.zeros((), self.compute.dtype)
        for i in range(self.phases):
            seen = jnp.concatenate([image - 0.5, noisy - image], -1).astype(self.compute.dtype)
            code = self.multiscale(code + self.conv(f"analyse{i}", self.width)(seen), f"code{i}")
            threshold = self.param(f"threshold{i}", nn.initializers.constant(0.01), (self.width,))
            code -= jnp.clip(code, -abs(threshold), abs(threshold)).astype(code.dtype)
            update = self.multiscale(code, f"image{i}")
            image -= self.stack(update, f"synthesize{i}_", self.width, 0, noisy.shape[-1])
        return image

    @nn.nowrap
    def multiscale(self, x: Maps, name: str) -> Maps:
        """A 3x3 and a 5x5 branch, merged and added."""
        branches = [nn.relu(self.conv(f"{name}_{n}", self.width, n)(x)) for n in (3, 5)]
        return x + self.conv(f"{name}_merge", self.width, 1)(jnp.concatenate(branches, -1))


class WCNN(Network):
    """An approximation, from the paper's few sentences on it: a subnetwork for each Haar band.

    The transform is orthonormal, so the squared error is the sum of each subnetwork's own.
    """

    width: int = 64
    depth: int = 10

    @property
    def reach(self) -> int:
        """Two pixels for each layer."""
        return 2 * self.depth + 2

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        channels = noisy.shape[-1]
        haar = np.kron(np.kron(dct(2), dct(2)), np.eye(channels, dtype=np.float32))
        x = (space_to_depth(pad_to_multiple(noisy - 0.5, 2)) @ haar.T).astype(self.compute.dtype)
        bands = [
            self.stack(band, f"band{i}_", self.width, self.depth - 1, channels)
            for i, band in enumerate(jnp.split(x, 4, -1))
        ]
        return noisy - _like(depth_to_space(jnp.concatenate(bands, -1) @ haar), noisy)


def _unet(
    network: Network, given: Maps, width: int, depths: tuple[int, ...], features: int
) -> Maps:
    """Average pooling on the way down; 2x2 transposed convolutions and sums on the way up."""
    x, skips = pad_to_multiple(given, 1 << len(depths) - 1), []
    for i, depth in enumerate(depths):
        x = nn.avg_pool(x, (2, 2), (2, 2)) if i else x
        x = network.stack(x, f"down{i}_", width << i, depth)
        skips.append(x)
    for i in reversed(range(len(depths) - 1)):
        x = skips[i] + depth_to_space(network.conv(f"enlarge{i}", 4 * width << i, 1)(x))
        x = network.stack(x, f"up{i}_", width << i, depths[i])
    return _like(network.conv("last", features, 1, kernel_init=nn.initializers.zeros)(x), given)


def _like(x: Maps, images: Images) -> Images:
    return x[:, : images.shape[1], : images.shape[2]].astype(jnp.float32)
