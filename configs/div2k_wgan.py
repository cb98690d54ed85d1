"""python -m agdn_jax.train --config=configs/div2k_wgan.py

Tables 9 and 10: an approximation of ID-MSE-WGAN, from the paper's short description. A residual
denoiser learns from the squared error and, with a small weight, from a Wasserstein critic.
"""

from agdn_jax.baselines import DnCNN
from agdn_jax.config import AdversarialConfig

config = AdversarialConfig(model=DnCNN(), loss="l2", wasserstein=True, adversarial_weight=0.001)
