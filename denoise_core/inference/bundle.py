"""A model bundle: model.json and weights.safetensors. Loading one runs no code from it."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors.numpy
from etils import epath
from flax import traverse_util

from denoise_core.config import Config, bounds, flatten, require
from denoise_core.errors import InputError
from denoise_core.nn.network import Network, Params
from denoise_core.storage import write_atomically

FORMAT_VERSION = 1


class Bundle(NamedTuple):
    """A trained denoiser."""

    network: Network
    params: Params
    channels: int
    about: dict[str, Any]  # From model.json: the trained noise range and the provenance.
    grey: "Bundle | None" = None  # From the subfolder `grey`: takes its place on grey images.


def save_run(folder: epath.Path, config: Config, params: Params, step: int) -> None:
    """Writes the denoiser of a run."""
    about = {
        "noise": {"sigma": bounds(config.noise.sigma), "shot": bounds(config.noise.shot)},
        "provenance": {"step": step, "jax": jax.__version__, "config": flatten(config)},
    }
    save_bundle(folder, Bundle(config.model, params, config.data.channels, about))


def save_bundle(folder: epath.Path, bundle: Bundle) -> None:
    """Writes a bundle and any grey part, with the weights in the float type that they have."""
    if bundle.grey:
        save_bundle(folder / "grey", bundle.grey)
    about = {
        "format_version": FORMAT_VERSION,
        "architecture": type(bundle.network).__name__,
        "arguments": bundle.network.arguments(),
        "channels": bundle.channels,
        **bundle.about,
    }
    weights = traverse_util.flatten_dict(bundle.params, sep="/")
    contents = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in weights.items()})
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "weights.safetensors", contents)
    write_atomically(folder / "model.json", (json.dumps(about, indent=2) + "\n").encode())


def load_bundle(path: epath.PathLike, architectures: Mapping[str, type[Network]]) -> Bundle:
    """Reads a bundle whose architecture is one of `architectures`."""
    folder = epath.Path(path).expanduser()
    require(
        (folder / "model.json").exists(), f"{folder} is not a model bundle: it has no model.json"
    )
    paired = (folder / "grey" / "model.json").exists()
    grey = load_bundle(folder / "grey", architectures) if paired else None
    try:
        about = json.loads((folder / "model.json").read_text())
        version, name = about["format_version"], about["architecture"]
        require(version <= FORMAT_VERSION, f"it has format {version}; upgrade denoise-jax")
        require(name in architectures, f"it holds a {name}, not one of {', '.join(architectures)}")
        arguments: Any = {
            k: tuple(v) if isinstance(v, list) else v for k, v in about["arguments"].items()
        }
        weights = safetensors.numpy.load((folder / "weights.safetensors").read_bytes())
        params = {name: value.astype(np.float32) for name, value in weights.items()}
        require(
            all(np.isfinite(value).all() for value in params.values()), "its weights are not finite"
        )
        params = traverse_util.unflatten_dict(params, sep="/")
        return Bundle(architectures[name](**arguments), params, about["channels"], about, grey)
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot load the model in {folder}: {error}") from error


def starting_weights(config: Config) -> Params | None:
    """The weights that `init_from` names, which must be those of the config's model."""
    if not config.init_from:
        return None
    model = config.model
    bundle = load_bundle(config.init_from, {type(model).__name__: type(model)})
    require(
        (bundle.network, bundle.channels) == (model, config.data.channels),
        f"init_from={config.init_from} has {bundle.channels} channels and "
        f"{bundle.network.arguments()}, unlike this config's model",
    )
    return bundle.params
