"""Opening logs for the screens. It does not import Textual, so that the two can load side by side."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from shake_core import Count, Home, Progress, Session, load_settings

_LARGE_BYTES = 8_000_000


def is_large(log: Path | None) -> bool:
    """Whether reading it takes long enough to deserve a progress bar first."""
    with suppress(OSError):
        return log is not None and log.stat().st_size > _LARGE_BYTES
    return False


class Opener:
    def __init__(self, home: Home, overrides: Mapping[str, int], count: Count) -> None:
        self.home, self.overrides, self.count = home, overrides, count
        self._ahead: dict[Path, Future[Session]] = {}

    def open_ahead(self, log: Path) -> None:
        """Read and count a small log now, so that the first frame does not wait for its counts."""
        if not is_large(log):
            pool = ThreadPoolExecutor(1)
            self._ahead[log] = pool.submit(self._open_and_count, log)
            pool.shutdown(wait=False)

    def open(self, log: Path, progress: Progress | None = None) -> Session:
        if ahead := self._ahead.pop(log, None):
            return ahead.result()
        return self._open(log, progress)

    def _open(self, log: Path, progress: Progress | None = None) -> Session:
        settings = load_settings(self.home.config_file).updated(self.overrides)
        return Session(log, home=self.home, settings=settings, count=self.count, progress=progress)

    def _open_and_count(self, log: Path) -> Session:
        session = self._open(log)
        session.plan()
        return session
