"""Making Codex let go of a thread and load it again: archive, write, unarchive.

All that has to happen afterwards is on disk before it is owed, and a guardian watches the process. So if that
is killed, another finishes the errand: no thread stays archived, and no prompt that was held back is lost.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

from msgspec import Struct

from shake_core.hosts.codex import locks, rollouts
from shake_core.hosts.codex.live import chat
from shake_core.hosts.codex.live.daemon import Daemon, DaemonError
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.flock import flock
from shake_core.model.errors import Held
from shake_core.model.language import tr
from shake_core.store.files import load, make_private_folder, store

_RELOAD_SECONDS = 10


class Owed(Struct):
    log: str
    archived: list[str] = []
    prompts: list[str] = []
    """Held back, so that they go out after the shake."""
    unfinished_turn: bool = False
    """A turn was stopped for the shake, and has to go on."""


class Errand:
    def __init__(self, desk: Desk, daemon: Daemon, thread: str, log: Path) -> None:
        """It takes over what an earlier errand has left undone."""
        self._desk, self._daemon, self.thread = desk, daemon, thread
        self._file = desk.errand_file(thread)
        self._guardian: subprocess.Popen[bytes] | None = None
        self._size: int | None = None
        """Of the log, when the thread was last found idle."""
        self.began = time.monotonic()
        make_private_folder(desk.path)
        with ExitStack() as resources:
            if not resources.enter_context(flock(self._file.with_suffix(".lock"))):
                raise Held(tr("Another shake is working on this session; nothing changed, so try again."))
            self.owed = load(self._file, Owed) or Owed(str(log))
            self._resources = resources.pop_all()

    def guarded(self, seconds: float = 0) -> "Errand":
        """Have it finished by another process if this one dies, or takes longer than `seconds`."""
        script = Path(__file__).with_name("guardian.py")
        watch = [sys.executable, "-I", "-S", str(script), str(os.getpid()), str(seconds)]
        command, quiet = [*watch, *self._desk.command("recover", self.thread)], subprocess.DEVNULL
        self._guardian = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )
        self.save()
        return self

    @property
    def is_archived(self) -> bool:
        return bool(self.owed.archived and self._archived_log())

    def save(self) -> None:
        store(self._file, self.owed)

    @contextmanager
    def holding(self) -> Iterator[Path]:
        """Keep Codex off the log, which lies in the archive until the errand is finished."""
        if not self.is_archived:
            others = [other["id"] for other in self._daemon.dependants(self.thread)]
            self.owed.archived = list(dict.fromkeys([self.thread, *others, *self.owed.archived]))
            self.save()
            self._size = Path(self.owed.log).stat().st_size
            # Codex cannot do these two calls as one step, so they follow each other as closely as they can.
            if self._daemon.status(self.thread) == "active":
                raise Held(tr("Codex is in the middle of a turn, so nothing was written."))
            self._daemon.call("thread/archive", threadId=self.thread)
        with locks.taking(self._desk.folder, self.thread) as taken:
            if not (taken and (log := self._archived_log())):
                raise Held(tr("Codex has not let go of this thread, so nothing was written."))
            yield log

    def say(self, text: str) -> bool:
        """Put a line into the chat, and tell whether that could be done."""
        with suppress(Held, DaemonError, OSError), self.holding() as log:
            if self._size is not None and chat.began_a_turn(log, self._size):
                text = tr(
                    "{receipt} A prompt sent at that moment was cut off; ↑ brings it back.", receipt=text
                )
            chat.add_line(log, self.thread, text)
            return True
        return False

    def finish(self) -> None:
        """Give the thread back. If this fails, the guardian tries again."""
        try:
            for thread in self.owed.archived:
                log = rollouts.log_of(self._desk.folder, thread)
                if log and log.parent.name == rollouts.ARCHIVE:
                    self._daemon.call("thread/unarchive", threadId=thread)
            self.owed.archived = []
            self._resume()
            self._file.unlink(missing_ok=True)
            self._file.with_suffix(".lock").unlink()
            if self._guardian:
                self._guardian.communicate(b".")
        finally:
            self._resources.close()
            if self._guardian and self._guardian.stdin:
                self._guardian.stdin.close()

    def _resume(self) -> None:
        if self.owed.unfinished_turn and self._is_reloaded():
            self._daemon.call("turn/start", threadId=self.thread, input=[])
        self.owed.unfinished_turn = False
        while self.owed.prompts:
            # Codex's own queue keeps a prompt until the thread is loaded and idle, even over a restart.
            prompt = [{"type": "text", "text": self.owed.prompts[0]}]
            self._daemon.call(
                "thread/queue/add", threadId=self.thread, clientUserMessageId=str(uuid4()), input=prompt
            )
            del self.owed.prompts[0]
            self.save()

    def _is_reloaded(self) -> bool:
        """An interface that shows the thread loads it again, with its own settings. There may be none."""
        deadline = time.monotonic() + _RELOAD_SECONDS
        while (status := self._daemon.status(self.thread)) == "notLoaded" and time.monotonic() < deadline:
            time.sleep(0.02)
        return status in ("idle", "systemError")

    def _archived_log(self) -> Path | None:
        log = self._desk.folder / rollouts.ARCHIVE / Path(self.owed.log).name
        return log.resolve() if log.exists() else None


current_errand: ContextVar[Errand | None] = ContextVar("current_errand", default=None)
"""Set by the keeper while it asks the core to write, so that it can add the receipt before it unarchives."""
