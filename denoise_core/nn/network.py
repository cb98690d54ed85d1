"""What every network has in common: how it computes, and how a denoiser is called."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float

from denoise_core.nn.convolution import Conv
from denoise_core.nn.forms import Maps
from denoise_core.noise import NoiseModel

Images = Float[Array, "n h w c"]
Params = Any


@dataclasses.dataclass(frozen=True)
class Compute:
    """How a network runs. No choice here changes its parameters."""

    dtype: str = "float32"  # Of the activations.
    tuned: bool = True  # Allow the tuned convolution forms.
    remat: bool = False  # Recompute each block in the backward pass, to save memory.
    inference: bool = False  # No gradient will be taken, which suits other forms.


class Network(nn.Module):
    """A module whose layers follow its `Compute`.

    A denoiser is called as `(noisy, noise=None, train=False)`, on float32 images in [0, 1] of any
    size, and returns the same. `noise` is the `NoiseModel` where it is known.
    """

    compute: Compute = dataclasses.field(default=Compute(), kw_only=True)
    kernel_init: ClassVar[nn.initializers.Initializer] = staticmethod(Conv.kernel_init)

    @nn.nowrap
    def conv(self, name: str, features: int, size: int = 3, **options: Any) -> Conv:
        """A convolution of this network."""
        options = {"kernel_init": self.kernel_init, "inference": self.compute.inference, **options}
        return Conv(features, size, tuned=self.compute.tuned, name=name, **options)

    @nn.nowrap
    def stack(self, x: Maps, name: str, width: int, depth: int, features: int = 0) -> Maps:
        """`depth` rectified 3x3 layers, then a linear one to any `features`, starting at zero."""
        for i in range(depth):
            x = nn.relu(self.conv(f"{name}{i}", width, kernel_init=nn.initializers.he_normal())(x))
        zeros = nn.initializers.zeros
        return self.conv(f"{name}{depth}", features, kernel_init=zeros)(x) if features else x

    @nn.nowrap
    def block(self, function: Callable[..., Maps], x: Maps, *args: Any) -> Maps:
        """Calls `function(self, x, *args)` as one unit of rematerialization."""

        def call(network: Network, x: Maps) -> Maps:
            return function(network, x, *args)

        return (nn.remat(call) if self.compute.remat else call)(self, x)

    @property
    def reach(self) -> int | None:
        """How many pixels away an input still matters; None if the whole image does."""
        return None

    @nn.nowrap
    def measure(self, image: np.ndarray, noise: NoiseModel | None) -> NoiseModel | None:
        """What a denoiser is told of a whole (1, h, w, c) image's noise, the same for each tile."""
        return None

    @nn.nowrap
    def training_noise(
        self, noisy: Images, clean: Images, noise: NoiseModel | None
    ) -> NoiseModel | None:
        """What a denoiser is told of a training batch's noise; by default the law it came from."""
        return noise

    @nn.nowrap
    def arguments(self) -> dict[str, Any]:
        """The constructor arguments that define the architecture."""
        names = [f.name for f in dataclasses.fields(self)]
        return {n: getattr(self, n) for n in names if n not in ("compute", "parent", "name")}
