"""python -m sdnoise_jax.train --config=configs/compact_colour.py --config.data.source=FOLDER

Later stages of the shipped colour weights: as `compact_grey`, on colour crops.
"""

import dataclasses
from pathlib import Path

from denoise_core.config import Noise, Variety
from denoise_core.config_files import read_config

config = dataclasses.replace(
    read_config(str(Path(__file__).with_name("compact_grey.py"))),
    init_from="denoise_jax/weights/compact",
    noise=Noise(
        sigma=(6.0, 80.0),
        shot=(0.001, 0.1),
        log_uniform=True,
        variety=Variety(
            gaussian=0.75,
            unclipped=0.7,
            sharp=0.3,
            recoloured=0.25,
            grey=0.03,
            camera=0.25,
            overstated=0.04,
        ),
    ),
    num_steps=13_000,
    seed=4,
)
