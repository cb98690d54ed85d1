"""The networks that the paper compares with. FFDNet needs a noise level: see `sdnoise_jax`."""

import jax.numpy as jnp
from flax import linen as nn

from agdn_jax.networks import NormalizedNetwork
from denoise_core.nn.layers import leaky_relu, pad_to_multiple
from denoise_core.nn.network import Images, Network
from denoise_core.noise import NoiseModel


class UNet(NormalizedNetwork):
    """Figure 5's U-Net. The paper gives no sizes, so its layers are like pix2pix's.

    With direct output it also stands for the "perceptually inspired" denoiser.
    """

    width: int = 64  # Of the first layer; it doubles at each level.
    levels: int = 4
    residual: bool = False  # Predict the noise (the paper's RLID), not the image (DID).

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        x = pad_to_multiple(self.enter(noisy), 1 << self.levels)
        x, skips = leaky_relu(self.conv("first", self.width, 4, stride=2)(x)), []
        for i in range(1, self.levels):
            skips.append(x)
            x = leaky_relu(self.normed(x, f"down{i}", self.width << min(i, 3), 4, stride=2))
        up = {"stride": 2, "transposed": True}
        for i, skip in reversed(list(enumerate(skips))):
            x = nn.relu(self.normed(x, f"up{i}", skip.shape[-1], 4, **up))
            x = jnp.concatenate([x, skip], -1)
        x = self.conv("last", noisy.shape[-1], 4, **up, **self.start(self.residual))(x)
        return self.leave(x, noisy, self.residual)


class DnCNN(Network):
    """Zhang et al., 2017, in the form of its released weights: with no separate batch norm."""

    width: int = 64
    depth: int = 17

    @property
    def reach(self) -> int:
        """One pixel for each layer."""
        return self.depth

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        x = noisy.astype(self.compute.dtype)
        return noisy - self.stack(x, "conv", self.width, self.depth - 1, noisy.shape[-1])
