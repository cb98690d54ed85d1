"""Every architecture that a bundle may name, and the models that ship with the package."""

import os
from functools import cache
from pathlib import Path

import jax

from agdn_jax.baselines import DnCNN, UNet
from agdn_jax.networks import EncoderDecoder
from denoise_core.inference.bundle import Bundle, load_bundle
from sdnoise_jax.baselines import KPN, WCNN, CBDNet, FFDNet, SRNet
from sdnoise_jax.compact import CompactUNet
from sdnoise_jax.networks import ResidualDenoiser

_OURS = EncoderDecoder, ResidualDenoiser, CompactUNet
_BASELINES = UNet, DnCNN, FFDNet, CBDNet, KPN, SRNet, WCNN
ARCHITECTURES = {network.__name__: network for network in (*_OURS, *_BASELINES)}
SHIPPED = {"compact": Path(__file__).parent / "weights" / "compact"}
DEFAULT = "compact"


def folder_of(model: str) -> str:
    """Where a shipped or a trained model lies."""
    return str(SHIPPED.get(model, model))


def load_model(model: str | os.PathLike[str]) -> Bundle:
    """A shipped model by its name, or the bundle in a folder."""
    return _shipped(model) if isinstance(model, str) and model in SHIPPED else _load(model)


@cache
def _shipped(name: str) -> Bundle:
    return _load(SHIPPED[name])


def _load(folder: str | os.PathLike[str]) -> Bundle:
    return _on_device(load_bundle(folder, ARCHITECTURES))


def _on_device(bundle: Bundle) -> Bundle:
    grey = bundle.grey and _on_device(bundle.grey)
    return bundle._replace(params=jax.device_put(bundle.params), grey=grey)
