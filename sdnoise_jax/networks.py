"""The network of Table 1. Every stride is 1, as there, though the text speaks of upsampling."""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from denoise_core.nn.forms import Maps
from denoise_core.nn.layers import leaky_relu
from denoise_core.nn.network import Images, Network
from denoise_core.noise import NoiseModel
from sdnoise_jax.estimator import estimate_each
from sdnoise_jax.measuring import measure
from sdnoise_jax.preliminary import WINDOW, inverted_law, lee, local_statistics


def noise_map(noisy: Images, noise: NoiseModel) -> Images:
    """The noise's standard deviation at each pixel, taking the local mean for the clean image."""
    return noise.std(local_statistics(noisy)[0])


GUIDES = {"lee": lee, "eq14": inverted_law, "noise_map": noise_map}


class GuidedNetwork(Network):
    """A network that is given the noise law."""

    @nn.nowrap
    def measure(self, image: np.ndarray, noise: NoiseModel | None) -> NoiseModel:
        """The estimator's law, unless one is given."""
        return noise or measure([image]).noise

    @nn.nowrap
    def guided(self, noisy: Images, noise: NoiseModel | None, guide: str = "noise_map") -> Images:
        """One of `GUIDES`, from the law or else from each image's own estimate."""
        return GUIDES[guide](noisy, noise or estimate_each(noisy))


class ResidualDenoiser(GuidedNetwork):
    """Predicts the noise from the noisy image and a guide made with the noise estimate."""

    width: int = 64  # Of Conv1; the blocks are twice as wide, and DeConv6 four times.
    blocks: int = 6
    guide: Literal["lee", "eq14", "noise_map", "none"] = "lee"

    @property
    def reach(self) -> int:
        """Two 9x9 layers, the 3x3 ones, and the guide's window."""
        return 8 + 3 + 2 * self.blocks + WINDOW // 2

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        x = noisy
        if self.guide != "none":
            x = jnp.concatenate([x, self.guided(noisy, noise, self.guide)], -1)
        x = leaky_relu(self.conv("conv1", self.width, 9)((x - 0.5).astype(self.compute.dtype)))
        x = skip = leaky_relu(self.conv("conv2", 2 * self.width)(x))
        for i in range(self.blocks):
            x = self.block(ResidualDenoiser.residual_block, x, f"block{i}")
        x = self.conv("conv5", 2 * self.width)(x) + skip
        # At stride 1, a transposed convolution is a plain one with its kernel turned over.
        x = leaky_relu(self.conv("deconv6", 4 * self.width)(x))
        x = self.conv("conv7", noisy.shape[-1], 9, kernel_init=nn.initializers.zeros)(x)
        return noisy - x.astype(jnp.float32)  # Eq. 15.

    @nn.nowrap
    def residual_block(self, x: Maps, name: str) -> Maps:
        """Conv3 and Conv4."""
        y = leaky_relu(self.conv(f"{name}a", x.shape[-1])(x))
        return x + self.conv(f"{name}b", x.shape[-1], kernel_init=nn.initializers.zeros)(y)
