"""python -m agdn_jax.train --config=configs/div2k_unet_residual.py

Table 8: the U-Net with residual output, and the L1 loss.
"""

from agdn_jax.baselines import UNet
from agdn_jax.config import AdversarialConfig

config = AdversarialConfig(model=UNet(residual=True), adversarial_weight=0.0)
