"""Makes a bundle the shipped model, or its grey part, with its weights rounded to float16.

    python scripts/ship_model.py runs/compact/model [runs/later/model] [--grey]

Stages that continue one another may be given together: their weights are averaged, and the last
one's description is kept.
"""

import argparse

import jax
import numpy as np
from etils import epath

from denoise_core.inference.bundle import save_bundle
from denoise_jax.models import DEFAULT, SHIPPED, load_model

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="+", metavar="DIR")
    parser.add_argument("--grey", action="store_true")
    args = parser.parse_args()
    stages = [load_model(folder) for folder in args.stages]
    halves = jax.tree.map(
        lambda *weights: np.mean(np.array(weights), 0).astype(np.float16),
        *(stage.params for stage in stages),
    )
    folder = epath.Path(SHIPPED[DEFAULT], "grey" if args.grey else "")
    save_bundle(folder, stages[-1]._replace(params=halves, grey=None))
