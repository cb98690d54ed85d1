"""Train a model further on your own clean images or pairs, with any --config.KEY=VALUE flags."""

import argparse

from denoise_core.config import Config, Data, Optimizer
from denoise_core.config_files import replace
from denoise_core.training import launch
from denoise_jax.models import DEFAULT, folder_of, load_model


def define(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments."""
    add = parser.add_argument
    add("--data", required=True, metavar="DIR", help="clean images, or pairs in noisy/ and clean/")
    add("-o", "--output", required=True, metavar="DIR", help="the workdir; the result is DIR/model")
    add("--model", default=DEFAULT, metavar="NAME|DIR", help="a shipped model or a trained bundle")


def run(args: argparse.Namespace) -> int:
    """Trains briefly at a low rate. Clean images get the noise that the model was trained on."""
    bundle = load_model(args.model)
    config = Config(
        model=bundle.network,
        init_from=folder_of(args.model),
        data=Data(source=args.data, crop=96),
        optimizer=Optimizer(learning_rate=1e-4, warmup_steps=50, clip_norm=1.0),
        loss="psnr",
        batch_size=8,
        num_steps=1000,
        eval_every=200,
        checkpoint_every=200,
    )
    trained = bundle.about.get("provenance", {}).get("config", {})
    noise = {key: value for key, value in trained.items() if key.startswith("noise.")}
    config = replace(config, {"data.channels": bundle.channels, **noise})
    launch.main(config, "finetune", [f"--workdir={args.output}", *args.flags])
    return 0
