"""python -m agdn_jax.train --config=configs/div2k_unet.py

Table 8: the U-Net with direct output, and the L1 loss. In Tables 9 and 10 it is the "perceptually
inspired" denoiser, whose rows in the paper repeat this network's.
"""

from agdn_jax.baselines import UNet
from agdn_jax.config import AdversarialConfig

config = AdversarialConfig(model=UNet(), adversarial_weight=0.0)
