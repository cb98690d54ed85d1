"""python -m agdn_jax.train --config=configs/div2k_ffdnet.py

Tables 9 and 10: colour FFDNet, on the paper's data and schedule.
"""

from agdn_jax.config import AdversarialConfig
from sdnoise_jax.baselines import FFDNet

config = AdversarialConfig(model=FFDNet(width=96, depth=12), loss="l2", adversarial_weight=0.0)
