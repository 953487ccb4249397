"""Copies of original records, for hosts whose forks and clean-ups drop them from the log.

A copy is named by its own checksum. That name stands in the stamps of each log that needs it, so a copy
can go once no log holds its name.
"""

import hashlib
import mmap
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from shake_core.model.errors import ShakeError
from shake_core.model.records import Record, encode_lines, parse_exactly
from shake_core.store.files import FORMAT, load, store, write_atomically

_GRACE_SECONDS = 3600
"""A copy is saved before the log names it, so a young one is never dropped."""


class _Holder(Struct):
    """The log in which a copy's name was last seen."""

    log: str
    inode: int = 0
    size: int = 0


class Vault:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._opened: tuple[str, dict[str, bytes]] = ("", {})

    @staticmethod
    def pack(records: Mapping[str, Record]) -> tuple[str, bytes]:
        """A copy's name and content."""
        data = encode_lines([{"format": FORMAT, "keys": list(records)}, *records.values()])
        return _name(data), data

    def keep(self, name: str, data: bytes, log: Path) -> None:
        import zstandard

        store(self._folder / f"{name}.json", _Holder(str(log)))
        write_atomically(self._folder / f"{name}.zst", zstandard.compress(data))

    def record(self, name: str, key: str) -> Record | None:
        """One record of a copy, if the copy is there and whole."""
        if name != self._opened[0] and name.isalnum():
            self._opened = (name, self._open(name))
        line = self._opened[1].get(key) if name == self._opened[0] else None
        return parse_exactly(line) if line else None

    def sweep(self, logs: Iterable[Path]) -> None:
        """Drop the copies that no log needs: none of these, and none near where the copy was last seen."""
        known: list[Path] | None = None
        for note in self._folder.glob("*.json"):
            with suppress(OSError, ShakeError):  # Whatever cannot be checked is kept.
                holder = load(note, _Holder)
                if holder is None or time.time() - note.stat().st_mtime < _GRACE_SECONDS:
                    continue
                last = Path(holder.log)
                if _has_only_grown(last, holder) or not last.parent.parent.is_dir():
                    continue
                known = list(logs) if known is None else known
                self._settle(note, [last, *known, *last.parent.parent.glob("*/*.jsonl")])

    def _settle(self, note: Path, logs: list[Path]) -> None:
        for log in dict.fromkeys(logs):
            if log.is_file() and (stat := log.stat()).st_size:
                with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    if content.find(note.stem.encode()) >= 0:
                        store(note, _Holder(str(log), stat.st_ino, stat.st_size))
                        return
        note.with_suffix(".zst").unlink(missing_ok=True)
        note.unlink()

    def _open(self, name: str) -> dict[str, bytes]:
        import zstandard

        try:
            data = zstandard.decompress((self._folder / f"{name}.zst").read_bytes())
        except (FileNotFoundError, zstandard.ZstdError):
            return {}
        if _name(data) != name:
            return {}
        header, *lines = data.split(b"\n")
        return dict(zip(parse_exactly(header)["keys"], lines, strict=False))


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _has_only_grown(log: Path, holder: _Holder) -> bool:
    return log.exists() and (stat := log.stat()).st_ino == holder.inode and stat.st_size >= holder.size
