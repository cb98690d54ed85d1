"""The files that a command reads and writes."""

import os
from collections.abc import Sequence
from pathlib import Path

from etils import epath

from denoise_core.config import require
from denoise_core.data.images import find_images
from denoise_core.storage import write_atomically


def find_inputs(names: Sequence[Path]) -> list[tuple[Path, Path]]:
    """Each image file named or inside a named folder, with its path within that folder."""
    found = []
    for name in names:
        if name.is_dir():
            files = [Path(path) for path in find_images(epath.Path(name))]
            require(files, f"{name} holds no images")
            found += [(file, file.relative_to(name)) for file in files]
        else:
            found.append((name, Path(name.name)))
    return found


def check_free(path: Path, overwrite: bool) -> None:
    """Refuses to replace a file unasked."""
    require(overwrite or not os.path.lexists(path), f"{path} exists; --overwrite replaces it")


def save(path: Path, contents: bytes, overwrite: bool) -> None:
    """Writes a file whole or not at all."""
    check_free(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(epath.Path(path), contents)
