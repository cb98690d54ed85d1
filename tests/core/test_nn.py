from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_close

from denoise_core.nn import forms, layers, products, winograd
from denoise_core.nn.convolution import convolve
from denoise_core.nn.forms import Geometry

CASES = [
    *((winograd.tiled, 3, Geometry(1, 1, reflect)) for reflect in (False, True)),
    *((winograd.tiled, 4, Geometry(stride, 1)) for stride in (1, 2)),
    (winograd.rowwise, 3, Geometry(1, 1)),
    (forms.widened, 3, Geometry(1, 1)),
    (products.gathered, 7, Geometry(1, 3, True)),
    (products.gathered, 3, Geometry(2, 1)),
    (products.gathered, 1, Geometry(1, 0)),
    (products.scattered, 7, Geometry(1, 3, True)),
    (products.scattered, 4, Geometry(1, 1)),
    (products.scattered, 9, Geometry(1, 4)),
    *((products.scattered, size, Geometry(2, 1, transposed=True)) for size in (3, 4)),
]


@partial(jax.jit, static_argnums=(0, 1))
def value_and_gradients(form, geometry, x, kernel):
    y, pull = jax.vjp(partial(form, geometry=geometry), x, kernel)
    return y, pull(jnp.sin(jnp.arange(y.size).reshape(y.shape)).astype(y.dtype))


def operands(shape, size, features):
    random = np.random.default_rng(0)
    return (random.standard_normal(s, "f") for s in (shape, (size, size, shape[-1], features)))


def chosen(x, kernel, geometry):
    return convolve(x, kernel, None, geometry)


@pytest.mark.parametrize("shape", [(2, 8, 12, 3), (1, 13, 5, 2)])
@pytest.mark.parametrize(("form", "size", "geometry"), CASES)
def test_each_form_matches_lax(form, size, geometry, shape):
    x, kernel = operands(shape, size, 5)
    ours, lax = (value_and_gradients(f, geometry, x, kernel) for f in (form, forms.stock))
    assert_close(ours, lax, 1e-5)


@given(
    st.sampled_from(CASES),
    st.tuples(st.integers(1, 5), st.integers(4, 21), st.integers(4, 21), st.sampled_from([1, 17])),
    st.sampled_from([1, 16, 33]),
)
def test_the_chosen_form_matches_lax_at_any_shape(case, shape, features):
    _, size, geometry = case
    x, kernel = operands(shape, size, features)
    ours, lax = (value_and_gradients(f, geometry, x, kernel) for f in (chosen, forms.stock))
    assert_close(ours, lax, 1e-5)


@given(
    st.sampled_from(CASES),
    st.tuples(st.integers(1, 2), st.integers(4, 21), st.integers(4, 21), st.sampled_from([3, 64])),
    st.sampled_from([1, 12, 64]),
)
def test_the_form_for_inference_matches_lax_at_any_shape(case, shape, features):
    _, size, geometry = case
    x, kernel = operands(shape, size, features)
    ours = convolve(x, kernel, None, geometry, inference=True)
    assert_close(ours, forms.stock(x, kernel, geometry), 1e-5)


def test_bfloat16_stays_near_float32():
    x, kernel = operands((1, 12, 12, 32), 3, 32)
    halves = jnp.bfloat16(x), jnp.bfloat16(kernel)
    ours = value_and_gradients(chosen, Geometry(1, 1), *halves)
    assert ours[0].dtype == jnp.bfloat16
    assert_close(ours, value_and_gradients(forms.stock, Geometry(1, 1), x, kernel), 0.04)


def test_instance_norm_has_the_gradient_of_its_definition():
    x, weights = np.random.default_rng(0).normal(3, 2, (2, 2, 5, 7, 3)).astype("f")
    ours, plain = (
        jax.value_and_grad(lambda x, f=f: jnp.sum(weights * f(x)))(x)
        for f in (layers.instance_norm, partial(jax.nn.standardize, axis=(1, 2)))
    )
    assert_close(ours, plain, 1e-4)


def test_dropout_drops_half_independently():
    y = np.array(layers.dropout(jnp.ones((2, 45, 40, 16)), jax.random.key(0)))
    assert set(np.unique(y)) == {0, 2}
    assert y.mean() == pytest.approx(1, abs=0.02)
    for axis in range(4):
        assert np.mean(y == np.roll(y, 1, axis)) == pytest.approx(0.5, abs=0.02)
