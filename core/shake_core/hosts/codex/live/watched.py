"""One thread that Codex's daemon has loaded: answering its hooks, and reloading it when a request is due."""

import time
from contextlib import suppress
from pathlib import Path
from threading import RLock, Thread

from shake_core.hosts.codex.live import chat, interfaces
from shake_core.hosts.codex.live.commands import block, said, typed_command
from shake_core.hosts.codex.live.daemon import Daemon, DaemonError
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.errand import Errand, current_errand
from shake_core.hosts.host import Ask
from shake_core.model.errors import Held
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.store.files import write_atomically

_ERRAND_SECONDS = 30
"""After this long the guardian takes the keeper for hung."""
_TURN_END_SECONDS = 10
"""A turn that a hook has stopped ends sooner than this."""
_DECISION_SECONDS = 1.2
"""A request is held back only if that is decided this soon, which leaves time for the shake itself."""
_RETRY_SECONDS = 2


class Watched:
    def __init__(self, ask: Ask, desk: Desk, daemon: Daemon, thread: str, log: str) -> None:
        self._core, self._desk, self._daemon = ask, desk, daemon
        self._id, self._log = thread, log
        self._lock = RLock()
        self.errand: Errand | None = None
        self._active = self._turn_ended = self._last_was_command = False
        self._obstacle, self._retry_at = "", 0.0
        self._terminals: list[str] | None = None
        """Those of Codex's interfaces, while a reload waits for them to be quiet."""
        self._remarks: list[str] = []
        self._why_waiting = ""
        """These two are not worth a reload, so they are shown with the next prompt."""
        self._figured: tuple[int, int] | None = None
        self._figuring = Thread()

    def note_status(self, status: str) -> None:
        self._turn_ended |= self._active and status != "active"
        self._active = status == "active"

    def answer(self, event: Record) -> Record:
        """What the hook should print."""
        command = typed_command(event)
        with self._lock:
            self._log, self._last_was_command = event["transcript_path"], command is not None
            if command is not None:
                return self._answer_command(event, command)
            if event["hook_event_name"] == "PreCompact":
                if event["trigger"] == "auto" and self._is_due_in_time(event, "compaction"):
                    self._begin_errand(unfinished_turn=True)
                    stop = tr("shake: Shaking first. The turn goes on by itself.")
                    return {"continue": False, "stopReason": stop}
            elif self._starts_a_turn(event) and self._is_due_in_time(event, "prompt"):
                self._begin_errand(prompt=event["prompt"])
                return block(tr("shake: Shaking first. Your prompt follows by itself."))
            unsaid = " ".join([*self._remarks, self._why_waiting]).strip()
            self._remarks, self._why_waiting = [], ""
            return {"systemMessage": unsaid} if unsaid else {}

    def look(self) -> None:
        """Do what is due. With nothing to do, this asks the daemon nothing."""
        with self._lock:
            if not self.errand and (self._active or not self._may_have_work()):
                if not self._active:
                    self._refresh_figure()
                return
            thread = self._daemon.thread(self._id)
            self._log = thread["path"]
            if thread["status"]["type"] != "active":
                with suppress(Held, DaemonError):
                    self._run_if_due()
                self._finish_errand()
            elif self.errand and time.monotonic() > self.errand.began + _TURN_END_SECONDS:
                self._finish_errand()  # Another turn has begun, and the request waits for its end.

    def follow(self, log: str) -> None:
        """After a revert, the thread carries on in a new file."""
        self._log = log

    def _answer_command(self, event: Record, command: str) -> Record:
        answer = self._ask("command", input=command)
        if answer.get("due") and (obstacle := self._daemon.obstacle(self._id)):
            self._obstacle, answer = obstacle, self._ask("defer", why=obstacle)
        # Blocking a prompt that was typed during a turn ends that turn.
        if chat.awaits_reply(Path(self._log), event["turn_id"]):
            self._begin_errand(unfinished_turn=True)
        if not answer.get("due"):
            return block(said(answer))
        self._begin_errand()
        return block(tr("shake: Reloading the thread…"))

    def _starts_a_turn(self, event: Record) -> bool:
        """Otherwise it joins one that is running, or that a shake has stopped and will start again."""
        is_stopped = self.errand and self.errand.owed.unfinished_turn
        return not is_stopped and not chat.awaits_reply(Path(self._log), event["turn_id"])

    def _is_due_in_time(self, event: Record, moment: str) -> bool:
        """A prompt waits for a shake only if it can be sent again just as it is."""
        return (
            self._can_run(moment)
            and ("prompt" not in event or interfaces.is_plain_text(event["prompt"], self._desk.folder))
            and time.time() < event["asked"] + _DECISION_SECONDS
        )

    def _may_have_work(self) -> bool:
        if self._turn_ended:
            return True
        if time.monotonic() < self._retry_at or interfaces.may_be_typing(self._terminals or ()):
            return False
        if not (is_due := self._is_due("idle")):
            self._obstacle, self._terminals = "", None
        return is_due

    def _is_due(self, moment: str) -> bool:
        answer = self._ask("check", moment=moment)
        if (remark := said(answer)) and remark not in self._remarks:
            self._remarks.append(remark)
        return bool(answer.get("due"))

    def _can_run(self, moment: str) -> bool:
        """Whether a request is due, and a reload would lose nothing."""
        if not self._is_due(moment):
            return False
        if obstacle := self._daemon.obstacle(self._id):
            if obstacle != self._obstacle or moment != "idle":
                self._why_waiting = said(self._ask("defer", why=obstacle)) or self._why_waiting
            self._obstacle, self._retry_at = obstacle, time.monotonic() + _RETRY_SECONDS
        return not obstacle

    def _run_if_due(self) -> None:
        # A turn that a hook of ours has stopped has been decided on already.
        after_a_turn = self._turn_ended and not (self._last_was_command or self.errand)
        self._turn_ended = False
        if not self._can_run("turn-end" if after_a_turn else "idle"):
            return
        if not self.errand and (after_a_turn or self._obstacle):
            # The user does not expect a reload now, so it waits for a pause in their typing, or for their
            # prompt.
            self._terminals = interfaces.terminals(self._desk.folder)
            if interfaces.may_be_typing(self._terminals):
                return
        self._run()

    def _run(self) -> None:
        errand = self._begin_errand()
        token = current_errand.set(errand)
        try:
            answer = self._ask("run")
        finally:
            current_errand.reset(token)
        if errand.is_archived and not answer.get("changed") and self._is_due("idle"):
            # Something else holds the log. Trying again would reload the thread over and over.
            answer = self._ask(
                "done", error=tr("Codex has not let go of this thread, so nothing was written.")
            )
        worth_a_reload = errand.is_archived or "error" in answer
        was_said = worth_a_reload and said(answer) and errand.say(said(answer))
        self._why_waiting = "" if was_said else said(answer)
        self._obstacle, self._terminals = "", None
        self._retry_at = 0.0 if answer.get("changed") else time.monotonic() + _RETRY_SECONDS

    def _begin_errand(self, *, prompt: str = "", unfinished_turn: bool = False) -> Errand:
        if not self.errand:
            self.errand = Errand(self._desk, self._daemon, self._id, Path(self._log)).guarded(_ERRAND_SECONDS)
        self.errand.owed.prompts += [prompt] if prompt else []
        self.errand.owed.unfinished_turn |= unfinished_turn
        self.errand.save()
        return self.errand

    def _finish_errand(self) -> None:
        errand, self.errand = self.errand, None
        if errand:
            errand.finish()

    def _refresh_figure(self) -> None:
        """This also keeps the session's counts warm. It may be slow, so nothing waits for it."""
        with suppress(FileNotFoundError):
            found = Path(self._log).stat()
            if (state := (found.st_ino, found.st_size)) != self._figured and not self._figuring.is_alive():
                self._figured, self._figuring = state, Thread(target=self._write_figure, daemon=True)
                self._figuring.start()

    def _write_figure(self) -> None:
        figure = self._ask("figure").get("text", "")
        write_atomically(self._desk.figure_file(self._id), figure.encode(), durable=False)

    def _ask(self, op: str, **question: object) -> Record:
        return self._core({"op": op, "log": self._log, **question})
