"""Automatic mode for one session, where that differs from `config.toml`, and what its user has been told."""

from pathlib import Path

from msgspec import Struct

from shake_core.store.files import load, store
from shake_core.store.home import Home, log_hash


class AutoState(Struct, frozen=True):
    on: bool | None = None
    """None leaves it to the `auto` setting."""
    told: tuple[str, ...] = ()
    """Names the remarks that are made only once."""


def load_auto_state(home: Home, log: Path) -> AutoState:
    return load(_path(home, log), AutoState) or AutoState()


def save_auto_state(home: Home, log: Path, state: AutoState) -> None:
    store(_path(home, log), state)


def _path(home: Home, log: Path) -> Path:
    return home.automatic / f"{log_hash(log)}.json"
