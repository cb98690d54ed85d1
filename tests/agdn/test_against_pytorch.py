"""Both papers beside the PyTorch peer, given the same weights."""

from functools import partial

import jax
import numpy as np
import pytest
from support import assert_close, random_params, tiny

from agdn_jax.losses import gradient_penalty
from agdn_jax.networks import EncoderDecoder, PatchGAN
from agdn_jax.step import gradients
from denoise_core.data.synthesis import Batch
from denoise_core.noise import NoiseModel
from sdnoise_jax.networks import ResidualDenoiser


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def peer(torch):
    return pytest.importorskip("torch_peer")


def test_the_papers_parameter_counts():
    image = np.zeros((1, 256, 256, 3), "f")
    networks = random_params(EncoderDecoder(), image), random_params(PatchGAN(), image, image)
    counts = [sum(x.size for x in jax.tree.leaves(params)) / 1e6 for params in networks]
    assert np.round(counts, 1).tolist() == [11.4, 2.8]


def test_the_gradient_penalty_of_a_linear_critic():
    images = np.ones((2, 4, 4, 1), "f")  # Its slope is 12 / 16 at each of 16 pixels: 3 long.
    assert gradient_penalty(lambda x: 12 * x, images, 0 * images, jax.random.key(0)) == 10 * 2**2


def loaded(peer, network, params):
    network.load_state_dict(peer.as_state(network, params))
    return network.double()


def assert_same_gradients(torch, peer, network, loss, ours):
    names, weights = zip(*network.named_parameters(), strict=True)
    theirs = dict(zip(names, torch.autograd.grad(loss, weights, retain_graph=True), strict=True))
    assert_close(peer.as_state(network, ours), theirs, 2e-3)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_adversarial_step(channels, torch, peer):
    noisy, clean = np.random.default_rng(1).random((2, 2, 32, 36, channels), "f")
    sizes = {"model__width": 4, "model__blocks": 2, "discriminator__width": 8}
    config = tiny(**sizes, model__dropout=False, convolutions="tuned")
    params = {"denoiser": random_params(config.model, noisy)}
    params["discriminator"] = random_params(config.discriminator, noisy, noisy)
    step = jax.jit(partial(gradients, config))
    grads, metrics = step(params, Batch(noisy, clean, None), jax.random.key(0))

    denoiser = loaded(peer, peer.EncoderDecoder(channels, 4, 2, False), params["denoiser"])
    judge = loaded(peer, peer.PatchGAN(channels, 8), params["discriminator"])
    x, y = (torch.tensor(images).permute(0, 3, 1, 2).double() for images in (noisy, clean))
    denoised = denoiser(x).double()
    ours = jax.jit(config.model.apply)({"params": params["denoiser"]}, noisy)
    assert_close(ours, denoised.detach().permute(0, 2, 3, 1), 1e-4)
    losses = peer.denoiser_loss(judge(denoised), denoised, y)
    losses = losses, peer.discriminator_loss(judge(y), judge(denoised))
    assert_close([metrics["loss"], metrics["discriminator_loss"]], [x.item() for x in losses], 1e-5)
    assert_same_gradients(torch, peer, denoiser, losses[0], grads["denoiser"])
    assert_same_gradients(torch, peer, judge, losses[1], grads["discriminator"])


def test_the_signal_dependent_network(torch, peer):
    noisy = np.random.default_rng(1).random((2, 17, 20, 1), "f")
    network, law = ResidualDenoiser(width=16, blocks=2), NoiseModel(0.02, 0.1)
    params = random_params(network, noisy, law)
    value, grads = jax.jit(
        jax.value_and_grad(lambda p: (network.apply({"params": p}, noisy, law) ** 2).mean())
    )(params)
    theirs = loaded(peer, peer.ResidualDenoiser(1, *law[:2], 16, 2), params)
    loss = (theirs(torch.tensor(noisy).permute(0, 3, 1, 2).double()) ** 2).mean()
    assert_close(value, loss.item(), 1e-5)
    assert_same_gradients(torch, peer, theirs, loss, grads)
