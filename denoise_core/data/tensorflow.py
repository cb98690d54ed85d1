"""TensorFlow, kept off the accelerators, whose memory it would otherwise take from JAX."""

import contextlib

import tensorflow as tf

with contextlib.suppress(RuntimeError):  # The calling program has set TensorFlow up already.
    tf.config.set_visible_devices([], "GPU")

__all__ = ["tf"]
