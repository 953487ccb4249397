"""A JSON Lines file, plain or in zstd frames, that is read as it grows and never held in memory."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from shake_core.log import frames
from shake_core.log.damage import Damage, LineError, what_is_wrong
from shake_core.log.frames import MAX_FRAME, Frames
from shake_core.log.replacing import identity, replace_end
from shake_core.model.callbacks import Progress
from shake_core.model.errors import Held, LogError
from shake_core.model.language import tr, tr_later
from shake_core.model.records import Record, parse, parse_exactly

MAX_LINE = 128 << 20
MAX_SKIPPED = 100_000
"""How many more blank or damaged lines than records a log may have."""
MAX_EXPANSION = 100
"""Beyond `MAX_FRAME` in all, a log may unpack to this many times its size."""

_UTF16 = tr_later("{path} is saved as UTF-16; save it as UTF-8 and try again.")
_FOREIGN = {
    b"\xff\xfe": _UTF16,
    b"\xfe\xff": _UTF16,
    b"\x1f\x8b": tr_later("{path} is a gzip archive; unpack it and try again."),
    b"PK": tr_later("{path} is a zip archive; unpack it and try again."),
}
_MAX_LEADING_DAMAGE = 3
"""A file with more bad lines than this before its first record is no log."""
_WITNESS = 256


class Place(Struct, frozen=True, gc=False):
    """Where a record lies. In a compressed log, `offset` counts from the start of the unpacked frame."""

    log: "LogFile"
    line: int
    frame: int
    offset: int
    length: int

    @property
    def drafted(self) -> bool:
        """Whether it is only being rehearsed."""
        return self.log.is_drafted(self)

    def fetch(self) -> Record:
        """A fresh, exact copy of the record, which the caller may change."""
        try:
            record: Record = parse_exactly(self.log.mend(self.log.line_at(self)))
        except (ValueError, RecursionError):
            problem = tr("has changed since it was read, or is nested too deeply")
            raise self.log.error(self.line, problem) from None
        return record


class _Draft(Struct, frozen=True):
    """Lines that have been read as if they were in the file."""

    start: int
    lines: bytes


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.end = 0
        """The offset after the last whole record or frame that was read."""
        self.torn = False
        self.unterminated = False
        """The last record is whole but has no newline."""
        self.damaged: list[Damage] = []
        """The lines that were left out."""
        self.mend: Callable[[bytes], bytes] = bytes
        """What the host makes of a line before it parses it."""
        self._lines = self._records = self._skipped = 0
        self._unpacked = 0
        self._frame = (-1, b"")
        self._draft: _Draft | None = None
        self._seen: os.stat_result | None = None
        self._witness = b""
        with self._open() as file:
            magic = file.read(4)
        self.compressed = magic == frames.MAGIC
        if cause := _FOREIGN.get(magic[:2]):
            raise LogError(tr(cause, path=path))

    def error(self, line: int, problem: str) -> LineError:
        """`problem` is translated, and worded to follow "Line 7"."""
        return LineError(self.path, line, problem)

    def has_news(self) -> bool:
        now, seen = self.path.stat(), self._seen
        return seen is None or identity(now) != identity(seen)

    def was_rewritten(self) -> bool:
        """Whether the file is no longer what was read plus more."""
        now, seen = self.path.stat(), self._seen
        if seen is None or identity(now) == identity(seen):
            return False
        # An editor's new file has a new time. Only shake puts a longer one in place and keeps the old time.
        same_log = now.st_ino == seen.st_ino or now.st_mtime_ns == seen.st_mtime_ns
        with self._open() as file:
            return not same_log or now.st_size <= seen.st_size or self._tail(file) != self._witness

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
        if self.damaged and not self._records:
            raise self._first_damage()

    def rehearse(self, lines: bytes) -> Iterator[tuple[Record, Place]]:
        """Read these lines as if they had been appended. Only `commit` makes the log fit to follow again."""
        self._draft = _Draft(self.end, self._separated(lines))
        return self._read_lines(BytesIO(self._draft.lines), self.end if self.compressed else -1, lambda: None)

    def commit(self) -> None:
        """Write the lines that were rehearsed, provided that the file is still exactly what was read."""
        draft, seen = self._draft, self._seen
        assert draft
        assert seen
        if draft.start != seen.st_size:
            raise Held(tr("The log ends in an unfinished record, so nothing was written; try again."))
        data = frames.pack(draft.lines) if self.compressed else draft.lines
        self._seen = replace_end(self.path, seen, draft.start, data)
        self._witness = (self._witness + data[-_WITNESS:])[-_WITNESS:]
        self.end, self._draft = draft.start + len(data), None

    def pack(self, lines: bytes) -> bytes:
        """The bytes that add these lines to the log."""
        lines = self._separated(lines)
        return frames.pack(lines) if self.compressed else lines

    def is_drafted(self, place: Place) -> bool:
        start = place.frame if self.compressed else place.offset
        return self._draft is not None and start >= self._draft.start

    def line_at(self, place: Place) -> bytes:
        offset = place.offset
        if self._draft and place.drafted:
            data, offset = self._draft.lines, offset if self.compressed else offset - self._draft.start
        elif self.compressed:
            data = self._frame_at(place.frame)
        else:
            with self._open() as file:
                file.seek(offset)
                return file.read(place.length)
        return data[offset : offset + place.length]

    def _separated(self, lines: bytes) -> bytes:
        return b"\n" + lines if self.unterminated else lines

    def _frame_at(self, start: int) -> bytes:
        if self._frame[0] != start:
            with self._open() as file:
                file.seek(start)
                try:
                    self._frame = (start, Frames(file).unpack())
                except (frames.Broken, frames.Unfinished, frames.TooLarge):
                    return b""
        return self._frame[1]

    def _open(self) -> BinaryIO:
        return self.path.open("rb", buffering=1 << 16)

    def _tail(self, file: BinaryIO) -> bytes:
        file.seek(max(0, self.end - _WITNESS))
        return file.read(min(self.end, _WITNESS))

    def _read_frames(self, file: BinaryIO, report: Callable[[], None]) -> Iterator[tuple[Record, Place]]:
        reader, size, earlier = Frames(file), os.fstat(file.fileno()).st_size, self._unpacked
        while self.end < size and not self.torn:
            try:
                data = reader.unpack()
            except (frames.Broken, frames.Unfinished, frames.TooLarge) as fault:
                data = b""
                self._pass_bad_frame(file, reader, fault)
            self._unpacked = earlier + reader.unpacked
            if self._unpacked > MAX_FRAME + MAX_EXPANSION * file.tell():
                problem = tr("unpacks to over {limit} times the file's size", limit=MAX_EXPANSION)
                raise self.error(self._lines + 1, problem)
            yield from self._read_lines(BytesIO(data), self.end, report)
            if not self.torn:
                self.end = file.tell()

    def _pass_bad_frame(self, file: BinaryIO, reader: Frames, fault: Exception) -> None:
        """Leave the file at the next whole frame, or else at its end."""
        problem = tr("lies in a damaged zstd frame")
        if isinstance(fault, frames.TooLarge):
            problem = tr(
                "lies in a frame that unpacks to more than the limit of {limit} MiB", limit=MAX_FRAME >> 20
            )
        if not self._records and not isinstance(fault, frames.Unfinished):
            raise self.error(1, problem)
        if (following := reader.next_whole(self.end)) is not None:
            file.seek(following)
        else:
            # A power cut leaves NULs where the file's size reached the disk and its data did not.
            file.seek(-2, os.SEEK_END)
            self.torn = file.read(2) == b"\0\0" or isinstance(fault, frames.Unfinished)
        if not self.torn:
            self._skip(Damage(self._lines + 1, problem, garbled=False))
            self._lines += 1

    def _read_lines(
        self, file: BinaryIO, frame: int, report: Callable[[], None]
    ) -> Iterator[tuple[Record, Place]]:
        end = self.end if frame < 0 else 0
        while line := file.readline(MAX_LINE + 1):
            offset, length, whole = end, len(line), line[-1] == 10
            number = self._lines + 1
            if length > MAX_LINE:
                problem = tr("is longer than the limit of {limit} MiB", limit=MAX_LINE >> 20)
                record: Record | Damage | None = Damage(number, problem, garbled=False)
                while not whole and (line := file.readline(1 << 20)):
                    length, whole = length + len(line), line[-1] == 10
            else:
                record = self._parse(line, number)
            if type(record) is not dict:
                if isinstance(record, Damage) and not whole:
                    if frame >= 0:  # The rest of it may be in the next frame, where a host would find it.
                        record = Damage(number, record.problem, garbled=False)
                    elif self._records or (record.garbled and b"}\r{" not in line):
                        self.torn = True
                        return
                self._skip(record if isinstance(record, Damage) else None, line)
            end += length
            self._lines += whole
            self.unterminated = not whole
            if frame < 0:
                self.end = end
            if not number & 31:
                report()
            if type(record) is dict:
                self._records += 1
                yield record, Place(self, number, frame, offset, length)

    def _parse(self, line: bytes, number: int) -> Record | Damage | None:
        """None for a blank line."""
        try:
            try:
                record = parse(line)
            except ValueError:
                if not line.removeprefix(BOM_UTF8).strip():
                    return None
                record = parse(self.mend(line))
        except RecursionError:
            return Damage(number, tr("is nested deeper than the limit of about 1,000 levels"), garbled=False)
        except ValueError as error:
            return Damage(number, what_is_wrong(line, error))
        return record if type(record) is dict else Damage(number, tr("is not a JSON object"))

    def _skip(self, damage: Damage | None, line: bytes = b"") -> None:
        """Pass over a line, unless it shows that the file is no log."""
        if damage:
            self.damaged.append(damage)
            if not self._records and (len(self.damaged) > _MAX_LEADING_DAMAGE or line.strip() == b"["):
                raise self._first_damage()
        self._skipped += 1
        if self._skipped > MAX_SKIPPED + self._records:
            problem = tr("makes {limit} more damaged or blank lines than records", limit=f"{MAX_SKIPPED:,}")
            raise self.error(self._lines + 1, problem)

    def _first_damage(self) -> LineError:
        return self.error(self.damaged[0].line, self.damaged[0].problem)


def _report(progress: Progress | None, file: BinaryIO, size: int) -> None:
    if progress:
        progress(min(1.0, file.tell() / size))
