"""The zstd frames of a compressed log."""

import os
from io import BytesIO
from typing import BinaryIO

MAGIC = b"\x28\xb5\x2f\xfd"
MAX_FRAME = 256 << 20

_SLICE = 8192
_MAX_FALSE_STARTS = 8


class Broken(Exception):
    """The bytes are no zstd frame."""


class Unfinished(Exception):
    """The file ends inside the frame."""


class TooLarge(Exception):
    """The frame unpacks to more than `MAX_FRAME`."""


class Frames:
    def __init__(self, file: BinaryIO) -> None:
        import zstandard

        self._file = file
        self._decompressor = zstandard.ZstdDecompressor()
        self._error = zstandard.ZstdError
        self.unpacked = 0
        """How many bytes have come out, those of frames that then failed included."""

    def unpack(self) -> bytes:
        """The frame that starts here, leaving the file at its end."""
        frame, data = self._decompressor.decompressobj(), BytesIO()
        while not frame.eof:
            if not (packed := self._file.read(_SLICE)):
                raise Unfinished
            try:
                self.unpacked += data.write(frame.decompress(packed))
            except self._error:
                raise Broken from None
            if data.tell() > MAX_FRAME:
                raise TooLarge
        self._file.seek(-len(frame.unused_data), os.SEEK_CUR)
        return data.getvalue()

    def next_whole(self, after: int) -> int | None:
        """Where the first whole frame behind a bad one starts."""
        start: int | None = after
        for _ in range(_MAX_FALSE_STARTS):
            if start is None or (start := self._find_magic(start + 1)) is None:
                break
            self._file.seek(start)
            try:
                self.unpack()
            except (Broken, Unfinished, TooLarge):
                continue
            return start
        return None

    def _find_magic(self, offset: int) -> int | None:
        while True:
            self._file.seek(offset)
            window = self._file.read(_SLICE + len(MAGIC) - 1)
            if (found := window.find(MAGIC)) >= 0:
                return offset + found
            if len(window) <= _SLICE:
                return None
            offset += _SLICE


def pack(lines: bytes) -> bytes:
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compress(lines)
