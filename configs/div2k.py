"""python -m agdn_jax.train --config=configs/div2k.py [--config.noise.sigma=50]

The paper's model on DIV2K: 800 training and 100 validation images, a 4 GB download. The paper
gives no length; this is 200 epochs of one crop an image.
"""

from agdn_jax.config import AdversarialConfig
from denoise_core.config import Data

config = AdversarialConfig(
    data=Data(source="tfds:div2k/bicubic_x8", eval_images=100),
    num_steps=160_000,
    eval_every=2000,
)
