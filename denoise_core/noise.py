"""The one noise law, written with plain operators so that it serves NumPy, JAX and TensorFlow."""

from typing import Any, NamedTuple


class NoiseModel(NamedTuple):
    """variance = shot * (intensity - offset) + read**2. White Gaussian noise has `shot = 0`.

    >>> NoiseModel(shot=2.0, read=3.0).std(8.0)
    5.0
    """

    shot: Any
    read: Any
    # A sensor's dark level. It can be told from `read` only where it would make read**2 negative,
    # so an estimate has either `read` or `offset` at zero.
    offset: Any = 0.0

    def variance(self, intensity: Any) -> Any:
        """The noise variance at a clean intensity."""
        line = self.shot * (intensity - self.offset) + self.read**2
        return (line + abs(line)) / 2

    def std(self, intensity: Any) -> Any:
        """The noise's standard deviation at a clean intensity."""
        return self.variance(intensity) ** 0.5

    def converted(self, scale: Any, shift: Any = 0.0) -> "NoiseModel":
        """The law of `scale * image + shift`, with `read` or `offset` at zero."""
        shot = self.shot * scale
        intercept = (self.read * scale) ** 2 - shot * (self.offset * scale + shift)
        above, below = (abs(intercept) + intercept) / 2, (abs(intercept) - intercept) / 2
        return NoiseModel(shot, above**0.5, below / (shot + (shot == 0)))
