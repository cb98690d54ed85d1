"""python -m agdn_jax.train --config=configs/celeba.py [--config.data.source=img_align_celeba]

The paper's model on 1,500 training and 500 test faces of 178x218 pixels, for 200 epochs.
"""

from agdn_jax.config import AdversarialConfig
from denoise_core.config import Data

config = AdversarialConfig(
    data=Data(
        source="tfds:celeb_a", eval_split="test", train_images=1500, eval_images=500, crop=176
    ),
    num_steps=300_000,
    eval_every=5000,
)
