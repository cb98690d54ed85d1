"""The preliminary image of Section 3.1.2, from each pixel's local mean and variance."""

import jax.numpy as jnp

from denoise_core.nn.network import Images
from denoise_core.noise import NoiseModel

WINDOW = 7


def local_statistics(images: Images) -> tuple[Images, Images]:
    """The mean and the variance (Eq. 13) in the window around each pixel."""
    height, width = images.shape[1:3]
    reach = WINDOW // 2, WINDOW // 2
    padded = jnp.pad(images, ((0, 0), reach, reach, (0, 0)), "reflect")

    def moments(means: list[Images]) -> tuple[Images, Images]:
        # Differences are squared, never the values, which would lose a large offset's last bits.
        mean = jnp.stack(means).mean(0)
        return mean, jnp.mean((jnp.stack(means) - mean) ** 2, 0)

    columns, within = moments([padded[:, i : i + height] for i in range(WINDOW)])
    mean, between = moments([columns[:, :, j : j + width] for j in range(WINDOW)])
    return mean, between + sum(within[:, :, j : j + width] for j in range(WINDOW)) / WINDOW


def lee(noisy: Images, noise: NoiseModel) -> Images:
    """Lee's filter: keeps the share of each deviation from the mean that noise does not explain."""
    mean, variance = local_statistics(noisy)
    gain = jnp.maximum(1 - noise.variance(mean) / jnp.maximum(variance, 1e-12), 0)
    return mean + gain * (noisy - mean)


def inverted_law(noisy: Images, noise: NoiseModel) -> Images:
    """Eq. 14: the intensity at which the noise would have the local variance, kept to [0, 1].

    It takes all texture for noise, and so is further from the clean image than `noisy` is.
    """
    _, variance = local_statistics(noisy)
    return jnp.clip(
        (variance - noise.read**2) / jnp.maximum(noise.shot, 1e-12) + noise.offset, 0, 1
    )
