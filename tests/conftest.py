import os
import tempfile

# Before any import: no library may look for a cloud, and no test may touch the user's cache.
os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1", JAX_PLATFORMS="cpu")
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=1"  # Most of the time is compilation.
if "PYTEST_XDIST_WORKER" not in os.environ:
    CACHE = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = CACHE.name

import hypothesis
import jax
import numpy as np
import pytest
from PIL import Image
from skimage import data

from denoise_core.runtime import cache_compilations, quiet_libraries

jax.config.update("jax_num_cpu_devices", 4)
cache_compilations()
quiet_libraries()
hypothesis.settings.register_profile(
    "quick", max_examples=15, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture
def folder(tmp_path):
    """Five small photographs."""
    (tmp_path / "images").mkdir()
    for i in range(5):
        crop = data.astronaut()[60 * i :, 100:][: 48 + i, :64]
        Image.fromarray(np.array(crop)).save(tmp_path / "images" / f"{i}.png")
    return tmp_path / "images"
