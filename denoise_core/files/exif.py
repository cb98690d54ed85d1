"""A TIFF's EXIF and GPS directories, which tifffile reads but will not write."""

import io
import struct
from typing import Any

import tifffile
from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Directory

CODES = 34665, 34853
INTEROPERABILITY = 40965  # A further directory, about the camera's own file format.


def read(page: Any) -> dict[int, Directory]:
    """A page's directories, by the tags that point to them."""
    file, found = page.parent.filehandle, {}
    for code in filter(page.tags.__contains__, CODES):
        found[code] = _empty(file, code)
        file.seek(page.tags[code].valueoffset)
        found[code].load(file)
    return found


def placeholders(directories: dict[int, Directory]) -> list[tuple[Any, ...]]:
    """Tags for tifffile to write. Each code is one too low: unassigned, and in the same order."""
    return [(code - 1, "I", 1, 0, True) for code in directories]


def append(file: io.BytesIO, number: int, directories: dict[int, Directory]) -> None:
    """Adds the directories to a finished TIFF, and points page `number`'s placeholders at them."""
    for code, source in directories.items():
        directory = _empty(file, code)
        directory.tagtype |= source.tagtype
        directory.update({tag: source[tag] for tag in source if tag != INTEROPERABILITY})
        file.seek(0)
        with tifffile.TiffFile(file) as tiff:
            tag, order = tiff.pages[number].aspage().tags[code - 1], tiff.byteorder
        file.write(bytes(file.seek(0, io.SEEK_END) % 2))
        position = file.tell()
        file.write(directory.tobytes(position))
        struct.pack_into(f"{order}H", file.getbuffer(), tag.offset, code)
        struct.pack_into(f"{order}I", file.getbuffer(), tag.valueoffset, position)


def _empty(file: Any, code: int) -> Directory:
    """A directory with the byte order and the offset size of `file`."""
    file.seek(0)
    header = file.read(16)
    return Directory(header if header[2] == 43 else header[:8], group=code)
