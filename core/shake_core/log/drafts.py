"""The file that is written beside a log and then takes its place, with its owner, mode and time."""

import hashlib
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

_FLAGS = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
_NEW_FILE = _FLAGS | os.O_CREAT | os.O_EXCL
_DESCRIPTORS = Path("/proc/self/fd")
_ACL = "system.posix_acl_access"


def name_for(log: Path) -> Path:
    """It has neither the log's id nor its ending, so no host takes it for a session."""
    return log.with_name(f".shake-{hashlib.sha256(os.fsencode(log.name)).hexdigest()[:16]}.tmp")


class Draft:
    """On Linux it has no name until the last moment, so that a kill leaves nothing behind."""

    def __init__(self, log: Path) -> None:
        self._log, self._name = log, name_for(log)
        self._name.unlink(missing_ok=True)
        nameless = _open_nameless(log.parent)
        self._nameless = nameless is not None
        self.descriptor = nameless if nameless is not None else os.open(self._name, _NEW_FILE, 0o600)
        self._open = True
        self._placed = False

    def finish(self, old: os.stat_result) -> os.stat_result:
        """Hosts continue the session with the newest time, and a shake must not make this one the newest."""
        target = self.descriptor if os.utime in os.supports_fd else self._name
        os.fsync(self.descriptor)
        os.utime(target, ns=(old.st_atime_ns, old.st_mtime_ns))
        return os.fstat(self.descriptor)

    def put_in_place(self) -> None:
        if self._nameless:
            # Given a folder's descriptor, which an absolute path ignores, Python follows the link in /proc.
            os.link(_DESCRIPTORS / str(self.descriptor), self._name, src_dir_fd=self.descriptor)
        if os.name == "nt":
            self._close()
        self._name.replace(self._log)
        self._placed = True

    def discard(self) -> None:
        self._close()
        if not self._placed:
            self._name.unlink(missing_ok=True)

    def _close(self) -> None:
        if self._open:
            self._open = False
            os.close(self.descriptor)


@contextmanager
def beside(log: Path, old: FileIO) -> Iterator[Draft]:
    draft = Draft(log)
    try:
        _copy_permissions(old.fileno(), draft.descriptor)
        yield draft
    finally:
        draft.discard()


def sync_folder(folder: Path) -> None:
    """Make a rename last. Where that fails, a power cut brings the old file back, which is whole too."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _open_nameless(folder: Path) -> int | None:
    """None where the system or the file system has no such files, or no way to name one later."""
    if sys.platform == "linux" and _DESCRIPTORS.is_dir():
        with suppress(OSError):
            return os.open(folder, _FLAGS | os.O_TMPFILE, 0o600)
    return None


def _copy_permissions(old: int, new: int) -> None:
    if sys.platform == "win32":
        return
    wanted, given = os.fstat(old), os.fstat(new)
    if (wanted.st_uid, wanted.st_gid) != (given.st_uid, given.st_gid):
        os.fchown(new, wanted.st_uid, wanted.st_gid)
    _copy_attributes(old, new)
    os.fchmod(new, stat.S_IMODE(wanted.st_mode))


def _copy_attributes(old: int, new: int) -> None:
    if sys.platform != "linux":
        return
    names: list[str] = []
    with suppress(OSError):
        names = os.listxattr(old)
        os.removexattr(new, _ACL)  # Inherited from the folder, it could let in more people than the log does.
    for name in names:
        # Without its ACL, the mode would give the whole group what was meant for a few.
        with suppress(*() if name == _ACL else (OSError,)):
            os.setxattr(new, name, os.getxattr(old, name))
