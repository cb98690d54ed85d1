"""python -m agdn_jax.train --config=configs/div2k_residual.py

Table 8: the encoder-decoder with residual output, and the L1 loss.
"""

from agdn_jax.config import AdversarialConfig
from agdn_jax.networks import EncoderDecoder

config = AdversarialConfig(model=EncoderDecoder(residual=True), adversarial_weight=0.0)
