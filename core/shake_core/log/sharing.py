"""Who else is using a file."""

import os
import signal
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

_MOUNTS = Path("/proc/self/mountinfo")


def is_only_shake(file: FileIO) -> bool:
    """Try to keep every other shake from the file until it is closed, whichever home that one uses."""
    if sys.platform == "win32":  # There a file that someone else has open cannot be replaced anyway.
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # NFS gives no exclusive lock to a reader. The session's own lock still holds.
        pass
    return True


def has_writers(file: FileIO) -> bool | None:
    """Whether any process has the file open for writing, or None where that cannot be told.

    Linux grants a read lease only if none has.
    """
    if sys.platform != "linux":
        return None
    import fcntl

    try:
        # Whoever opens the file during the lease sends us a signal, and the usual one, SIGIO, would kill us.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True if _is_local(file) else None
    except OSError:
        return None
    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def _is_local(file: FileIO) -> bool:
    """NFS and SMB also refuse a lease when the server has not delegated the file, writers or none."""
    device = os.fstat(file.fileno()).st_dev
    wanted = f"{os.major(device)}:{os.minor(device)}"
    with suppress(OSError):
        for mount in _MOUNTS.read_text(errors="replace").splitlines():
            if mount.split()[2] == wanted:
                return not mount.partition(" - ")[2].startswith(("nfs", "cifs", "smb"))
    return True
