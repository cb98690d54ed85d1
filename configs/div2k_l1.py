"""python -m agdn_jax.train --config=configs/div2k_l1.py

Tables 5 to 7: the L1 loss alone. It is also Table 8's encoder-decoder with direct output.
"""

from agdn_jax.config import AdversarialConfig

config = AdversarialConfig(adversarial_weight=0.0)
