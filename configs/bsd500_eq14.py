"""python -m sdnoise_jax.train --config=configs/bsd500_eq14.py --config.data.source=FOLDER

Eq. 14 as the preliminary image, in place of Lee's filter.
"""

from sdnoise_jax.config import SignalDependentConfig
from sdnoise_jax.networks import ResidualDenoiser

config = SignalDependentConfig(model=ResidualDenoiser(guide="eq14"))
