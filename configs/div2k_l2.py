"""python -m agdn_jax.train --config=configs/div2k_l2.py

Tables 5 to 7: the L2 loss alone.
"""

from agdn_jax.config import AdversarialConfig

config = AdversarialConfig(loss="l2", adversarial_weight=0.0)
