"""python -m denoise_jax"""

import sys

from denoise_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())
