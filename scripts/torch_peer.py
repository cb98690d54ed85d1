"""Both papers in PyTorch, written from the papers: the tests' reference and the benchmark's peer.

Nothing here imports JAX. Layers carry the names of ours, so `as_state` can hand over our weights.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

Step = Callable[[Tensor, Tensor], Tensor]


def norm(x: Tensor) -> Tensor:
    """Instance norm. As a group norm it keeps channels-last tensors in their layout."""
    return F.group_norm(x, x.shape[1])


class EncoderDecoder(nn.ModuleDict):
    def __init__(
        self, channels: int, width: int = 64, blocks: int = 9, dropout: bool = True
    ) -> None:
        super().__init__()
        self.blocks, self.dropout = blocks, dropout
        self["first"] = nn.Conv2d(channels, width, 7, 1, 3, bias=False, padding_mode="reflect")
        for i in (1, 2):
            narrow, wide = width << (i - 1), width << i
            self[f"down{i}"] = nn.Conv2d(narrow, wide, 3, 2, 1, bias=False)
            self[f"up{i - 1}"] = nn.ConvTranspose2d(wide, narrow, 3, 2, 1, 1, bias=False)
        for name in (f"block{i}{half}" for i in range(blocks) for half in "ab"):
            self[name] = nn.Conv2d(wide, wide, 3, 1, 1, bias=False, padding_mode="reflect")
        self["last"] = nn.Conv2d(width, channels, 7, 1, 3, padding_mode="reflect")

    def forward(self, noisy: Tensor) -> Tensor:
        x = 2 * noisy - 1
        for name in ("first", "down1", "down2"):
            x = F.relu(norm(self[name](x)))
        for i in range(self.blocks):
            y = F.dropout(F.relu(norm(self[f"block{i}a"](x))), 0.5, self.dropout)
            x = x + norm(self[f"block{i}b"](y))
        for name in ("up1", "up0"):
            x = F.relu(norm(self[name](x)))
        return (torch.tanh(self["last"](x).float()) + 1) / 2


class PatchGAN(nn.ModuleDict):
    def __init__(self, channels: int, width: int = 64) -> None:
        super().__init__()
        self["first"] = nn.Conv2d(channels, width, 4, 2, 1)
        for i, stride in ((1, 2), (2, 2), (3, 1)):
            self[f"hidden{i}"] = nn.Conv2d(width << (i - 1), width << i, 4, stride, 1, bias=False)
        self["last"] = nn.Conv2d(width * 8, 1, 4, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        x = F.leaky_relu(self["first"](2 * images - 1), 0.2)
        for i in (1, 2, 3):
            x = F.leaky_relu(norm(self[f"hidden{i}"](x)), 0.2)
        return self["last"](x).float()


class ResidualDenoiser(nn.ModuleDict):
    """The second paper's Table 1, with Lee's filter in front, for a known noise law."""

    def __init__(
        self, channels: int, shot: float, read: float, width: int = 64, blocks: int = 6
    ) -> None:
        super().__init__()
        self.shot, self.read, self.blocks = shot, read, blocks
        self["conv1"] = nn.Conv2d(2 * channels, width, 9, padding=4)
        self["conv2"] = nn.Conv2d(width, 2 * width, 3, padding=1)
        for name in [*(f"block{i}{half}" for i in range(blocks) for half in "ab"), "conv5"]:
            self[name] = nn.Conv2d(2 * width, 2 * width, 3, padding=1)
        # At stride 1, a transposed convolution is a plain one with its kernel turned over.
        self["deconv6"] = nn.Conv2d(2 * width, 4 * width, 3, padding=1)
        self["conv7"] = nn.Conv2d(4 * width, channels, 9, padding=4)

    def lee(self, noisy: Tensor) -> Tensor:
        padded = F.pad(noisy, (3, 3, 3, 3), "reflect")
        mean = F.avg_pool2d(padded, 7, 1)
        variance = F.avg_pool2d(padded**2, 7, 1) - mean**2
        noise = self.shot * mean + self.read**2
        return mean + (1 - noise.clamp(min=0) / variance.clamp(min=1e-12)).clamp(min=0) * (
            noisy - mean
        )

    def forward(self, noisy: Tensor) -> Tensor:
        x = torch.cat([noisy, self.lee(noisy)], 1) - 0.5
        x = skip = F.leaky_relu(self["conv2"](F.leaky_relu(self["conv1"](x), 0.2)), 0.2)
        for i in range(self.blocks):
            x = x + self[f"block{i}b"](F.leaky_relu(self[f"block{i}a"](x), 0.2))
        x = F.leaky_relu(self["deconv6"](self["conv5"](x) + skip), 0.2)
        return noisy - self["conv7"](x).float()


class FFDNet(nn.ModuleDict):
    """The colour model, in the form of its released weights."""

    def __init__(self) -> None:
        super().__init__()
        for i, (inputs, outputs) in enumerate(itertools.pairwise([13, *[96] * 11, 12])):
            self[f"conv{i}"] = nn.Conv2d(inputs, outputs, 3, padding=1)

    def forward(self, noisy: Tensor) -> Tensor:
        x = F.pixel_unshuffle(noisy, 2)
        x = torch.cat([x, torch.full_like(x[:, :1], 0.1)], 1)
        *hidden, last = self.values()
        for layer in hidden:
            x = F.relu(layer(x), inplace=True)
        return F.pixel_shuffle(last(x), 2).float()


def denoiser_loss(fake_scores: Tensor, denoised: Tensor, clean: Tensor) -> Tensor:
    return ((fake_scores - 1) ** 2).mean() + 10 * F.l1_loss(2 * denoised - 1, 2 * clean - 1)


def discriminator_loss(real_scores: Tensor, fake_scores: Tensor) -> Tensor:
    return (((real_scores - 1) ** 2).mean() + (fake_scores**2).mean()) / 2


def adversarial_step(denoiser: Any, discriminator: Any, capturable: bool = False) -> Step:
    """Both updates from one pass of each network over the denoised image, as in our step."""
    theirs, ours = list(discriminator.parameters()), list(denoiser.parameters())
    adam = torch.optim.Adam(ours + theirs, 2e-4, (0.5, 0.999), fused=True, capturable=capturable)

    def step(noisy: Tensor, clean: Tensor) -> Tensor:
        adam.zero_grad()
        denoised = denoiser(noisy)
        if getattr(discriminator, "_compiled_call_impl", None):
            # A compiled backward pass always yields every gradient, so sharing would cost more.
            discriminator.requires_grad_(False)
            fooled = discriminator(denoised)
            discriminator.requires_grad_(True)
            fake = discriminator(denoised.detach())
        else:
            fooled = fake = discriminator(denoised)
        loss = denoiser_loss(fooled, denoised, clean)
        discriminator_loss(discriminator(clean), fake).backward(
            inputs=theirs, retain_graph=fooled is fake
        )
        loss.backward(inputs=ours)
        adam.step()
        return loss.detach()

    return step


def supervised_step(denoiser: Any, capturable: bool = False) -> Step:
    adam = torch.optim.Adam(denoiser.parameters(), 1e-3, fused=True, capturable=capturable)

    def step(noisy: Tensor, clean: Tensor) -> Tensor:
        adam.zero_grad()
        loss = F.mse_loss(denoiser(noisy), clean) / 2
        loss.backward()
        adam.step()
        return loss.detach()

    return step


def as_state(network: nn.ModuleDict, params: Mapping[str, Any]) -> dict[str, Tensor]:
    """Our parameters, or their gradients, under PyTorch's names and in its layout."""
    state = {}
    for name, layer in params.items():
        kernel = torch.tensor(np.array(layer["kernel"]))
        if isinstance(network[name], nn.ConvTranspose2d):
            state[f"{name}.weight"] = kernel.flip(0, 1).permute(2, 3, 0, 1)
        else:
            state[f"{name}.weight"] = kernel.permute(3, 2, 0, 1)
        if "bias" in layer:
            state[f"{name}.bias"] = torch.tensor(np.array(layer["bias"]))
    return state
