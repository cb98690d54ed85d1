"""python -m sdnoise_jax.train --config=configs/bsd500_srnet.py --config.data.source=FOLDER

Tables 3 and 4: an approximation of SRNet, on the paper's data and schedule.
"""

from sdnoise_jax.baselines import SRNet
from sdnoise_jax.config import SignalDependentConfig

config = SignalDependentConfig(model=SRNet())
