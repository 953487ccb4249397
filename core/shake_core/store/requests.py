"""The life of a request: one small state machine, kept in one file a session.

A host may hold its log even while idle, so a request waits outside it. Every transition happens under the
session's lock, which settles cancel against apply: whichever takes the lock first wins, and the other
sees the state that it left.

STARTED says only that records may have been written. What is left to do is always read from the log, so
starting again after a crash does nothing twice, and a request whose run is over can be deferred, which
makes it pending again. Any request can fail. FAILED keeps a reason and no request, so nothing is retried.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from msgspec.structs import replace

from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.request import Request
from shake_core.store.files import load, make_private_folder, store, write_atomically
from shake_core.store.home import log_hash

_LOCK_SECONDS = 20


class State(StrEnum):
    NONE = "none"
    PENDING = "pending"
    STARTED = "started"
    FAILED = "failed"


class Event(StrEnum):
    SCHEDULE = "schedule"
    CANCEL = "cancel"
    START = "start"
    DEFER = "defer"
    FINISH = "finish"


TRANSITIONS = {
    (State.NONE, Event.SCHEDULE): State.PENDING,
    (State.FAILED, Event.SCHEDULE): State.PENDING,
    (State.FAILED, Event.CANCEL): State.NONE,
    (State.PENDING, Event.CANCEL): State.NONE,
    (State.PENDING, Event.START): State.STARTED,
    (State.STARTED, Event.START): State.STARTED,
    (State.STARTED, Event.DEFER): State.PENDING,
    (State.STARTED, Event.FINISH): State.NONE,
}


class Slot:
    """Holds a session's one request."""

    def __init__(self, folder: Path, name: str, log: Path) -> None:
        self._log = log
        self.path = folder / f"{name}.json"
        self._failure = folder / f"{name}.failed"
        self._lock = folder / f"{name}.lock"

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        make_private_folder(self._lock.parent)
        try:
            held = FileLock(self._lock, mode=0o600).acquire(timeout=_LOCK_SECONDS)
        except Timeout:
            raise Refused(
                tr("Another shake is working on this session; nothing changed, so try again.")
            ) from None
        with held:
            yield

    def note(self, request: Request) -> None:
        """Save a change to the request that is no transition. The caller holds the lock."""
        store(self.path, request)

    def request(self) -> Request | None:
        return load(self.path, Request)

    def failure(self) -> str:
        """Why the last request failed. It is plain text, so that a plugin can write it without the core."""
        try:
            return self._failure.read_text("utf-8", "replace")
        except (FileNotFoundError, NotADirectoryError):
            return ""

    def state(self) -> State:
        if request := self.request():
            return State.STARTED if request.started else State.PENDING
        return State.FAILED if self.failure() else State.NONE

    def fail(self, reason: str) -> None:
        """Put the reason in the place of any request, even a damaged one. The caller holds the lock."""
        if self.path.exists():
            try:
                write_atomically(self._failure, reason.encode("utf-8", "replace"))
            finally:
                self.path.unlink()

    def move(self, event: Event, request: Request | None = None) -> None:
        """Make a transition. The caller holds the lock."""
        state = self.state()
        if (target := TRANSITIONS.get((state, event))) is None:
            raise Refused(
                tr("Cannot {event} a request that is {state}; nothing changed.", event=event, state=state)
            )
        if target is State.NONE:
            self.path.unlink(missing_ok=True)
        else:
            assert request
            store(self.path, replace(request, started=target is State.STARTED, log=str(self._log)))
        self._failure.unlink(missing_ok=True)


def slots_of(folder: Path, log: Path) -> list[Slot]:
    """The slot in which a request waits for this log, if one does. Finding it takes no reading of the log."""
    return [Slot(folder, path.stem, log) for path in folder.glob(f"*-{log_hash(log)}.json")]
