"""The Fréchet inception distance (Heusel et al., 2017)."""

import hashlib
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float
from scipy.linalg import qr

from denoise_core.errors import InputError
from denoise_core.evaluation.inception import SIDE, Inception, folded
from denoise_core.inference.foreign import read_tensors

# Not the TensorFlow checkpoint behind published FIDs, which is why a score names its weights.
DEFAULT_WEIGHTS = "timm/inception_v3.tv_in1k"
Features = Float[np.ndarray, "n d"]


class Fid:
    """`weights` is a .safetensors or .pth file, or the name of a model on Hugging Face."""

    def __init__(self, weights: str = DEFAULT_WEIGHTS) -> None:
        is_file = Path(weights).suffix in (".safetensors", ".pth", ".pt")
        path = Path(weights) if is_file else _download(weights)
        self.state = read_tensors(path)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        self.name = f"{path.name if is_file else weights} (sha256 {digest})"
        self._apply = jax.jit(Inception().apply)
        try:
            self._variables = jax.device_put({"params": folded(self.state)})
            self.features(np.zeros((SIDE, SIDE, 3), np.float32))
        except KeyError as error:
            raise InputError(f"{weights} is not an Inception-v3: it has no {error}") from error

    def features(self, image: np.ndarray) -> np.ndarray:
        """Of a grey or RGB image, clipped to [0, 1] and resized whole with antialiasing."""
        import pyvips

        height, width, channels = image.shape
        picture = pyvips.Image.new_from_array(image.clip(0, 1).astype(np.float32))
        resized = picture.resize(SIDE / width, vscale=SIDE / height, kernel="cubic", gap=0).numpy()
        rgb = np.broadcast_to(resized.reshape(1, SIDE, SIDE, channels), (1, SIDE, SIDE, 3))
        return np.asarray(self._apply(self._variables, rgb.clip(0, 1)), float)[0]

    @staticmethod
    def distance(a: Features, b: Features) -> float:
        """Between Gaussians fitted to two sets. It is exact for fewer samples than features."""
        # With covariances R'R and S'S, the trace of the root of their product is the sum of the
        # singular values of RS'.
        r, s = ((x - x.mean(0)) / np.sqrt(len(x) - 1) for x in (a, b))
        r, s = (qr(x, mode="economic")[1] for x in (r, s))
        spread = np.sum(r**2) + np.sum(s**2) - 2 * np.linalg.norm(r @ s.T, "nuc")
        return max(0.0, float(np.sum((a.mean(0) - b.mean(0)) ** 2) + spread))


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # Its HTTP library's errors come through as well.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot get {name} from Hugging Face: {cause}") from error
