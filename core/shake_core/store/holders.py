"""The logs that shake has seen naming a saved copy, wherever they lie."""

import os
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from shake_core.log import frames
from shake_core.model.errors import Refused
from shake_core.store.files import load, store
from shake_core.store.home import log_hash

_NAMING = re.compile(rb'"copy": ?"([0-9a-f]{32})"')
_OVERLAP = 64


class _Holder(Struct):
    log: str
    copies: tuple[str, ...] = ()
    inode: int = 0
    size: int = 0
    mount: str = ""
    """Where its disk is mounted, to tell a log that is away from one that is gone."""


class Holders:
    def __init__(self, vault: Path) -> None:
        self._vault = vault
        self._folder = vault / "logs"

    def add(self, log: Path, copies: Set[str]) -> None:
        known = self._load(self._note(log))
        if not (known and copies <= set(known.copies)):
            # With no inode, the next sweep reads the log to see which of them it really names.
            every = tuple(sorted({*copies, *(known.copies if known else ())}))
            store(self._note(log), _Holder(str(log), every, mount=_mount_of(log)))

    def needed(self) -> set[str]:
        """The copies that these logs still name. One that cannot be looked at needs what it did."""
        self._adopt_format_1()
        needed: set[str] = set()
        for holder in self._all():
            try:
                needed.update(self._checked(holder).copies)
            except (FileNotFoundError, NotADirectoryError):
                if holder.mount and not os.path.ismount(holder.mount):
                    needed.update(holder.copies)
            except OSError:
                needed.update(holder.copies)
        return needed

    def neighbours(self) -> Iterator[Path]:
        """Where a host would have put forks of these logs."""
        for folder in {Path(holder.log).parent.parent for holder in self._all()}:
            yield from folder.glob("*/*.jsonl")

    def forget_all_but(self, copies: Set[str]) -> None:
        """Drop the notes on logs that are gone, once their copies are."""
        for holder in self._all():
            if copies.isdisjoint(holder.copies) and not os.path.exists(holder.log):  # noqa: PTH110 - It never raises.
                self._note(Path(holder.log)).unlink(missing_ok=True)

    def _checked(self, holder: _Holder) -> _Holder:
        log = Path(holder.log)
        stat = log.stat()
        if stat.st_ino != holder.inode or stat.st_size < holder.size:
            copies = tuple(sorted(copies_named_in(log)))
            holder = _Holder(holder.log, copies, stat.st_ino, stat.st_size, _mount_of(log))
            store(self._note(log), holder)
        return holder

    def _adopt_format_1(self) -> None:
        """It kept a note for each copy, naming one log."""
        for note in self._vault.glob("[0-9a-f]" * 32 + ".json"):
            if holder := self._load(note):
                self.add(Path(holder.log), {note.stem})
            note.unlink(missing_ok=True)

    def _all(self) -> list[_Holder]:
        return [holder for note in self._folder.glob("*.json") if (holder := load(note, _Holder))]

    def _note(self, log: Path) -> Path:
        return self._folder / f"{log_hash(log)}.json"

    @staticmethod
    def _load(note: Path) -> _Holder | None:
        with suppress(Refused):
            return load(note, _Holder)
        return None


def copies_named_in(log: Path) -> set[str]:
    import zstandard

    names: set[str] = set()
    with log.open("rb") as file:
        stream: BinaryIO = file
        if file.peek(len(frames.MAGIC)).startswith(frames.MAGIC):
            stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        window = b""
        try:
            while chunk := stream.read(1 << 20):
                window = window[-_OVERLAP:] + chunk
                names.update(name.decode() for name in _NAMING.findall(window))
        except zstandard.ZstdError as error:
            raise OSError(str(error)) from None
    return names


def _mount_of(log: Path) -> str:
    return str(next(filter(os.path.ismount, log.parents), ""))
