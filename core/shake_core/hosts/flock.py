"""Taking part in a host's own file lock, on a file that is the host's to create and remove."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_LOCK_TABLE = Path("/proc/locks")

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int, *, wait: bool) -> bool:
        """A lock on the first byte conflicts with the host's on the whole file. Waiting ends after 10 s."""
        try:
            msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        return True

    def _release(descriptor: int) -> None:
        """Closing the file would do, but Windows may take its time over that."""
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _take(descriptor: int, *, wait: bool) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        return True

    def _release(descriptor: int) -> None:
        """Closing the file would not do while a forked child still has it open."""
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def flock(path: Path, *, wait: bool = False) -> Iterator[bool]:
    """Try to take the lock, and tell whether that worked."""
    with ExitStack() as cleanup:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        cleanup.callback(os.close, descriptor)
        if taken := _take(descriptor, wait=wait):
            cleanup.callback(_release, descriptor)
        yield taken and _still_names(path, descriptor)


def _still_names(path: Path, descriptor: int) -> bool:
    """A lock on a file that the host has meanwhile removed keeps nobody out."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    if sys.platform == "linux" and _LOCK_TABLE.exists():
        # Taking the lock, however briefly, would fail a resume at the same moment. Linux lets us look.
        inode = f":{path.stat().st_ino} "
        return any(inode in line and "FLOCK" in line for line in _LOCK_TABLE.read_text().splitlines())
    with flock(path) as taken:
        return not taken
