"""Times the tuned convolutions against XLA's own, in whole steps of many shapes.

python scripts/sweep_shapes.py
"""

from compare_training import CONFIGS

from denoise_core.config_files import read_config, replace
from denoise_core.training.benchmark import time_step
from denoise_core.training.sharding import Layout

KEYS = "batch_size", "data.crop", "data.channels", "model.width", "model.blocks"
SHAPES = {
    "div2k": [(4, 96, 3, 64, 2), (1, 512, 1, 16, 2), (3, 140, 1, 24, 3), (2, 200, 3, 8, 9)],
    "bsd500": [(1, 96, 3, 48, 2), (1, 512, 1, 4, 1), (7, 101, 1, 12, 2), (2, 128, 3, 8, 6)],
}

if __name__ == "__main__":
    print(
        "| Config | Batch | Crop | Channels | Width | Blocks | Tuned | Stock |\n" + "|---" * 8 + "|"
    )
    for name, shapes in SHAPES.items():
        for shape in shapes:
            config = replace(
                read_config(f"{CONFIGS}/{name}.py"), dict(zip(KEYS, shape, strict=True))
            )
            if name == "div2k":
                config = replace(config, {"discriminator.width": shape[3]})
            seconds = [
                time_step(
                    replace(config, {"convolutions": kind, "steps_per_dispatch": 8}), Layout(), 3
                )
                for kind in ("tuned", "stock")
            ]
            cells = name, *shape, *(f"{result['step_seconds']:.3g}" for result in seconds)
            print("|", *(f"{cell} |" for cell in cells), flush=True)
