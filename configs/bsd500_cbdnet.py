"""python -m sdnoise_jax.train --config=configs/bsd500_cbdnet.py --config.data.source=FOLDER

Tables 3 and 4: CBDNet, on the paper's data and schedule.
"""

from sdnoise_jax.baselines import CBDNet
from sdnoise_jax.config import SignalDependentConfig

config = SignalDependentConfig(model=CBDNet())
