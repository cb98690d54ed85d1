"""python -m sdnoise_jax.train --config=configs/bsd500.py"""

from denoise_core.training.launch import main
from sdnoise_jax.config import QUICK

if __name__ == "__main__":
    main(QUICK, "sdnoise_quick")
