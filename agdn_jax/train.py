"""python -m agdn_jax.train --config=configs/div2k.py"""

from agdn_jax.config import QUICK
from denoise_core.training.launch import main

if __name__ == "__main__":
    main(QUICK, "quick")
