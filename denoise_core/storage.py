"""Writing files so that a crash leaves either the old contents or the new."""

import os
import shutil
import uuid

from etils import epath


def is_local(path: epath.PathLike) -> bool:
    """Whether `path` is on a file system, not in a bucket."""
    return "://" not in os.fspath(path)


def write_atomically(path: epath.Path, contents: bytes) -> None:
    """Writes beside `path`, then renames. A file that is replaced keeps its permissions."""
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        if is_local(path) and path.exists():
            with open(partial, "wb") as file:
                shutil.copymode(path, partial)
                file.write(contents)
                file.flush()
                os.fsync(file)  # Or a power cut could lose both the old and the new.
        else:
            partial.write_bytes(contents)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
