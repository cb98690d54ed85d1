"""python -m agdn_jax.train --config=configs/div2k.py [--config.noise.sigma=50]

The paper's model on DIV2K: 800 training and 100 validation images, a 4 GB download.
"""

from agdn_jax.config import AdversarialConfig

config = AdversarialConfig()
