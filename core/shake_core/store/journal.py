"""Finishing a write that was cut off in format 1, which saved each batch and then appended it in place."""

import re
from pathlib import Path

from shake_core.log.replacing import drop_draft, replace_end
from shake_core.model.errors import Refused
from shake_core.model.language import tr

_MAGIC = b"shake journal 1"


class Journal:
    def __init__(self, path: Path, log: Path) -> None:
        self._path = path
        self._log = log

    def interrupted(self) -> bool:
        return self._unfinished() is not None

    def tidy(self) -> None:
        """Drop what a killed write has left and nothing needs, since it holds log text."""
        drop_draft(self._log)
        if self._is_at_hand() and not self.interrupted():
            self._path.unlink(missing_ok=True)

    def recover(self) -> bool:
        """Finish a batch that was cut off, and say whether there was one."""
        if not self._is_at_hand():
            return False
        seen = self._log.stat()
        if unfinished := self._unfinished():
            replace_end(self._log, seen, *unfinished)
        self._path.unlink(missing_ok=True)
        return unfinished is not None

    def _is_at_hand(self) -> bool:
        """Whether there is a journal, and a log to hold it against. A host may have moved that for now."""
        return self._path.is_file() and self._log.exists()

    def _unfinished(self) -> tuple[int, bytes] | None:
        """The batch and its offset, if the log ends in a part of it and in nothing else."""
        if not self._is_at_hand():
            return None
        header, _, batch = self._path.read_bytes().partition(b"\n")
        magic, _, offset = header.rpartition(b" ")
        if magic != _MAGIC or not offset.isdigit():
            raise Refused(
                tr("{path} is damaged or from a newer shake; upgrade shake, or delete it.", path=self._path)
            )
        with self._log.open("rb") as log:
            log.seek(int(offset))
            tail = log.read(len(batch) + 1)
        return (int(offset), batch) if _is_part_of(batch, tail) else None


def _is_part_of(batch: bytes, tail: bytes) -> bool:
    """After a power cut, any stretch whose size reached the disk before its data did reads as NULs."""
    if not tail or len(tail) > len(batch) or tail == batch:
        return False
    return all(batch.startswith(run[0], run.start()) for run in re.finditer(rb"[^\0]+", tail))
