"""Inception-v3 (Szegedy et al., 2016), for weights under torchvision's and timm's names."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float

from denoise_core.nn.forms import Maps
from denoise_core.nn.network import Params

SIDE = 299


def folded(state: Mapping[str, np.ndarray]) -> Params:
    """Flax parameters, with each batch norm merged into its convolution."""
    params = {}
    for name in (key.removesuffix(".conv.weight") for key in state if key.endswith(".conv.weight")):
        scale = state[f"{name}.bn.weight"] / np.sqrt(state[f"{name}.bn.running_var"] + 1e-3)
        params[name] = {
            "kernel": state[f"{name}.conv.weight"].transpose(2, 3, 1, 0) * scale,
            "bias": state[f"{name}.bn.bias"] - state[f"{name}.bn.running_mean"] * scale,
        }
    return params


class Inception(nn.Module):
    """The pooled features of 299x299 RGB images in [0, 1]. The layers' sizes are the weights'."""

    @nn.compact
    def __call__(self, images: Maps) -> Float[Array, "n 2048"]:
        x = self.conv(2 * images - 1, "Conv2d_1a_3x3", 2, "VALID")
        x = self.conv(self.conv(x, "Conv2d_2a_3x3", 1, "VALID"), "Conv2d_2b_3x3")
        x = self.conv(_max_pool(x), "Conv2d_3b_1x1")
        x = _max_pool(self.conv(x, "Conv2d_4a_3x3", 1, "VALID"))
        for name in ("5b", "5c", "5d"):
            x = self.mixed(x, name, {"5x5": 2, "3x3dbl": 3})
        x = self.reduction(x, "6a", {"3x3": 1, "3x3dbl": 3})
        for name in ("6b", "6c", "6d", "6e"):
            x = self.mixed(x, name, {"7x7": 3, "7x7dbl": 5})
        x = self.reduction(x, "7a", {"3x3": 2, "7x7x3": 4})
        for name in ("7b", "7c"):
            x = self.mixed(x, name, {"3x3": 1, "3x3dbl": 2}, fork=True)
        return x.mean((1, 2))

    @nn.nowrap
    def conv(self, x: Maps, name: str, stride: int = 1, padding: str = "SAME") -> Maps:
        """A convolution and its rectifier."""
        *size, _, features = self.variables["params"][name]["kernel"].shape
        return nn.relu(nn.Conv(features, size, stride, padding, precision="highest", name=name)(x))

    @nn.nowrap
    def chain(self, x: Maps, name: str, depth: int) -> Maps:
        """The first `depth` layers of a branch."""
        for i in range(depth):
            x = self.conv(x, f"{name}_{i + 1}")
        return x

    @nn.nowrap
    def mixed(self, x: Maps, name: str, depths: dict[str, int], fork: bool = False) -> Maps:
        """A block that keeps the size. With `fork`, each deep branch ends in a 1x3 and a 3x1."""
        prefix = f"Mixed_{name}.branch"
        parts = [self.conv(x, f"{prefix}1x1")]
        for branch, depth in depths.items():
            y = self.chain(x, prefix + branch, depth)
            parts += (
                [self.conv(y, f"{prefix}{branch}_{depth + 1}{e}") for e in "ab"] if fork else [y]
            )
        parts.append(self.conv(nn.avg_pool(x, (3, 3), padding="SAME"), f"{prefix}_pool"))
        return jnp.concatenate(parts, -1)

    @nn.nowrap
    def reduction(self, x: Maps, name: str, depths: dict[str, int]) -> Maps:
        """A block that halves the size."""
        parts = []
        for branch, depth in depths.items():
            prefix = f"Mixed_{name}.branch{branch}"
            last = prefix if depth == 1 else f"{prefix}_{depth}"
            parts.append(self.conv(self.chain(x, prefix, depth - 1), last, 2, "VALID"))
        return jnp.concatenate([*parts, _max_pool(x)], -1)


def _max_pool(x: Maps) -> Maps:
    return nn.max_pool(x, (3, 3), (2, 2))
