"""Reading other frameworks' weight files, without running any code from them."""

import collections
import io
import pickle
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from denoise_core.config import require
from denoise_core.data.images import unreadable

DTYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """A safetensors file, or a PyTorch state dict in either of `torch.save`'s formats."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.numpy.load(path.read_bytes())
        state, storages = _read_zip(path) if zipfile.is_zipfile(path) else _read_stream(path)
        return {name: _tensor(storages, *recipe[:4]) for name, recipe in state.items()}
    except Exception as error:  # A damaged pickle can raise anything.
        raise unreadable(path, error) from error


def read_matconvnet(path: Path) -> list[dict[str, Any]]:
    """The layers of a MatConvNet SimpleNN."""
    require(sys.version_info < (3, 15), f"reading {path} needs Python 3.14, for h5py")
    from pymatreader import read_mat

    try:
        return list(read_mat(path, ["net"])["net"]["layers"])
    except Exception as error:  # SciPy's, HDF5's, or another structure's.
        raise unreadable(path, error) from error


class _Unpickler(pickle.Unpickler):
    """Imports nothing: a tensor becomes the tuple of arguments that would have rebuilt it."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, encoding="latin1")
        self.dtypes: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *recipe: recipe
        require(module == "torch" and name in DTYPES, f"it holds {module}.{name}, not just tensors")
        return name

    def persistent_load(self, identifier: Any) -> str:
        _, kind, key, *_ = identifier
        self.dtypes[key] = DTYPES[kind]
        return key


def _read_zip(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        reader = _Unpickler(io.BytesIO(archive.read(f"{root}/data.pkl")))
        return reader.load(), {
            key: np.frombuffer(archive.read(f"{root}/data/{key}"), dtype)
            for key, dtype in reader.dtypes.items()
        }


def _read_stream(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """Five pickles (magic, version, system, state, storage keys), then the counted storages."""
    file, storages = io.BytesIO(path.read_bytes()), {}
    readers = [_Unpickler(file) for _ in range(5)]
    *_, state, keys = (reader.load() for reader in readers)
    for key in keys:
        dtype, count = np.dtype(readers[3].dtypes[key]), int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return state, storages


def _tensor(storages: Any, key: str, offset: int, shape: Any, strides: Any) -> np.ndarray:
    data = storages[key]
    steps = [stride * data.itemsize for stride in strides]
    return np.ndarray(shape, data.dtype, data, offset * data.itemsize, steps)  # Checks its bounds.
