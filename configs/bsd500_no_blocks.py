"""python -m sdnoise_jax.train --config=configs/bsd500_no_blocks.py --config.data.source=FOLDER

Table 2 (b): all residual blocks removed.
"""

from sdnoise_jax.config import SignalDependentConfig
from sdnoise_jax.networks import ResidualDenoiser

config = SignalDependentConfig(model=ResidualDenoiser(blocks=0))
