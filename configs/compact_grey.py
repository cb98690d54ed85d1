"""python -m sdnoise_jax.train --config=configs/compact_grey.py --config.data.source=FOLDER

A later stage of the shipped grey weights: further training on grey crops alone.
"""

from denoise_core.config import Config, Data, Noise, Optimizer, Variety
from sdnoise_jax.compact import CompactUNet

config = Config(
    model=CompactUNet(),
    init_from="denoise_jax/weights/compact/grey",
    data=Data(source="photographs", crop=96, scales=(1.0, 0.75, 0.5), pipeline="resident"),
    noise=Noise(
        sigma=(6.0, 90.0),
        shot=(0.001, 0.12),
        log_uniform=True,
        variety=Variety(
            gaussian=0.65, unclipped=0.7, sharp=0.3, grey=1.0, camera=0.1, overstated=0.04
        ),
    ),
    optimizer=Optimizer(
        name="muon", learning_rate=5e-4, warmup_steps=100, weight_decay=0.1, clip_norm=1.0
    ),
    loss="psnr",
    batch_size=16,
    microbatches=4,
    num_steps=11_000,
    eval_every=1000,
    checkpoint_every=500,
    seed=3,
)
