"""A JSON Lines file, plain or in zstd frames, that is read as it grows and never held in memory."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from shake_core.model.callbacks import Progress
from shake_core.model.errors import LogError
from shake_core.model.records import Record, parse, parse_exactly

MAX_LINE = 128 << 20
MAX_FRAME = 256 << 20
MAX_BLANKS = 100_000
MAX_EXPANSION = 100
"""Beyond `MAX_FRAME` in all, a log may unpack to this many times its size."""

_ZSTD = b"\x28\xb5\x2f\xfd"
_FOREIGN = {
    b"\xff\xfe": "is saved as UTF-16; save it as UTF-8",
    b"\xfe\xff": "is saved as UTF-16; save it as UTF-8",
    b"\x1f\x8b": "is a gzip archive; unpack it",
    b"PK": "is a zip archive; unpack it",
}
_BLANK = object()
_SLICE = 8192
_WITNESS = 256
_DRAFT = 2**62
"""Stands for the frame of lines that are not in the file."""


class Place(Struct, frozen=True, gc=False):
    """Where a record lies. In a compressed log, `offset` counts from the start of the unpacked frame."""

    log: "LogFile"
    line: int
    frame: int
    offset: int
    length: int

    def fetch(self) -> Record:
        """A fresh, exact copy of the record, which the caller may change."""
        try:
            record: Record = parse_exactly(self.log.line_at(self))
        except (ValueError, RecursionError):
            raise self.log.error(
                self.line, "has changed since it was read, or is nested too deeply"
            ) from None
        return record


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.end = 0
        """The offset after the last whole record or frame that was read."""
        self.torn = False
        self.unterminated = False
        """The last record is whole but has no newline."""
        self._lines = self._blanks = 0
        self._unpacked = 0
        self._frame = (-1, b"")
        self._draft = b""
        self._seen: os.stat_result | None = None
        self._witness = b""
        with self._open() as file:
            magic = file.read(4)
        self.compressed = magic == _ZSTD
        if cause := _FOREIGN.get(magic[:2]):
            raise LogError(f"{path} {cause} and try again.")

    def error(self, line: int, problem: str) -> LogError:
        return LogError(f"Line {line:,} of {self.path} {problem}; shake left the log as it is.")

    def has_news(self) -> bool:
        now, seen = self.path.stat(), self._seen
        return seen is None or _identity(now) != _identity(seen)

    def was_rewritten(self) -> bool:
        """Whether the file is no longer what was read plus more."""
        now, seen = self.path.stat(), self._seen
        if seen is None or _identity(now) == _identity(seen):
            return False
        with self._open() as file:
            return (
                now.st_ino != seen.st_ino or now.st_size <= seen.st_size or self._tail(file) != self._witness
            )

    def read(self, progress: Progress | None = None) -> Iterator[tuple[Record, Place]]:
        """The records added since the last call. An unfinished one at the end is left for the next."""
        with self._open() as file:
            self._seen = os.fstat(file.fileno())
            size = self._seen.st_size or 1
            report = partial(_report, progress, file, size)
            file.seek(self.end)
            self.torn = False
            if self.compressed:
                yield from self._read_frames(file, report)
            else:
                yield from self._read_lines(file, -1, report)
            self._witness = self._tail(file)

    def rehearse(self, lines: bytes) -> Iterator[tuple[Record, Place]]:
        """Read these lines as if they had been appended."""
        self._draft = lines
        return self._read_lines(BytesIO(lines), _DRAFT, lambda: None)

    def pack(self, lines: bytes) -> bytes:
        """The bytes that add these lines to the log."""
        if self.unterminated:
            lines = b"\n" + lines
        if not self.compressed:
            return lines
        import zstandard

        return zstandard.ZstdCompressor(write_checksum=True).compress(lines)

    def line_at(self, place: Place) -> bytes:
        if place.frame < 0:
            with self._open() as file:
                file.seek(place.offset)
                return file.read(place.length)
        start, data = (_DRAFT, self._draft) if place.frame == _DRAFT else self._frame
        if start != place.frame:
            with self._open() as file:
                file.seek(place.frame)
                data = next(self._frames(file), b"")
            self._frame = (place.frame, data)
        return data[place.offset : place.offset + place.length]

    def _open(self) -> BinaryIO:
        return self.path.open("rb", buffering=1 << 16)

    def _tail(self, file: BinaryIO) -> bytes:
        file.seek(max(0, self.end - _WITNESS))
        return file.read(min(self.end, _WITNESS))

    def _read_frames(self, file: BinaryIO, report: Callable[[], None]) -> Iterator[tuple[Record, Place]]:
        for data in self._frames(file):
            self._unpacked += len(data)
            if self._unpacked > MAX_FRAME + MAX_EXPANSION * file.tell():
                raise self.error(self._lines + 1, f"unpacks to over {MAX_EXPANSION} times the file's size")
            yield from self._read_lines(BytesIO(data), self.end, report)
            self.end = file.tell()
        self.torn = file.tell() > self.end

    def _read_lines(
        self, file: BinaryIO, frame: int, report: Callable[[], None]
    ) -> Iterator[tuple[Record, Place]]:
        end = file.tell()
        while line := file.readline(MAX_LINE + 1):
            offset, length, whole = end, len(line), line[-1] == 10
            number = self._lines + 1
            if length > MAX_LINE:
                raise self.error(number, f"is longer than the limit of {MAX_LINE >> 20} MiB")
            try:
                record = parse(line)
            except RecursionError:
                raise self.error(number, "is nested deeper than the limit of about 1,000 levels") from None
            except ValueError as error:
                if line.removeprefix(BOM_UTF8).strip():
                    if whole or frame >= 0 or b"}\r{" in line:
                        raise self.error(number, _what_is_wrong(line, error)) from None
                    self.torn = True
                    return
                record, self._blanks = _BLANK, self._blanks + 1
                if self._blanks > MAX_BLANKS + number - self._blanks:
                    raise self.error(number, f"makes {MAX_BLANKS:,} more blank lines than records") from None
            end += length
            self._lines += whole
            self.unterminated = not whole
            if frame < 0:
                self.end = end
            if not number & 31:
                report()
            if type(record) is dict:
                yield record, Place(self, number, frame, offset, length)
            elif record is not _BLANK:
                raise self.error(number, "is not a JSON object")

    def _frames(self, file: BinaryIO) -> Iterator[bytes]:
        """Each whole frame from here on, leaving the file at that frame's end."""
        import zstandard

        decompressor = zstandard.ZstdDecompressor()
        while True:
            frame, data = decompressor.decompressobj(), BytesIO()
            while not frame.eof:
                if not (packed := file.read(_SLICE)):
                    return
                try:
                    data.write(frame.decompress(packed))
                except zstandard.ZstdError as error:
                    raise self.error(self._lines + 1, f"lies in a damaged zstd frame ({error})") from None
                if data.tell() > MAX_FRAME:
                    problem = f"lies in a frame that unpacks to more than the limit of {MAX_FRAME >> 20} MiB"
                    raise self.error(self._lines + 1, problem)
            file.seek(-len(frame.unused_data), os.SEEK_CUR)
            yield data.getvalue()


def _what_is_wrong(line: bytes, error: ValueError) -> str:
    if b"}\r{" in line:
        return "holds several records with bare carriage returns between them, not newlines"
    if line.strip() in (b"[", b"{"):
        return "starts JSON that is laid out over many lines, where a log has one record a line"
    cause = "UTF-8" if isinstance(error, UnicodeError) else "JSON"
    return f"is not valid {cause}, so the session cannot be read whole"


def _identity(stat: os.stat_result) -> tuple[int, int, int]:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _report(progress: Progress | None, file: BinaryIO, size: int) -> None:
    if progress:
        progress(min(1.0, file.tell() / size))
