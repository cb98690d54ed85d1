"""python -m agdn_jax.train --config=configs/quick.py

A small adversarial model on the photographs that scikit-image ships. It is defined in the package,
as the trainer's default.
"""

from agdn_jax.config import QUICK

config = QUICK
