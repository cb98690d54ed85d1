"""python -m agdn_jax.train --config=configs/div2k_l2_adversarial.py

Tables 5 to 7: L2 with the adversarial loss.
"""

from agdn_jax.config import AdversarialConfig

config = AdversarialConfig(loss="l2")
