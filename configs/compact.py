"""python -m sdnoise_jax.train --config=configs/compact.py --config.data.source=FOLDER

The first stages of the shipped model. Its card is denoise_jax/weights/compact/README.md.
"""

from denoise_core.config import Config, Data, Noise, Optimizer, Variety
from sdnoise_jax.compact import CompactUNet

config = Config(
    model=CompactUNet(),
    data=Data(source="photographs", crop=96, scales=(1.0, 0.6), pipeline="resident"),
    noise=Noise(
        sigma=(5.0, 80.0),
        shot=(0.001, 0.1),
        log_uniform=True,
        variety=Variety(
            gaussian=0.7,
            unclipped=0.6,
            sharp=0.5,
            recoloured=0.25,
            grey=0.4,
            camera=0.3,
            overstated=0.08,
        ),
    ),
    optimizer=Optimizer(
        name="muon", learning_rate=1e-3, warmup_steps=100, weight_decay=0.1, clip_norm=1.0
    ),
    loss="psnr",
    batch_size=8,
    num_steps=26_000,
    eval_every=1000,
    checkpoint_every=500,
    steps_per_dispatch=25,
)
