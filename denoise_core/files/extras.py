"""What a PNG or a JPEG holds besides its pixels, and libvips would drop or garble."""

import io
import struct
from collections.abc import Iterator

from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from denoise_core.config import require

COLOUR_CHUNKS = b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI"


def png_chunks(contents: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name, and the whole of it."""
    start, name = 8, b""
    while name != b"IEND":
        require(start + 12 <= len(contents), "it is truncated")
        length, name = struct.unpack_from(">I4s", contents, start)
        yield name, memoryview(contents)[start : (start := start + length + 12)]


def of_png(contents: bytes) -> bytes:
    """The chunks on colour, and those that PNG marks as safe to copy: text, EXIF and the like."""
    chunks = png_chunks(contents)
    return b"".join(chunk for name, chunk in chunks if name in COLOUR_CHUNKS or name[3:].islower())


def into_png(extras: bytes, contents: bytes) -> bytes:
    """The same pixels, with no other chunks than `extras`."""
    header, *rest = (chunk for name, chunk in png_chunks(contents) if name.isupper())
    return b"".join([contents[:8], header, extras, *rest])


def into_jpeg(original: bytes, contents: bytes) -> bytes:
    """The same pixels, with the `original`'s segments and all that followed its image.

    Cameras put previews, depth maps, gain maps and videos there.
    """
    old, new = _segments(original), _segments(contents)
    segments = [s for s in old if not s.startswith(b"Adobe", 4)]  # It tells how colours are coded.
    segments += [s for s in new if s.startswith(b"Adobe", 4)]
    image = b"".join([contents[:2], *segments, contents[2 + sum(map(len, new)) :]])
    # The search skips the segments, where a thumbnail has a scan and an end of its own.
    end = original.index(b"\xff\xd9", original.index(b"\xff\xda", sum(map(len, old)))) + 2
    for index in (s for s in segments if s.startswith(b"MPF\0", 4)):
        shift = len(image) - image.index(index) - (end - original.index(index))
        image = image.replace(index, _moved(index, len(image), shift))
    return image + original[end:]


def _segments(jpeg: bytes) -> list[bytes]:
    """The application segments and the comments, with their markers and lengths."""
    markers = {"COM": 0xFFFE} | {f"APP{i}": 0xFFE0 + i for i in range(16)}
    found = JpegImageFile(io.BytesIO(jpeg)).applist
    return [struct.pack(">HH", markers[name], len(data) + 2) + data for name, data in found]


def _moved(index: bytes, size: int, shift: int) -> bytes:
    """A multi-picture index (CIPA DC-007), for a first image of `size` and the rest shifted."""
    file = io.BytesIO(index[8:])
    directory = ImageFileDirectory_v2(file.read(8))
    file.seek(directory.next)
    directory.load(file)
    old, entry = directory.get(0xB002, b""), ("<" if directory.prefix == b"II" else ">") + "4I"
    new = b"".join(
        struct.pack(entry, kind, *((length, start + shift) if start else (size, 0)), others)
        for kind, length, start, others in struct.iter_unpack(entry, old)
    )
    return index.replace(old, new)
