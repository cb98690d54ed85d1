"""The settings that every experiment has."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal

from denoise_core.errors import InputError
from denoise_core.nn.network import Compute, Network

if TYPE_CHECKING:
    from denoise_core.training.task import Task

Range = float | tuple[float, float]


def bounds(value: Range) -> tuple[float, float]:
    """The ends of a range; a single number is both."""
    return value if isinstance(value, tuple) else (value, value)


def require(condition: Any, message: str) -> None:
    """Refuses a setting."""
    if not condition:
        raise InputError(message)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    """Where the images come from, and how they are cut."""

    source: str = "samples"  # A folder, tfds:NAME, or the photographs that scikit-image ships.
    eval_source: str = ""  # By default a split of the data set, or images held out of the folder.
    eval_split: str = "validation"  # The held-out split of a TFDS data set.
    train_images: int = 0  # Train on no more than these; 0 takes all.
    eval_images: int = 16  # Evaluate on no more than these.
    channels: Literal[1, 3] = 3  # Grey or RGB.
    crop: int = 256  # The side of a training crop.
    eval_crop: int = 256  # The side of the central crop that is scored, where images allow.
    scales: tuple[float, ...] = (1.0,)  # Each training image is used at each of these sizes.
    crops_per_decode: int = 0  # In the tf.data pipeline; 0 takes about the area of an image.
    pipeline: Literal["auto", "tf.data", "resident"] = "auto"  # auto: tf.data if it is installed.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Variety:
    """For a model of all kinds of noise: the share of crops that leave `Noise` in each way."""

    gaussian: float = 0.0  # No shot noise.
    unclipped: float = 0.0  # Not clipped.
    sharp: float = 0.0  # The clean image is sharpened.
    recoloured: float = 0.0  # Its colours are mixed at random.
    grey: float = 0.0  # A grey image held as RGB, with the same noise in each channel.
    smeared: float = 0.0  # The noise alone is blurred, often more along one axis.
    camera: float = 0.0  # Weaker, correlated in space and colour, and often JPEG-compressed.
    raw: float = 0.0  # Developed from a sensor's mosaic, with all its noise. It overrides `camera`.
    overstated: float = 0.0  # All or part has less noise than the law that the network is told.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise:
    """The noise that is added to clean images. A range is drawn from afresh for each crop."""

    sigma: Range = 25.0  # Of the Gaussian part, on the 0-255 scale: 255 * read.
    shot: Range = 0.0  # The growth of the variance with intensity, on the [0, 1] scale.
    log_uniform: bool = False  # Draw from ranges uniformly in the logarithm.
    clip: bool = True  # Clip the noisy image to [0, 1].
    gamma: float = 1.0  # Raise the clean image to this power first.
    variety: Variety = Variety()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Optimizer:
    """The update rule and its schedule."""

    name: Literal["adam", "muon"] = "adam"  # Muon leaves layers named first and last to Adam.
    learning_rate: float = 1e-3  # At its peak.
    # linear: to zero over the second half. steps: a tenth at 1/2 and again at 5/6 of the run.
    schedule: Literal["linear", "steps"] = "linear"
    warmup_steps: int = 0  # Over which the rate rises from zero.
    beta1: float = 0.9  # Adam's momentum.
    weight_decay: float = 0.0  # Decoupled, and scaled by the rate.
    clip_norm: float = 0.0  # The largest global gradient norm; 0 does not clip.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """An experiment. As it stands it is supervised; a paper's subclass may bring its own task."""

    model: Network  # The denoiser.
    data: Data = Data()
    noise: Noise = Noise()
    optimizer: Optimizer = Optimizer()
    loss: Literal["l1", "l2", "psnr"] = "l2"  # psnr: the logarithm of each crop's squared error.
    num_steps: int = 1000  # Optimizer updates in the whole run.
    batch_size: int = 1  # Over all devices and hosts.
    seed: int = 0  # Of the weights, the data order, the noise and dropout.
    dtype: Literal["float32", "bfloat16"] = "float32"  # Of activations; parameters are float32.
    # Accumulate each batch's gradient over this many parts. 0: on a CPU, parts that fit its cache.
    microbatches: int = 1
    average: float = 0.0  # Decay of the weights' moving average, which is scored and exported.
    init_from: str = ""  # A model bundle whose weights the denoiser starts from.
    log_every: int = 100  # Steps between rows of training metrics.
    eval_every: int = 1000  # Steps between evaluations.
    checkpoint_every: int = 1000  # Steps between checkpoints.
    keep_checkpoints: int = 3  # The newest ones.
    steps_per_dispatch: int = 16  # The most steps that run without returning to Python.
    convolutions: Literal["tuned", "stock"] = "tuned"  # stock: XLA's own on every back end.
    remat: bool = False  # Recompute blocks in the backward pass, to save memory.

    def task(self) -> "Task":
        """What the loop runs."""
        from denoise_core.training.task import supervised  # That module imports this one.

        return supervised(self)

    def network(self, network: Network | None = None) -> Network:
        """A network, by default the denoiser, set to compute as this config says."""
        compute = Compute(self.dtype, self.convolutions == "tuned", self.remat)
        return (network or self.model).clone(compute=compute)

    def check(self) -> None:
        """Refuses values that have the right type and still make no sense."""
        values = flatten(self)
        for key in POSITIVE:
            require(values[key] > 0, f"{key} must be positive, not {values[key]}")
        for key, value in values.items():
            numbers = value if isinstance(value, list) else [value]
            valid = all(0 <= n < float("inf") for n in numbers if isinstance(n, int | float))
            require(valid, f"{key} must be finite and not negative, not {value}")
            require(value or not key.endswith(".width"), f"{key} must be positive")
        for key, (low, high) in (
            ("sigma", bounds(self.noise.sigma)),
            ("shot", bounds(self.noise.shot)),
        ):
            require(low <= high, f"noise.{key} must be (low, high), not {low, high}")
            zero = self.noise.log_uniform and low == 0 < high
            require(not zero, f"a log-uniform noise.{key} cannot start at 0")
        require(self.data.scales and min(self.data.scales) > 0, "data.scales must be positive")
        require(self.average < 1, "average is a decay, and must be below 1")
        for key in "sharp", "recoloured", "grey", "camera", "raw":
            rgb = self.data.channels == 3 or not values[f"noise.variety.{key}"]
            require(rgb, f"noise.variety.{key} needs data.channels=3")
        require(self.seed < 2**31, "seed must be below 2**31")


POSITIVE = (
    *("num_steps", "batch_size", "steps_per_dispatch", "keep_checkpoints"),
    *("log_every", "eval_every", "checkpoint_every"),
    *("data.crop", "data.eval_crop", "data.eval_images", "noise.gamma"),
)


def fields(node: Any) -> dict[str, Any]:
    """The settings directly inside a config, a section of one, or a network."""
    if isinstance(node, Network):
        return node.arguments()
    return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}


def flatten(node: Any, prefix: str = "") -> dict[str, Any]:
    """Every setting under its dotted key, as JSON holds it. A network's own key has its name."""
    flat: dict[str, Any] = {}
    for name, value in fields(node).items():
        if isinstance(value, Network):
            flat[prefix + name] = type(value).__name__
        if dataclasses.is_dataclass(value):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = list(value) if isinstance(value, tuple) else value
    return flat
