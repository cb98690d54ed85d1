"""python -m sdnoise_jax.train --config=configs/sdnoise_quick.py

A narrow network on the photographs that scikit-image ships. It is defined in the package, as the
trainer's default.
"""

from sdnoise_jax.config import QUICK

config = QUICK
