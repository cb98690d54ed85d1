"""python -m sdnoise_jax.train --config=configs/bsd500_no_preliminary.py --config.data.source=FOLDER

Table 2 (c): the noisy image alone as input.
"""

from sdnoise_jax.config import SignalDependentConfig
from sdnoise_jax.networks import ResidualDenoiser

config = SignalDependentConfig(model=ResidualDenoiser(guide="none"))
