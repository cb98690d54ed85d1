"""Train a model further on your own clean images or pairs, with any --config.KEY=VALUE flags."""

import argparse

from etils import epath

from denoise_core.config import Config, Data, Optimizer
from denoise_core.config_files import replace
from denoise_core.data.images import read_image
from denoise_core.data.sources import folder_examples
from denoise_core.inference.arrays import is_grey
from denoise_core.inference.bundle import Bundle, save_bundle
from denoise_core.training import hosts, launch
from denoise_jax.models import DEFAULT, folder_of, load_model


def define(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments."""
    add = parser.add_argument
    add("--data", required=True, metavar="DIR", help="clean images, or pairs in noisy/ and clean/")
    add("-o", "--output", required=True, metavar="DIR", help="the workdir; the result is DIR/model")
    add("--model", default=DEFAULT, metavar="NAME|DIR", help="a shipped model or a trained bundle")


def run(args: argparse.Namespace) -> int:
    """Trains the part of the model that would denoise these images, and keeps any other part."""
    whole, folder = load_model(args.model), folder_of(args.model)
    grey = whole.grey if whole.grey and _all_grey(args.data) else None
    config = _recipe(grey or whole, f"{folder}/grey" if grey else folder, args.data)
    launch.main(config, "finetune", [f"--workdir={args.output}", *args.flags])
    if whole.grey and hosts.is_leader():
        result = epath.Path(args.output, "model").expanduser()
        tuned = load_model(result)._replace(grey=None)
        save_bundle(result, whole._replace(grey=tuned) if grey else tuned._replace(grey=whole.grey))
    return 0


def _all_grey(source: str) -> bool:
    images = (read_image(pair.noisy or pair.clean, None) for pair in folder_examples(source))
    return all(map(is_grey, images))


def _recipe(bundle: Bundle, folder: str, source: str) -> Config:
    """Brief, at a low rate. Clean images get the noise that the model was trained on."""
    config = Config(
        model=bundle.network,
        init_from=folder,
        data=Data(source=source, crop=96),
        optimizer=Optimizer(learning_rate=1e-4, warmup_steps=50, clip_norm=1.0),
        loss="psnr",
        batch_size=8,
        num_steps=1000,
        eval_every=200,
        checkpoint_every=200,
    )
    trained = bundle.about.get("provenance", {}).get("config", {})
    noise = {key: value for key, value in trained.items() if key.startswith("noise.")}
    return replace(config, {"data.channels": bundle.channels, **noise})
