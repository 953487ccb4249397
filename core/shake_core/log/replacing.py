"""Adding to a log by putting a longer copy in its place. A kill or a power cut leaves one or the other.

No host takes half an append well. Even DSH, which drops an unfinished frame, keeps its whole lines, and
will not open a log that a power cut has left ending in NULs.
"""

import os
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path

from shake_core.log import drafts
from shake_core.log.sharing import has_writers, is_only_shake
from shake_core.model.errors import Held, Refused, Unconfirmed
from shake_core.model.language import tr

PATIENCE = 2.0
"""How many seconds another program gets to close the log."""

_CHUNK = 1 << 20
_POLL = 0.02


def replace_end(path: Path, seen: os.stat_result, keep: int, data: bytes) -> os.stat_result:
    """Make the log its first `keep` bytes plus `data`, provided that it is still as `seen`.

    The result describes the new file as it was written, before anyone else could add to it.
    """
    path = path.resolve()
    try:
        # A rename asks only the folder for permission, but a log that is read-only must stay as it is.
        os.close(os.open(path, os.O_WRONLY))
        with FileIO(path) as old:
            _require_sole_use(path, old)
            _require_unchanged(path, seen)
            with drafts.beside(path, old) as draft:
                while left := keep - old.tell():
                    if not (chunk := old.read(min(left, _CHUNK))):
                        raise _changed()
                    write_all(draft.descriptor, chunk)
                write_all(draft.descriptor, data)
                written = draft.finish(seen)
                _require_no_writers(path, old)
                _require_unchanged(path, seen)
                if os.name == "nt":  # Windows replaces no file that is open, to us or to anyone else.
                    old.close()
                draft.put_in_place()
                if not old.closed:
                    _carry_over(old, seen.st_size, draft.descriptor, path)
    except OSError as error:
        raise unwritable(path, error) from None
    drafts.sync_folder(path.parent)
    return written


def unwritable(path: Path | str, error: OSError) -> Refused:
    return Refused(
        tr(
            "Could not write {path} ({cause}); the log is unchanged, so put that right and try again.",
            path=path,
            cause=error.strerror,
        )
    )


def drop_draft(path: Path) -> None:
    """Delete the copy that a killed write may have left, since it holds the log's text."""
    with suppress(OSError):
        if os.path.lexists(draft := drafts.name_for(path.resolve())):
            with FileIO(path) as log:
                if is_only_shake(log):
                    draft.unlink()


def write_all(descriptor: int, data: bytes) -> None:
    left = memoryview(data)
    while left:
        left = left[os.write(descriptor, left) :]


def identity(stat: os.stat_result) -> tuple[int, int, int]:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _require_sole_use(path: Path, old: FileIO) -> None:
    if not is_only_shake(old):
        raise Held(tr("Another shake is writing this log, so nothing was written; try again."))
    if os.fstat(old.fileno()).st_nlink > 1:
        raise Refused(
            tr(
                "{path} has a hard link elsewhere, and a write would part the two, so nothing was written; "
                "make the other a copy or a symbolic link.",
                path=path,
            )
        )


def _require_unchanged(path: Path, seen: os.stat_result) -> None:
    if identity(path.stat()) != identity(seen):
        raise _changed()


def _changed() -> Held:
    return Held(tr("The log grew or changed while shake was working, so nothing was written; try again."))


def _require_no_writers(path: Path, old: FileIO) -> None:
    """Whoever kept the old file open would go on writing to a file that no longer has a name."""
    if not _writers_leave(old):
        raise Held(
            tr("Another program has {path} open for writing, so nothing was written; close it.", path=path)
        )


def _writers_leave(old: FileIO) -> bool:
    deadline = time.monotonic() + PATIENCE
    while (writers := has_writers(old)) and time.monotonic() < deadline:
        time.sleep(_POLL)
    if writers is None:  # The system does not tell, so allow for a write that is under way.
        time.sleep(_POLL)
    return not writers


def _carry_over(old: FileIO, offset: int, new: int, path: Path) -> None:
    """Pass on what came in through a descriptor that was opened just before the rename."""
    try:
        left = _writers_leave(old)
        old.seek(offset)
        if late := old.readall():
            write_all(new, late)
            os.fsync(new)
    except OSError:
        left = False
    if not left:
        raise Unconfirmed(
            tr(
                "Another program opened {path} during the write, and what it adds may not reach the log; "
                "quit it and check with `shake plan`.",
                path=path,
            )
        )
