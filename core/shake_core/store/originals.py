"""Copies of original records, for hosts whose forks and clean-ups drop them from the log.

A copy is named by its own checksum, and that name stands in the stamps of each log that needs it. shake notes
every such log that it opens. A copy that none of them needs is marked, and goes some weeks later.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

from shake_core.model.errors import ShakeError
from shake_core.model.records import Record, encode_lines, parse_exactly
from shake_core.store.files import FORMAT, write_atomically
from shake_core.store.holders import Holders, copies_named_in

GRACE_SECONDS = 28 * 86_400
"""The time that a log has to turn up again after it was moved."""


class Vault:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._holders = Holders(folder)
        self._opened: tuple[str, dict[str, bytes]] = ("", {})
        self._noted: set[str] = set()

    @staticmethod
    def pack(records: Mapping[str, Record]) -> tuple[str, bytes]:
        """A copy's name and content."""
        data = encode_lines([{"format": FORMAT, "keys": list(records)}, *records.values()])
        return _name(data), data

    def keep(self, name: str, data: bytes, log: Path) -> None:
        """Save a copy that the log is about to name."""
        import zstandard

        self._holders.add(log, {name})
        self._mark(name).unlink(missing_ok=True)
        write_atomically(self._copy(name), zstandard.compress(data))

    def seen_in(self, log: Path, names: Iterable[str]) -> None:
        """Note that this log needs these copies. A store that cannot be written must not stop a reading."""
        if new := {name for name in names if name.isalnum()} - self._noted:
            with suppress(OSError, ShakeError):
                if saved := {name for name in new if self._copy(name).exists()}:
                    self._holders.add(log, saved)
                for name in saved:
                    self._mark(name).unlink(missing_ok=True)
                self._noted |= new

    def record(self, name: str, key: str) -> Record | None:
        """One record of a copy, if the copy is there and whole."""
        if not name.isalnum():
            return None
        if name != self._opened[0]:
            self._opened = (name, self._open(name))
        line = self._opened[1].get(key)
        return parse_exactly(line) if line else None

    def sweep(self, logs: Iterable[Path]) -> None:
        """Drop the copies that have long been unneeded. `logs` are searched first, for forks never opened."""
        with suppress(OSError, ShakeError):  # Whatever cannot be checked is kept.
            names = {copy.stem for copy in self._folder.glob("*.zst")}
            needed = self._holders.needed()
            for name in names & needed:
                self._mark(name).unlink(missing_ok=True)
            if due := {name for name in names - needed if self._is_due(name)}:
                for name in due - self._search(due, chain(logs, self._holders.neighbours())):
                    self._copy(name).unlink(missing_ok=True)
                    self._mark(name).unlink(missing_ok=True)
                    names.remove(name)
            self._holders.forget_all_but(names)
            for leftover in self._folder.glob(".shake-*"):  # Of a process that was killed while it saved one.
                if _age(leftover) > 86_400:
                    leftover.unlink()

    def _is_due(self, name: str) -> bool:
        if not (mark := self._mark(name)).exists():
            mark.touch(0o600)
        return _age(mark) > GRACE_SECONDS

    def _search(self, names: set[str], logs: Iterator[Path]) -> set[str]:
        found: set[str] = set()
        for log in {log.resolve() for log in logs}:
            try:
                named = copies_named_in(log) & names
            except OSError:
                continue
            if named:
                self._holders.add(log, named)
                found |= named
        return found

    def _copy(self, name: str) -> Path:
        return self._folder / f"{name}.zst"

    def _mark(self, name: str) -> Path:
        """Its time is when the copy was first found to be unneeded."""
        return self._folder / f"{name}.unneeded"

    def _open(self, name: str) -> dict[str, bytes]:
        import zstandard

        try:
            data = zstandard.decompress(self._copy(name).read_bytes())
        except (FileNotFoundError, zstandard.ZstdError):
            return {}
        if _name(data) != name:
            return {}
        header, *lines = data.split(b"\n")
        return dict(zip(parse_exactly(header)["keys"], lines, strict=False))


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
