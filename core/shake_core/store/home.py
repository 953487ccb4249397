"""The folders that shake stores things in."""

import hashlib
import os
from pathlib import Path

from msgspec import Struct


class Home(Struct, frozen=True):
    config_file: Path
    data: Path
    cache: Path

    @classmethod
    def at(cls, folder: Path) -> "Home":
        """Everything in one folder."""
        folder = folder.expanduser().absolute()
        return cls(folder / "config.toml", folder, folder / "cache")

    @classmethod
    def default(cls) -> "Home":
        """`SHAKE_HOME` if it is set, and otherwise the platform's folders."""
        if folder := os.environ.get("SHAKE_HOME"):
            return cls.at(Path(folder))
        from platformdirs import PlatformDirs

        folders = PlatformDirs("shake", appauthor=False)
        return cls(folders.user_config_path / "config.toml", folders.user_data_path, folders.user_cache_path)

    @property
    def requests(self) -> Path:
        return self.data / "requests"

    def originals(self, host: str) -> Path:
        return self.data / "originals" / host

    def token_cache(self, log: Path) -> Path:
        return self.cache / "tokens" / log_hash(log)

    @property
    def automatic(self) -> Path:
        """Holds each session's own choice of automatic mode."""
        return self.data / "auto"

    def markers(self, host: str) -> Path:
        """Where a host's shim says which sessions each of its processes has open."""
        return self.data / "running" / host


def file_name(session_id: str, log: Path) -> str:
    """What a session's files are called. A copy of a log is another session, and so is a fork.

    A host's plugin looks for the first half only, so it need not spell the path as Python does.
    """
    return f"{_short_hash(session_id)}-{log_hash(log)}"


def log_hash(log: Path) -> str:
    return _short_hash(os.path.normcase(log))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]
