"""The denoiser of Tables 2 and 3, and the discriminator of Table 4.

Departures from the paper: the decoder's widths mirror the encoder's, since Table 2's cannot make
an image, and the discriminator's output is linear unless `sigmoid` is set. A convolution that
instance norm follows has no bias, which the norm would remove.
"""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn

from denoise_core.nn.forms import Maps
from denoise_core.nn.layers import dropout, instance_norm, leaky_relu, pad_to_multiple
from denoise_core.nn.network import Images, Network
from denoise_core.noise import NoiseModel


class NormalizedNetwork(Network):
    """The conventions that this paper's networks share."""

    kernel_init = staticmethod(nn.initializers.normal(0.02))

    @nn.nowrap
    def enter(self, images: Images) -> Maps:
        """From [0, 1] to the paper's [-1, 1]."""
        return (2 * images - 1).astype(self.compute.dtype)

    @nn.nowrap
    def leave(self, x: Maps, noisy: Images, residual: bool) -> Images:
        """The clean image, from a last layer that predicts either it or the noise."""
        x = jnp.tanh(x[:, : noisy.shape[1], : noisy.shape[2]].astype(jnp.float32))
        return noisy - x if residual else (x + 1) / 2

    @nn.nowrap
    def start(self, residual: bool) -> dict[str, Any]:
        """The last layer's options: a network that predicts the noise starts as the identity."""
        return {"kernel_init": nn.initializers.zeros} if residual else {}

    @nn.nowrap
    def normed(self, x: Maps, name: str, features: int, size: int = 3, **options: int) -> Maps:
        """A convolution and instance norm."""
        return instance_norm(self.conv(name, features, size, use_bias=False, **options)(x))


class EncoderDecoder(NormalizedNetwork):
    """Eq. 1: an encoder, residual blocks and a decoder, with no skip connection."""

    width: int = 64  # Of the first layer; the blocks are four times as wide.
    blocks: int = 9
    dropout: bool = True  # At rate 0.5 inside each block, in training only.
    residual: bool = False  # Predict the noise (the paper's RLID), not the image (DID).

    @nn.compact
    def __call__(
        self, noisy: Images, noise: NoiseModel | None = None, train: bool = False
    ) -> Images:
        x = pad_to_multiple(self.enter(noisy), 4)
        x = nn.relu(self.normed(x, "first", self.width, 7, reflect=True))
        for i in (1, 2):
            x = nn.relu(self.normed(x, f"down{i}", self.width << i, stride=2))
        for i in range(self.blocks):
            x = self.block(EncoderDecoder.residual_block, x, f"block{i}", train)
        for i in (1, 0):
            x = nn.relu(self.normed(x, f"up{i}", self.width << i, stride=2, transposed=True))
        x = self.conv("last", noisy.shape[-1], 7, reflect=True, **self.start(self.residual))(x)
        return self.leave(x, noisy, self.residual)

    @nn.nowrap
    def residual_block(self, x: Maps, name: str, train: bool) -> Maps:
        """Table 3."""
        y = nn.relu(self.normed(x, f"{name}a", x.shape[-1], reflect=True))
        if train and self.dropout:
            y = dropout(y, self.make_rng("dropout"))
        return x + self.normed(y, f"{name}b", x.shape[-1], reflect=True)


class PatchGAN(NormalizedNetwork):
    """Scores how real each overlapping 70x70 patch looks."""

    width: int = 64  # Of the first layer.
    sigmoid: bool = False  # Table 4's literal output.
    conditional: bool = False  # Also look at the noisy image.

    @nn.compact
    def __call__(self, images: Images, noisy: Images) -> Maps:
        x = self.enter(jnp.concatenate([images, noisy], -1) if self.conditional else images)
        x = leaky_relu(self.conv("first", self.width, 4, stride=2)(x))
        for i, stride in ((1, 2), (2, 2), (3, 1)):
            x = leaky_relu(self.normed(x, f"hidden{i}", self.width << i, 4, stride=stride))
        x = self.conv("last", 1, 4)(x).astype(jnp.float32)
        return nn.sigmoid(x) if self.sigmoid else x
