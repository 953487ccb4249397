"""One session as a line of a list, for `shake list`, `shake replay` and the picker."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import shake_core as core
from shake_core import Listing, Plan, Progress, Session, tr_later

PENDING, RUNNING = tr_later("pending"), tr_later("running")
READ_ONLY, DAMAGED = tr_later("read only"), tr_later("damaged")


@dataclass(frozen=True)
class Sizes:
    """Of one plan: our count, and meter tokens."""

    total: int
    saved: int
    meter: int
    meter_saved: int

    @classmethod
    def of(cls, plan: Plan) -> "Sizes":
        return cls(plan.total, plan.saved, plan.forecast.before, plan.forecast.saved)


@dataclass
class Entry:
    """A listing, and what has been learnt about it so far."""

    listing: Listing
    title: str = ""
    cwd: str = ""
    state: str = ""
    standard: Sizes | None = None
    deep: Sizes | None = None

    @classmethod
    def glanced(cls, listing: Listing) -> "Entry":
        glance = listing.glance()
        return cls(listing, glance.title, glance.cwd)

    @property
    def project(self) -> str:
        """The folder's own name. A log may come from a system with either kind of slash."""
        return PureWindowsPath(self.cwd).name

    def measure(self, session: Session, progress: Progress | None = None) -> None:
        status, plan = core.status(session), session.plan(progress=progress)
        self.standard, self.deep = Sizes.of(plan), Sizes.of(session.plan(deep=True, progress=progress))
        self.title, self.cwd = session.title or self.title, session.cwd or self.cwd
        states = {
            PENDING: status.request,
            RUNNING: status.activity.running,
            READ_ONLY: session.read_only or plan.refusal,
        }
        self.state = next((state for state, holds in states.items() if holds), "")

    def is_under(self, folder: Path) -> bool:
        return bool(self.cwd) and _real(self.cwd).is_relative_to(folder)

    def belongs_to(self, folder: Path | None) -> bool:
        """Whether it was started in this folder, or at the root of a repository that the folder is in."""
        if not (self.cwd and folder):
            return False
        started = _real(self.cwd)
        return started == folder or (folder.is_relative_to(started) and (started / ".git").exists())


@dataclass(frozen=True)
class Replayed:
    host: str
    session_id: str
    title: str
    path: Path
    replay: "core.Replay"


def current_folder() -> Path | None:
    """None if it has been deleted."""
    with suppress(OSError):
        return Path.cwd().resolve()
    return None


def here_first(entries: Iterable[Entry]) -> list[Entry]:
    """The current folder's and then the others, each newest first."""
    here = current_folder()
    return sorted(entries, key=lambda entry: (not entry.belongs_to(here), -entry.listing.modified))


@lru_cache(maxsize=1024)
def _real(cwd: str) -> Path:
    try:
        return Path(os.path.realpath(cwd))
    except ValueError:  # A log may name a folder that none could be called.
        return Path()
