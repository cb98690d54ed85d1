"""python -m sdnoise_jax.train --config=configs/bsd500_three_blocks.py --config.data.source=FOLDER

Table 2 (a): three residual blocks removed.
"""

from sdnoise_jax.config import SignalDependentConfig
from sdnoise_jax.networks import ResidualDenoiser

config = SignalDependentConfig(model=ResidualDenoiser(blocks=3))
