"""The one convolution module, which picks its form by back end and shape."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from denoise_core.nn import forms, products, winograd
from denoise_core.nn.forms import Geometry, Kernel, Maps

Form = Callable[[Maps, Kernel, Geometry], Maps]
Bias = Float[Array, " features"] | None


def cpu_form(kernel_shape: tuple[int, ...], geometry: Geometry) -> Form:
    """The form that trains fastest on a CPU."""
    size, _, channels, features = kernel_shape
    stride = geometry.stride
    if geometry.transposed:
        return products.scattered
    if size % stride == 0 and 2 <= size // stride <= 4 and min(channels, features) >= 16:
        return winograd.tiled
    if stride == 1 and features < channels and size > 1:
        return products.scattered
    return products.gathered


def cpu_inference_form(kernel_shape: tuple[int, ...], geometry: Geometry) -> Form:
    """The form that is fastest on a CPU where no gradient is taken."""
    size, _, channels, features = kernel_shape
    if geometry.stride > 1 or geometry.reflect or features < 8 or min(channels, features) > 192:
        return cpu_form(kernel_shape, geometry)
    return winograd.rowwise if size == 3 and min(channels, features) >= 64 else forms.widened


@partial(jax.jit, static_argnames=("geometry", "inference"))
def convolve(
    x: Maps, kernel: Kernel, bias: Bias, geometry: Geometry, inference: bool = False
) -> Maps:
    """Convolves in a tuned form where the program is compiled for a CPU, else as XLA does."""
    form = (cpu_inference_form if inference else cpu_form)(kernel.shape, geometry)
    tuned = partial(_on_cpu, geometry=geometry, form=form)
    default = partial(_as_xla_does, geometry=geometry)
    run: Any = partial(jax.lax.platform_dependent, cpu=tuned, default=default)
    mesh = jax.typeof(x).sharding.mesh
    if mesh.size > 1 and mesh.abstract_device.device_kind == "cpu" and len(x) % mesh.size == 0:
        # Left to itself XLA would gather the batch, since a form mixes its images' indices, and
        # would sum gradients inside branches, in an order that hosts may disagree on.
        split, whole = jax.P(mesh.axis_names), jax.P()
        inputs = split, whole, whole
        run = jax.shard_map(run, mesh=mesh, in_specs=inputs, out_specs=split, check_vma=False)
    return run(x, kernel, bias)


def _as_xla_does(x: Maps, kernel: Kernel, bias: Bias, geometry: Geometry) -> Maps:
    return _biased(forms.stock(x, kernel, geometry), bias)


def _on_cpu(x: Maps, kernel: Kernel, bias: Bias, geometry: Geometry, form: Form) -> Maps:
    if form in (winograd.rowwise, forms.widened):  # They gather nothing, and gain by being fused.
        y = form(x.astype(jnp.float32), kernel.astype(jnp.float32), geometry)
    else:
        y = products.unfused(lambda x, k: form(x, k, geometry), x.astype(jnp.float32), kernel)
    return _biased(y, bias).astype(x.dtype)


def _biased(y: Maps, bias: Bias) -> Maps:
    return y if bias is None else y + bias.astype(y.dtype)


class Conv(nn.Module):
    """A square convolution that computes in its input's dtype and keeps float32 parameters."""

    features: int
    size: int = 3
    stride: int = 1
    padding: int | None = None  # By default (size - 1) // 2, which keeps the size at stride 1.
    reflect: bool = False
    transposed: bool = False
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()
    tuned: bool = True
    inference: bool = False

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        shape = self.size, self.size, x.shape[-1], self.features
        kernel = self.param("kernel", self.kernel_init, shape).astype(x.dtype)
        padding = (self.size - 1) // 2 if self.padding is None else self.padding
        geometry = Geometry(self.stride, padding, self.reflect, self.transposed)
        bias = self.param("bias", nn.initializers.zeros, shape[-1:]) if self.use_bias else None
        if not self.tuned:
            return _as_xla_does(x, kernel, bias, geometry)
        return convolve(x, kernel, bias, geometry, self.inference)
