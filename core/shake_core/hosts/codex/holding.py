"""Keeping Codex off a log: by the thread's lock, and where Codex's daemon has that, by making it let go."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from shake_core.hosts.codex import locks, rollouts
from shake_core.hosts.codex.live.daemon import Daemon
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.errand import Errand, current_errand
from shake_core.hosts.transcript import Transcript
from shake_core.model.errors import Held, Refused
from shake_core.model.language import tr
from shake_core.store.home import Home


@contextmanager
def hold(transcript: Transcript, home: Home, held: Held) -> Iterator[Path]:
    """`held` is raised if Codex has the thread and cannot be made to let go of it without a loss."""
    log, thread = transcript.log.path, locks.thread_in(transcript)
    with ExitStack() as stack:
        if errand := current_errand.get():
            yield stack.enter_context(errand.holding())
            return
        for folder in [] if locks.already_taken.get() else locks.folders_that_may_hold(transcript):
            _require_current(folder, thread, log)
            if stack.enter_context(locks.taking(folder, thread)):
                _require_current(folder, thread, log)
            elif folder == transcript.folder.resolve():
                desk = Desk(home, transcript.folder)
                yield stack.enter_context(_taken_from_the_daemon(desk, thread, log, held))
                return
            else:
                raise held
        yield log


@contextmanager
def _taken_from_the_daemon(desk: Desk, thread: str, log: Path, held: Held) -> Iterator[Path]:
    """The daemon keeps a thread for a minute after its interface has quit. One that is still open reloads."""
    if not (daemon := Daemon.of(desk.folder)):
        raise held
    with closing(daemon):
        if thread not in daemon.loaded() or daemon.status(thread) == "active" or daemon.obstacle(thread):
            raise held
        if daemon.thread(thread)["parentThreadId"]:  # Its parent would lose it.
            raise held
        errand = Errand(desk, daemon, thread, log).guarded()
        try:
            with errand.holding() as archived:
                yield archived
        finally:
            errand.finish()


def _require_current(folder: Path, thread: str, log: Path) -> None:
    """After a revert, a thread goes on in a new file."""
    current = rollouts.log_of(folder, thread)
    if current and current.resolve() != log:
        raise Refused(
            tr("Codex now uses {path} for this thread; nothing changed, so open that.", path=current)
        )
