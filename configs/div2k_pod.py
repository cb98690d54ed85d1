"""python -m agdn_jax.train --config=configs/div2k_pod.py --workdir=gs://BUCKET/run

The paper's model at a global batch of 256, for any number of devices that divides it.

The paper's batch is 1. Adam's rate may grow with the root of the batch, here 16 times, but
adversarial training seldom survives that: this takes 4 times, after a warmup. 20,000 steps see 32
times the crops of div2k.py. These values are reasoned, and have not been tuned on a pod.
"""

from agdn_jax.config import AdversarialConfig
from denoise_core.config import Optimizer

config = AdversarialConfig(
    optimizer=Optimizer(learning_rate=8e-4, beta1=0.5, warmup_steps=500),
    batch_size=256,
    num_steps=20_000,
    dtype="bfloat16",
    average=0.999,
    eval_every=1000,
    checkpoint_every=500,
)
