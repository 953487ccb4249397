"""The size of an image or a document that a log holds in base64."""

import re
import zlib
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO

from shake_core.model.context import Media

PDF = "application/pdf"

_HEAD = 1 << 12
"""The base64 characters that hold an image's size, unless a JPEG has much metadata before it."""

_PAGE = re.compile(rb"/Type\s*/Page(?![A-Za-z])")
_OBJECT_STREAM = re.compile(rb"/Type\s*/ObjStm.{0,400}?stream\r?\n", re.DOTALL)
_MAX_STREAM = 1 << 22


def measure(base64: str, media_type: str) -> Media:
    """What cannot be read has an unknown size, since a bad file must not keep its session from opening."""
    if media_type == PDF:
        return Media(pages=_count_pages(_decode(base64)))
    return _image_size(_decode(base64[:_HEAD])) or _image_size(_decode(base64)) or Media()


def _decode(base64: str) -> bytes:
    try:
        return a2b_base64(base64 + "==")
    except ValueError:
        return b""


def _image_size(data: bytes) -> Media | None:
    import imagesize  # type: ignore[import-untyped]

    width, height = imagesize.get(BytesIO(data), exif_rotation=False)
    return Media(int(width), int(height)) if width > 0 and height > 0 else None


def _count_pages(pdf: bytes) -> int:
    """Counts page objects. Importing a PDF library would take as long as the rest of a repeated plan."""
    return sum(len(_PAGE.findall(objects)) for objects in (pdf, *_packed_objects(pdf)))


def _packed_objects(pdf: bytes) -> Iterator[bytes]:
    """Since PDF 1.5, most writers pack the page objects into compressed streams."""
    for stream in _OBJECT_STREAM.finditer(pdf):
        with suppress(zlib.error):
            packed = pdf[stream.end() : pdf.find(b"endstream", stream.end())]
            yield zlib.decompressobj().decompress(packed, _MAX_STREAM)
