"""Process-wide settings, made by the commands and never by the library."""

import logging
import os
import sys
from typing import Any

import jax


def quiet_libraries() -> None:
    """Keeps libraries' notices off the terminal. Call it before importing them."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":  # As importing JAX leaves it.
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # It announces itself, and reads no data.
    logging.getLogger("pyvips").setLevel(logging.ERROR)
    for name in "absl", "asyncio":  # Orbax logs the errors that it raises.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sys.unraisablehook = _report_unraisable


def _report_unraisable(failure: Any) -> None:
    # After a failed save, which is reported, TensorStore's other writes find their loop gone.
    if str(failure.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(failure)


def cache_compilations() -> None:
    """Keeps compiled programs between runs, in the user's cache unless JAX was given another."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folder = os.path.join(home, "denoise-jax")
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
        except OSError:
            return  # A read-only home: compile each time.
        jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
