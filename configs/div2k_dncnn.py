"""python -m agdn_jax.train --config=configs/div2k_dncnn.py

Tables 9 and 10: DnCNN, on the paper's data and schedule.
"""

from agdn_jax.baselines import DnCNN
from agdn_jax.config import AdversarialConfig

config = AdversarialConfig(model=DnCNN(), loss="l2", adversarial_weight=0.0)
