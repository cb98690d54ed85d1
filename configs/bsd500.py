"""python -m sdnoise_jax.train --config=configs/bsd500.py --config.data.source=FOLDER

The paper's model and schedule, on a folder of BSDS500's images. Leave out its val folder if you
will score on BSD68, which is drawn from it.
"""

from sdnoise_jax.config import SignalDependentConfig

config = SignalDependentConfig()
