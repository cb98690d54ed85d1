"""The paper's experiment, and a small one that needs no download."""

import dataclasses

from denoise_core.config import Config, Data, Noise, Optimizer
from denoise_core.nn.network import Network
from sdnoise_jax.networks import ResidualDenoiser

# The paper's three test levels, as (shot, read).
LEVELS = (0.02, 0.1), (0.06, 0.2), (0.09, 0.3)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SignalDependentConfig(Config):
    """The defaults are the paper's, but for a noise range that covers its own test levels."""

    model: Network = ResidualDenoiser()
    data: Data = Data(source="BSR/BSDS500/data/images/train", channels=1, crop=48)
    noise: Noise = Noise(sigma=(5.0, 90.0), shot=(0.002, 0.12), log_uniform=True, clip=False)
    optimizer: Optimizer = Optimizer(learning_rate=1e-3, schedule="steps", warmup_steps=100)
    num_steps: int = 540_000
    batch_size: int = 20
    microbatches: int = 0
    eval_every: int = 3000  # The paper's epoch.
    checkpoint_every: int = 3000


QUICK = SignalDependentConfig(
    model=ResidualDenoiser(width=16, blocks=2),
    data=Data(channels=1, crop=48),
    noise=Noise(sigma=(20.0, 60.0), shot=(0.015, 0.07), log_uniform=True, clip=False),
    optimizer=Optimizer(learning_rate=1e-3, warmup_steps=20),
    batch_size=4,
    num_steps=800,
    log_every=50,
    eval_every=200,
    checkpoint_every=200,
)
