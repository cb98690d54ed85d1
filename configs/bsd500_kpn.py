"""python -m sdnoise_jax.train --config=configs/bsd500_kpn.py --config.data.source=FOLDER

Tables 3 and 4: single-frame KPN, on the paper's data and schedule.
"""

from sdnoise_jax.baselines import KPN
from sdnoise_jax.config import SignalDependentConfig

config = SignalDependentConfig(model=KPN())
