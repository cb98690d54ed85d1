"""python -m sdnoise_jax.train --config=configs/compact_raw.py --config.data.source=FOLDER

The last stage of the shipped colour weights, which adds pictures developed from raw files.
"""

from pathlib import Path

from denoise_core.config_files import read_config, replace

config = replace(
    read_config(str(Path(__file__).with_name("compact_colour.py"))),
    {
        "noise.variety.camera": 0.3,
        "noise.variety.raw": 0.17,
        "optimizer.learning_rate": 2e-4,
        "num_steps": 3600,
        "eval_every": 400,
        "checkpoint_every": 400,
        "seed": 8,
    },
)
