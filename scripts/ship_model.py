"""Makes a bundle the shipped model, or its grey part, with its weights rounded to float16.

python scripts/ship_model.py runs/compact/model [grey]
"""

import sys

import jax
import numpy as np
from etils import epath

from denoise_core.inference.bundle import save_bundle
from denoise_jax.models import DEFAULT, SHIPPED, load_model

if __name__ == "__main__":
    bundle = load_model(sys.argv[1])
    halves = jax.tree.map(lambda weights: np.asarray(weights, np.float16), bundle.params)
    folder = epath.Path(SHIPPED[DEFAULT], *sys.argv[2:])
    save_bundle(folder, bundle._replace(params=halves, grey=None))
