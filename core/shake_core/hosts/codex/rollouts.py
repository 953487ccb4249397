"""Where Codex keeps the log of a thread."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from glob import escape
from pathlib import Path

from shake_core.log.file import LogFile, Place

SESSIONS, ARCHIVE = "sessions", "archived_sessions"

_THREAD = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAME = re.compile(rf"rollout-.*?-(?P<thread>{_THREAD.pattern})(?:_.*)?\.jsonl(?:\.zst)?")


def thread_of(log: Path) -> str | None:
    found = _NAME.fullmatch(log.name)
    return found["thread"] if found else None


def current_logs(folder: Path) -> Iterator[tuple[str, Path]]:
    return _by_thread(folder, (folder / SESSIONS).glob("*/*/*/rollout-*"))


def archived_logs(folder: Path) -> Iterator[tuple[str, Path]]:
    return _by_thread(folder, (folder / ARCHIVE).glob("rollout-*"))


def files_of(folder: Path, thread: str) -> list[Path]:
    """All of a thread's files, archived or not."""
    if not _THREAD.fullmatch(thread):
        return []
    found = [*(folder / SESSIONS).glob(f"*/*/*/rollout-*{thread}*"), *(folder / ARCHIVE).glob(f"*{thread}*")]
    return [log for log in found if thread_of(log) == thread]


def log_of(folder: Path, thread: str) -> Path | None:
    return dict(_by_thread(folder, files_of(folder, thread))).get(thread)


def home_around(log: Path) -> Path | None:
    """The Codex folder that a log seems to lie in."""
    if log.parent.name == ARCHIVE:
        return log.parents[1]
    return log.parents[4] if len(log.parents) > 4 and log.parents[3].name == SESSIONS else None


def continued_log(log: Path, name: str, folder: Path) -> Path | None:
    """The file that a fork's or a revert's header names: a thread's first, or one that a revert began."""
    pattern = f"rollout-*{escape(Path(name).name)}.jsonl*"
    homes = dict.fromkeys(filter(None, (home_around(log), folder)))
    searches = [
        log.parent.glob(pattern),
        *((home / place).rglob(pattern) for home in homes for place in (SESSIONS, ARCHIVE)),
    ]
    return next((found for search in searches for found in sorted(search) if thread_of(found)), None)


class ContinuedLog(LogFile):
    """A file that another continues. Archiving moves it, and so does every reload of a reverted thread."""

    def __init__(self, path: Path, folder: Path) -> None:
        super().__init__(path)
        self._folder = folder

    def line_at(self, place: Place) -> bytes:
        if not self.path.exists():
            files = files_of(self._folder, thread_of(self.path) or "")
            self.path = next((file for file in files if file.name == self.path.name), self.path)
        return super().line_at(place)


def _by_thread(folder: Path, files: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    threads: dict[str, dict[str, Path]] = {}
    for log in sorted(files):
        if thread := thread_of(log):
            # While Codex packs or unpacks a log, both forms exist. The plain one counts, and sorts first.
            threads.setdefault(thread, {}).setdefault(log.name.removesuffix(".zst"), log)
    for thread, logs in threads.items():
        named = _name_on_record(folder, thread) if len(logs) > 1 else ""
        yield thread, logs.get(named) or logs[max(logs)]


def _name_on_record(folder: Path, thread: str) -> str:
    """A revert starts a new file. Codex's database says which one counts."""
    import sqlite3

    for database in sorted(folder.glob("state_*.sqlite"), reverse=True):
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as state,
        ):
            for (path,) in state.execute("SELECT rollout_path FROM threads WHERE id = ?", (thread,)):
                return Path(path).name.removesuffix(".zst")
    return ""
