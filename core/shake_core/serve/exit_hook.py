"""Running a pending request when its host exits.

A host still has the session while its exit hook runs, and may write to the log afterwards. So the hook only
leaves a process behind, which waits until the host has gone.
"""

import subprocess
import time
from pathlib import Path

from shake_core.hosts.callback import core_command
from shake_core.model.errors import Held, ShakeError
from shake_core.operations.actions import apply_pending
from shake_core.session.session import Session
from shake_core.store.home import Home, log_hash
from shake_core.store.requests import Event, State

_PATIENCE_SECONDS = 120
"""Codex's daemon keeps a thread for about a minute after the user quits."""


def session_ended(home: Home, log: str | None) -> None:
    if log and any(home.requests.glob(f"*-{log_hash(Path(log).resolve())}.json")):
        quiet = subprocess.DEVNULL
        command = core_command(home, "await-exit", log)
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def apply_after_exit(home: Home, log: Path) -> None:
    """If the host stays, so does the request. A failure is kept with the request, for the screen to show."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    session = Session(log, home=home)
    while time.monotonic() < deadline:
        try:
            apply_pending(session)
        except Held:
            time.sleep(0.25)
            continue
        except ShakeError as error:
            with session.slot.locked():
                if session.slot.state() is State.PENDING:
                    session.slot.move(Event.FAIL, reason=str(error))
        return
