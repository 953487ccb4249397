"""Telling whether the process that left a marker file is still the one running."""

from collections.abc import Iterator
from pathlib import Path

from shake_core.model.records import Record, parse

_CLOCK_SLACK = 5


def live_markers(folder: Path) -> Iterator[Record]:
    """The content of each `<pid>.json` whose process is alive. Such files outlast a kill."""
    for path in folder.glob("*.json"):
        if not path.stem.isdecimal():
            continue
        import psutil

        try:
            process = psutil.Process(int(path.stem))
            # A process that began after the file was written has merely been given the same pid.
            if (
                process.status() == psutil.STATUS_ZOMBIE
                or process.create_time() > path.stat().st_mtime + _CLOCK_SLACK
            ):
                continue
        except (psutil.NoSuchProcess, FileNotFoundError, OverflowError):
            continue
        except psutil.AccessDenied:
            pass
        try:
            yield {**parse(path.read_bytes()), "pid": int(path.stem)}
        except FileNotFoundError:
            continue
        except (ValueError, TypeError):
            yield {"pid": int(path.stem)}  # Caught in the middle of a write: it could be any session's.
