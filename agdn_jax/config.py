"""The paper's experiment, and a small one that needs no download."""

import dataclasses
from functools import partial
from typing import Literal

from jaxtyping import PRNGKeyArray

from agdn_jax.baselines import UNet
from agdn_jax.networks import EncoderDecoder, PatchGAN
from agdn_jax.step import gradients
from denoise_core.config import Config, Data, Optimizer, require
from denoise_core.nn.network import Images, Network, Params
from denoise_core.training.task import Task, descend


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdversarialConfig(Config):
    """The defaults are the paper's."""

    model: Network = EncoderDecoder()
    discriminator: Network = PatchGAN()
    data: Data = Data(source="tfds:div2k/bicubic_x8", eval_images=100)
    optimizer: Optimizer = Optimizer(learning_rate=2e-4, beta1=0.5)
    loss: Literal["l1", "l2"] = "l1"  # The reconstruction loss.
    reconstruction_weight: float = 10.0  # In Eq. 6.
    adversarial_weight: float = 1.0  # In Eq. 6; at 0 there is no discriminator.
    wasserstein: bool = False  # Make the discriminator a critic with a gradient penalty.
    num_steps: int = 160_000  # The paper gives no length: 200 epochs of one crop an image.
    eval_every: int = 2000

    def task(self) -> Task:
        """The adversarial task."""

        def others(key: PRNGKeyArray, images: Images) -> dict[str, Params]:
            if not self.adversarial_weight:
                return {}
            variables = self.network(self.discriminator).init(key, images, images)
            return {"discriminator": variables["params"]}

        return descend(self, partial(gradients, self), others)

    def check(self) -> None:
        """Also refuses a crop that leaves the discriminator no patch to score."""
        super().check()
        require(self.data.crop >= 24, "the discriminator needs a data.crop of 24 or more")


# A U-Net: without skip connections, a network needs thousands of steps to beat its input.
QUICK = AdversarialConfig(
    model=UNet(width=32, levels=3, residual=True),
    discriminator=PatchGAN(width=8),
    data=Data(crop=64),
    optimizer=Optimizer(learning_rate=2e-3, beta1=0.5),
    reconstruction_weight=100.0,
    batch_size=4,
    num_steps=1000,
    log_every=50,
    eval_every=250,
    checkpoint_every=250,
)
