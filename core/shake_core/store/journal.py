"""Appending to a log so that it ends up either as it was or with the whole batch.

The batch is saved before the first byte of it reaches the log. A write that fails is taken back. One that is
cut off by a kill or a power failure is finished by the next run, if the log still ends where it stopped.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shake_core.model.errors import Held, Refused
from shake_core.store.files import write_atomically

WRITING = threading.Lock()
"""Held while bytes go to a log. A program with threads takes it before it lets a signal end the process."""

_MAGIC = b"shake journal 1"


class Journal:
    def __init__(self, path: Path, log: Path) -> None:
        self._path = path
        self._log = log

    def append(self, offset: int, batch: bytes) -> None:
        """Add the batch to the log, which must be `offset` bytes long, and return once it is on disk."""
        try:
            write_atomically(self._path, b"%s %d\n%s" % (_MAGIC, offset, batch))
            self._write(offset, batch)
        except OSError as error:
            raise Refused(
                f"Could not write {error.filename or self._log} ({error.strerror}); "
                "the log is unchanged, so put that right and try again."
            ) from None
        finally:
            self.tidy()

    def interrupted(self) -> bool:
        return self._remainder() is not None

    def tidy(self) -> None:
        """Drop a saved batch that is no longer needed, since it holds log text."""
        if not self.interrupted():
            self._path.unlink(missing_ok=True)

    def recover(self) -> bool:
        """Finish a batch that was cut off, and say whether there was one."""
        if remainder := self._remainder():
            self._write(*remainder)
        self._path.unlink(missing_ok=True)
        return remainder is not None

    def _remainder(self) -> tuple[int, bytes] | None:
        if not self._path.is_file():
            return None
        header, _, batch = self._path.read_bytes().partition(b"\n")
        magic, _, offset = header.rpartition(b" ")
        if magic != _MAGIC:
            raise Refused(f"{self._path} is damaged or from a newer shake; upgrade shake, or delete it.")
        with self._log.open("rb") as log:
            log.seek(int(offset))
            written = log.read(len(batch))
        if 0 < len(written) < len(batch) and batch.startswith(written):
            return int(offset) + len(written), batch[len(written) :]
        return None

    def _write(self, offset: int, data: bytes) -> None:
        descriptor = os.open(self._log, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        written = 0
        try:
            if os.fstat(descriptor).st_size != offset:
                raise Held("The log grew while shake was working, so nothing was written; try again.")
            with WRITING, _uninterrupted():
                while written < len(data):
                    written += os.write(descriptor, memoryview(data)[written:])
            os.fsync(descriptor)
        except OSError:
            if written and os.fstat(descriptor).st_size == offset + written:
                os.ftruncate(descriptor, offset)
            raise
        finally:
            os.close(descriptor)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Make Ctrl-C, a closed terminal and a polite kill wait, since each would end a write halfway."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(
        signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT}
    )
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
