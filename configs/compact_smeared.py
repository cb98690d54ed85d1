"""python -m sdnoise_jax.train --config=configs/compact_smeared.py --config.data.source=FOLDER

The last stage of the shipped grey weights, which adds noise that a detector has smeared.
"""

from pathlib import Path

from denoise_core.config_files import read_config, replace

config = replace(
    read_config(str(Path(__file__).with_name("compact_grey.py"))),
    {
        "noise.variety.smeared": 0.2,
        "noise.variety.raw": 0.05,
        "optimizer.learning_rate": 2e-4,
        "num_steps": 2800,
        "eval_every": 500,
        "seed": 9,
    },
)
