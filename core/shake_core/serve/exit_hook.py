"""Running a pending request when its host exits.

A host still has the session while its exit hook runs, and may write to the log afterwards. So the hook only
leaves a process behind, which waits until the host has gone.
"""

import time
from pathlib import Path

from shake_core.hosts.callback import core_command
from shake_core.model.errors import Held, ShakeError, Unconfirmed
from shake_core.operations.actions import apply_pending
from shake_core.operations.live import abandon
from shake_core.session.session import Session
from shake_core.store.home import Home
from shake_core.store.requests import slots_of

_PATIENCE_SECONDS = 120
"""A host's background process may keep a session for a minute after the user has quit."""


def session_ended(home: Home, log: str | None, folder: Path | None) -> None:
    if log and slots_of(home.requests, Path(log).resolve()):
        import subprocess

        quiet = subprocess.DEVNULL
        command = core_command(home, "await-exit", log, *([str(folder)] if folder else []))
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def apply_after_exit(home: Home, log: Path, folder: Path | None) -> None:
    """If the host stays, so does the request. A failure is kept with the request, for `status` to show."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    session = Session(log, home=home, host_folder=folder)
    while time.monotonic() < deadline:
        try:
            apply_pending(session)
        except Held:
            time.sleep(0.25)
            continue
        except Unconfirmed:
            pass
        except ShakeError as error:
            abandon(home, session.path, str(error))
        return
