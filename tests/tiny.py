"""An adversarial run of a few seconds that has every kind of state."""

from agdn_jax.config import AdversarialConfig
from agdn_jax.networks import EncoderDecoder, PatchGAN
from denoise_core.config import Data, Noise

config = AdversarialConfig(
    model=EncoderDecoder(width=2, blocks=1),
    discriminator=PatchGAN(width=1),
    data=Data(crop=32, eval_crop=32, train_images=3, crops_per_decode=5, pipeline="resident"),
    noise=Noise(sigma=(5.0, 50.0)),
    average=0.9,
    batch_size=4,
    num_steps=6,
    log_every=2,
    eval_every=10,
    checkpoint_every=3,
    steps_per_dispatch=4,
)
