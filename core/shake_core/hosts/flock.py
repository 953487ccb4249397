"""Taking part in a host's own `flock`, on a file that is the host's to create and remove."""

import os
import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shake_core.hosts.host import Activity, Host
from shake_core.hosts.transcript import Transcript
from shake_core.model.errors import Held
from shake_core.store.home import Home

AVAILABLE = sys.platform != "win32"
_LOCK_TABLE = Path("/proc/locks")


@contextmanager
def flock(path: Path, *, wait: bool = False) -> Iterator[bool]:
    """Try to take the lock, and tell whether that worked."""
    import fcntl

    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            taken = os.path.samestat(os.fstat(descriptor), path.stat())
        except (BlockingIOError, FileNotFoundError):
            taken = False
        yield taken
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    if _LOCK_TABLE.exists():
        # Taking the lock, however briefly, would fail a resume at the same moment. Linux lets us look.
        inode = f":{path.stat().st_ino} "
        return any(inode in line and "FLOCK" in line for line in _LOCK_TABLE.read_text().splitlines())
    with flock(path) as taken:
        return not taken


class LockingHost(Host):
    """A host that holds a lock for as long as it has a session loaded."""

    @abstractmethod
    def lock_file(self, transcript: Transcript) -> Path | None:
        """None for a copy of a log, which the host cannot have open."""

    @contextmanager
    def _lock(self, path: Path) -> Iterator[bool]:
        with flock(path) as taken:
            yield taken

    def _is_working(self, transcript: Transcript) -> bool:
        """Whether the log shows work that has begun and not ended."""
        return transcript.in_turn

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        if (lock := self.lock_file(transcript)) is None or (AVAILABLE and not is_locked(lock)):
            return Activity.STOPPED
        if self._is_working(transcript):
            return Activity.BUSY
        return Activity.IDLE if AVAILABLE else Activity.UNKNOWN

    @contextmanager
    def hold(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        if (lock := self.lock_file(transcript)) is None:
            yield transcript.log.path
            return
        if not AVAILABLE:
            advice = "; schedule instead" if self.applies_live else ""
            raise Held(f"shake cannot take {self.title}'s lock on Windows, so nothing was written{advice}.")
        with self._lock(lock) as taken:
            if not taken:
                raise self.held()
            yield transcript.log.path

    def require_stopped(self, transcript: Transcript, home: Home) -> None:
        """Holding the lock is proof enough."""
