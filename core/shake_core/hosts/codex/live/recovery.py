"""Finishing the errand of a process that was killed."""

from contextlib import suppress
from pathlib import Path

from shake_core.hosts.codex.live.commands import said
from shake_core.hosts.codex.live.daemon import Daemon
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.errand import Errand, Owed
from shake_core.hosts.host import Ask
from shake_core.model.errors import Held
from shake_core.model.language import tr
from shake_core.store.files import load


def recover(ask: Ask, desk: Desk, daemon: Daemon, thread: str) -> None:
    """The request fails, so that whatever killed that process is not tried again."""
    if not (owed := load(desk.errand_file(thread), Owed)):
        return
    with suppress(Held):  # Its owner is alive after all, or another process has taken it over.
        errand = Errand(desk, daemon, thread, Path(owed.log))
        try:
            cause = tr("it was cut off. The thread is sound, and `$shake status` tells its size.")
            failure = said(ask({"op": "done", "log": owed.log, "error": cause}))
            if errand.is_archived or _can_reload(daemon, thread):
                errand.say(failure)
        finally:
            errand.finish()


def _can_reload(daemon: Daemon, thread: str) -> bool:
    return thread in daemon.loaded() and not daemon.obstacle(thread)
