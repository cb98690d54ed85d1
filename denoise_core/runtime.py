"""Process-wide settings, made by the commands and never by the library."""

import os

import jax


def cache_compilations() -> None:
    """Keeps compiled programs between runs, in the user's cache unless JAX was given another."""
    if jax.config.jax_compilation_cache_dir is None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folder = os.path.join(home, "denoise-jax")
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
        except OSError:
            return  # A read-only home: compile each time.
        jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
