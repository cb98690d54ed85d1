"""Process-wide settings, made by the commands and never by the library."""

import logging
import os

import jax


def quiet_libraries() -> None:
    """Keeps libraries' notices off the terminal. Call it before importing them."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":  # As importing JAX leaves it.
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    logging.getLogger("pyvips").setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs the errors that it raises.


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
