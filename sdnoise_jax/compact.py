"""The shipped network: a small U-Net that is given the image and its noise spectrum."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array

from denoise_core.colour import OPPONENT, mixed
from denoise_core.nn.forms import Maps
from denoise_core.nn.layers import depth_to_space, pad_to_multiple, space_to_depth
from denoise_core.nn.network import Images, Network
from denoise_core.noise import NoiseModel
from sdnoise_jax import spectrum
from sdnoise_jax.blocks import cut
from sdnoise_jax.estimator import estimate, fit_images
from sdnoise_jax.measuring import measure_spectrum


class CompactUNet(Network):
    """Works on RGB; grey is RGB with equal channels. `noise` is a spectrum, (n, 1, 1, 6).

    The image enters in units of its noise, and the predicted noise leaves in them, so one set of
    weights serves every level and an image without noise passes through unchanged.
    """

    widths: tuple[int, ...] = (64, 96, 128)  # At a half, a quarter and an eighth of the size.
    blocks: tuple[int, ...] = (1, 2, 2)  # At each size, on the way down and again on the way up.

    @property
    def reach(self) -> int:
        """Less than the receptive field, whose rim the trained network all but ignores."""
        return 5 * self.blocks[-1] << len(self.widths)

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        noise = noise or _for_each(_blind, noisy)
        # A clipped pixel stands for about the mean of the values that were cut off.
        black, white = noisy == 0, noisy == 1
        below, above = (0.7 * spectrum.overall_std(noise, y)[..., None] for y in (0, 1))
        noisy = noisy - black * below + white * above
        padded = pad_to_multiple(noisy, 1 << len(self.widths))
        pixels = space_to_depth(mixed(padded - 0.5, OPPONENT.T))
        brightness = _smooth(pixels[..., ::3].mean(-1, keepdims=True)) / 3**0.5 + 0.5
        stds = noise.std(brightness.clip(0, 1))
        unit = noise.variance(0.5).mean(-1, keepdims=True) ** 0.5 + 0.02
        level = jnp.broadcast_to(jnp.log(unit) + 2, brightness.shape)
        x = jnp.concatenate([pixels / (2 * unit), stds / unit, level, jnp.ones_like(level)], -1)

        x, skips = self.conv("first", self.widths[0])(x.astype(self.compute.dtype)), []
        for i, width in enumerate(self.widths[1:]):
            skips.append(self.stage(x, i, f"encode{i}"))
            x = self.conv(f"down{i}", width, 1)(space_to_depth(skips[-1]))
        x = self.stage(self.stage(x, -1, "inner"), -1, "outer")
        for i, skip in reversed(list(enumerate(skips))):
            x = depth_to_space(self.conv(f"up{i}", 4 * skip.shape[-1], 1)(x))
            x = self.stage(x + skip, i, f"decode{i}")
        x = self.conv("last", 12, kernel_init=nn.initializers.zeros)(x).astype(jnp.float32)

        # A floor, since a law that falls to zero in the shadows is not to be trusted that far.
        variance = (stds**2 + 0.05 * noise.variance(0.5)).mean(-1, keepdims=True)
        predicted = mixed(depth_to_space(x * variance**0.5), OPPONENT)
        clean = noisy - predicted[:, : noisy.shape[1], : noisy.shape[2]]
        return jnp.where(black | white, clean.clip(0, 1), clean)

    @nn.nowrap
    def stage(self, x: Maps, level: int, name: str) -> Maps:
        """The residual blocks at one size."""
        for i in range(self.blocks[level]):
            x = self.block(CompactUNet.residual_block, x, f"{name}_{i}")
        return x

    @nn.nowrap
    def residual_block(self, x: Maps, name: str) -> Maps:
        """Two convolutions around a sigmoid-gated unit."""
        y = nn.silu(self.conv(f"{name}a", x.shape[-1])(x))
        return x + self.conv(f"{name}b", x.shape[-1], kernel_init=nn.initializers.zeros)(y)

    @nn.nowrap
    def measure(self, image: np.ndarray, noise: NoiseModel | None) -> NoiseModel:
        """The spectrum."""
        return measure_spectrum(image, noise)

    @nn.nowrap
    def training_noise(self, noisy: Images, clean: Images, noise: NoiseModel | None) -> NoiseModel:
        """The true spectrum, which a whole image's estimate is closer to than a crop's would be."""
        unknown = NoiseModel(*jnp.zeros((3, len(noisy), 1, 1, 1)))
        texture = jnp.linspace(0, 1, len(noisy)) ** 2
        seen = 0.1 ** (jnp.arange(len(noisy)) % 4 / 3)
        return _for_each(_told, noisy, clean, noise or unknown, texture, seen)


def _blind(noisy: Images) -> NoiseModel:
    blocks, fit = cut(noisy, spectrum.SIDE, spectrum.MAX_BLOCKS), fit_images(noisy)
    return spectrum.estimate_spectrum(blocks, fit.noise, fit.white_share(), spectrum.is_grey(noisy))


def _told(noisy: Images, clean: Images, law: NoiseModel, texture: Array, seen: Array) -> NoiseModel:
    law, grey = jax.tree.map(jnp.squeeze, law), spectrum.is_grey(noisy)
    blocks, clean_blocks = (cut(images, spectrum.SIDE, 12) for images in (noisy, clean))
    fitted = estimate(noisy, budget=256)
    measured = spectrum.training_spectrum(blocks, clean_blocks, fitted, grey, texture, seen)
    known = spectrum.white(law, grey)
    return jax.tree.map(lambda a, b: jnp.where(law.variance(1) > 0, a, b), known, measured)


def _for_each(function: Callable[..., NoiseModel], *batches: Any) -> NoiseModel:
    spectra = jax.vmap(function)(*jax.tree.map(lambda x: x[:, None], batches))
    return jax.tree.map(lambda field: field[:, None, None], spectra)


def _smooth(x: Maps) -> Maps:
    """The mean of each 3x3 neighbourhood."""
    x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), "edge")
    x = x[:, :-2] + x[:, 1:-1] + x[:, 2:]
    return (x[:, :, :-2] + x[:, :, 1:-1] + x[:, :, 2:]) / 9
