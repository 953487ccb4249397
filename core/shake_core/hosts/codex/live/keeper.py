"""The one long-lived core of a Codex daemon. It answers the hooks, and reloads a thread when a request is
due.

A thread's MCP server cannot do this, since a reload ends it.
"""

import json
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from threading import Event, RLock, Thread

from shake_core.hosts.codex.live import chat, interfaces
from shake_core.hosts.codex.live.commands import block, said, typed_command
from shake_core.hosts.codex.live.daemon import Daemon, DaemonError, DaemonGone
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.errand import Errand, current_errand
from shake_core.hosts.codex.live.hook import KEEPER_LOCK, SOCKET, schedule_for_exit
from shake_core.hosts.codex.live.recovery import recover
from shake_core.hosts.flock import flock
from shake_core.hosts.host import Ask
from shake_core.model.errors import Held
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.store.files import write_atomically

_POLL_SECONDS, _ERRAND_POLL_SECONDS = 0.25, 0.02
_ERRAND_SECONDS = 30
"""After this long the guardian takes the keeper for hung."""
_TURN_END_SECONDS = 10
_DECISION_SECONDS = 1.2
"""A request is held back only if that is decided this soon, which leaves time for the shake itself."""


class _Watched:
    """A loaded thread that the user talks to."""

    def __init__(self, thread: str, log: str) -> None:
        self.id, self.log = thread, log
        self.lock = RLock()
        self.errand: Errand | None = None
        self.turn_ended = False
        self.last_was_command = False
        self.unsaid: list[str] = []
        """Remarks that were not worth a reload. They are shown with the next prompt."""
        self.deferral = ""
        """Likewise, why a request is waiting."""
        self.had_to_wait = False
        self.terminals: list[str] | None = None
        """Those of Codex's interfaces, while a reload waits for them to be quiet."""
        self.figured: tuple[int, int] | None = None

    def catch_up(self) -> Record:
        """A hook's answer that lets the prompt pass, and says what has waited."""
        text = " ".join([*self.unsaid, self.deferral]).strip()
        self.unsaid, self.deferral = [], ""
        return {"systemMessage": text} if text else {}


class Keeper:
    def __init__(self, ask: Ask, desk: Desk, daemon: Daemon) -> None:
        self._core, self._desk, self._daemon = ask, desk, daemon
        self._threads: dict[str, _Watched | None] = {}
        """None for a thread that is left alone."""
        self._wake = Event()
        self._figuring: Thread | None = None

    def run(self) -> None:
        """Until the daemon ends, or shake is upgraded or uninstalled."""
        started_with = self._installation()
        while self._installation() == started_with or any(each.errand for each in self._watched()):
            with suppress(DaemonError):
                self._look_at_threads()
            self._daemon.loaded()  # This is what ends the loop when the daemon has gone.
            waiting = any(each.errand for each in self._watched())
            self._wake.wait(_ERRAND_POLL_SECONDS if waiting else _POLL_SECONDS)
            self._wake.clear()

    def answer(self, event: Record) -> Record:
        """What a hook should print."""
        command, log = typed_command(event), event["transcript_path"]
        watched = self._watch(event["session_id"]) if event["session_id"] in self._daemon.loaded() else None
        if not watched:
            return {} if command is None else schedule_for_exit(self._core, log, command)
        with watched.lock:
            watched.log, watched.last_was_command = log, command is not None
            if command is not None:
                return self._answer_command(watched, event, command)
            if event["hook_event_name"] == "PreCompact":
                return self._answer_compaction(watched, event)
            return self._answer_prompt(watched, event)

    def _answer_command(self, watched: _Watched, event: Record, command: str) -> Record:
        answer = self._ask(watched, "command", input=command)
        if answer.get("due") and (obstacle := self._daemon.obstacle(watched.id)):
            answer = self._ask(watched, "defer", why=obstacle)
        # Blocking a prompt that was typed during a turn ends that turn.
        if chat.awaits_reply(Path(watched.log), event["turn_id"]):
            self._begin_errand(watched, unfinished_turn=True)
        if not answer.get("due"):
            return block(said(answer))
        self._begin_errand(watched)
        return block(tr("shake: Reloading the thread…"))

    def _answer_prompt(self, watched: _Watched, event: Record) -> Record:
        """A prompt that can be sent again just as it is waits for a shake that is due."""
        joins_a_turn = chat.awaits_reply(Path(watched.log), event["turn_id"])
        resumes = watched.errand and watched.errand.owed.unfinished_turn
        if not (joins_a_turn or resumes) and self._is_due_in_time(watched, event, "prompt"):
            self._begin_errand(watched, prompt=event["prompt"])
            return block(tr("shake: Shaking first. Your prompt follows by itself."))
        return watched.catch_up()

    def _answer_compaction(self, watched: _Watched, event: Record) -> Record:
        if event["trigger"] == "auto" and self._is_due_in_time(watched, event, "compaction"):
            self._begin_errand(watched, unfinished_turn=True)
            return {"continue": False, "stopReason": tr("shake: Shaking first. The turn goes on by itself.")}
        return watched.catch_up()

    def _is_due_in_time(self, watched: _Watched, event: Record, moment: str) -> bool:
        return (
            self._can_run(watched, moment)
            and ("prompt" not in event or interfaces.is_plain_text(event["prompt"], self._desk.folder))
            and time.time() < event["asked"] + _DECISION_SECONDS
        )

    def _can_run(self, watched: _Watched, moment: str) -> bool:
        """Whether a request is due, and a reload would lose nothing."""
        answer = self._ask(watched, "check", moment=moment)
        if (text := said(answer)) and text not in watched.unsaid:
            watched.unsaid.append(text)
        if answer.get("due") and (obstacle := self._daemon.obstacle(watched.id)):
            watched.had_to_wait = True
            watched.deferral = said(self._ask(watched, "defer", why=obstacle)) or watched.deferral
            return False
        return bool(answer.get("due"))

    def _begin_errand(self, watched: _Watched, *, prompt: str = "", unfinished_turn: bool = False) -> Errand:
        errand = watched.errand
        if errand is None:
            errand = Errand(self._desk, self._daemon, watched.id, Path(watched.log)).guarded(_ERRAND_SECONDS)
        errand.owed.prompts += [prompt] if prompt else []
        errand.owed.unfinished_turn |= unfinished_turn
        errand.save()
        watched.errand = errand
        self._wake.set()
        return errand

    def _look_at_threads(self) -> None:
        loaded = self._daemon.loaded()
        self._read_notifications()
        for thread in self._threads.keys() - set(loaded):
            if not ((gone := self._threads[thread]) and gone.errand):
                del self._threads[thread]
        for thread in loaded:
            self._watch(thread)
        for watched in self._watched():
            with watched.lock, suppress(DaemonError):
                self._look_at(watched)

    def _look_at(self, watched: _Watched) -> None:
        thread = self._daemon.thread(watched.id)
        watched.log = thread["path"]  # A revert changes it.
        if thread["status"]["type"] == "active":
            # The turn whose hook began the errand is about to end. If this one goes on, it is another.
            if watched.errand and time.monotonic() > watched.errand.began + _TURN_END_SECONDS:
                self._finish_errand(watched)
            return
        # A turn that a hook of ours has stopped has been decided on already.
        is_news = watched.turn_ended and not (watched.last_was_command or watched.errand)
        moment = "turn-end" if is_news else "idle"
        watched.turn_ended = False
        with suppress(Held, DaemonError):
            if not self._can_run(watched, moment):
                watched.terminals = None
            elif watched.errand or not self._would_drop_keys(watched, unasked=is_news or watched.had_to_wait):
                self._run_request(watched)
        self._finish_errand(watched)
        self._refresh_figure(watched)

    def _would_drop_keys(self, watched: _Watched, *, unasked: bool) -> bool:
        """A reload that the user does not expect now waits for a pause in their typing, or for their
        prompt.
        """
        if unasked and watched.terminals is None:
            watched.terminals = interfaces.terminals(self._desk.folder)
        return interfaces.may_be_typing(watched.terminals or ())

    def _run_request(self, watched: _Watched) -> None:
        errand, watched.had_to_wait = self._begin_errand(watched), False
        token = current_errand.set(errand)
        try:
            answer = self._ask(watched, "run")
        finally:
            current_errand.reset(token)
        worth_a_reload = errand.is_archived or "error" in answer
        was_said = worth_a_reload and said(answer) and errand.say(said(answer))
        watched.deferral = "" if was_said else said(answer)

    def _finish_errand(self, watched: _Watched) -> None:
        errand, watched.errand = watched.errand, None
        if errand:
            errand.finish()

    def _refresh_figure(self, watched: _Watched) -> None:
        """This also keeps the session's counts warm. It may be slow, so nothing waits for it."""
        with suppress(FileNotFoundError):
            found = Path(watched.log).stat()
            state = found.st_ino, found.st_size
            if state != watched.figured and not (self._figuring and self._figuring.is_alive()):
                watched.figured = state
                self._figuring = Thread(target=self._write_figure, args=(watched,), daemon=True)
                self._figuring.start()

    def _write_figure(self, watched: _Watched) -> None:
        figure = self._ask(watched, "figure").get("text", "")
        write_atomically(self._desk.figure_file(watched.id), figure.encode(), durable=False)

    def _read_notifications(self) -> None:
        while self._daemon.notifications:
            notification = self._daemon.notifications.popleft()
            method, params = notification.get("method"), notification.get("params") or {}
            if method == "thread/status/changed" and params["status"]["type"] == "active":
                if watched := self._threads.get(params["threadId"]):
                    watched.turn_ended = True  # It will have, when the thread is next found idle.
            elif method == "turn/completed":
                # Codex subscribes every client to a new subagent, and keeps it loaded for them.
                self._daemon.call("thread/unsubscribe", threadId=params["threadId"])

    def _watch(self, thread: str) -> _Watched | None:
        if thread not in self._threads:
            found = self._daemon.thread(thread)
            is_the_users = found["path"] and not found["parentThreadId"]
            self._threads.setdefault(thread, _Watched(thread, found["path"]) if is_the_users else None)
        return self._threads.get(thread)

    def _watched(self) -> list[_Watched]:
        return [watched for watched in list(self._threads.values()) if watched]

    def _ask(self, watched: _Watched, op: str, **question: object) -> Record:
        return self._core({"op": op, "log": watched.log, **question})

    def _installation(self) -> list[int | None]:
        files = (self._desk.hook_script, Path(__file__))
        return [file.stat().st_mtime_ns if file.exists() else None for file in files]


def keep(ask: Ask, desk: Desk) -> None:
    """Be the keeper, unless there is one."""
    with flock(desk.path / KEEPER_LOCK) as taken:
        if not taken or not (daemon := Daemon.of(desk.folder)):
            return
        keeper = Keeper(ask, desk, daemon)

        class Hook(StreamRequestHandler):
            def handle(self) -> None:
                self.wfile.write(
                    json.dumps(keeper.answer(json.loads(self.rfile.readline()))).encode() + b"\n"
                )

        for file in desk.path.glob("*.figure"):
            file.unlink()
        for file in desk.path.glob("*.json"):
            recover(ask, desk, daemon, file.stem)
        desk.enter()
        Path(SOCKET).unlink(missing_ok=True)
        with closing(daemon), ThreadingUnixStreamServer(SOCKET, Hook) as server, suppress(DaemonGone):
            server.daemon_threads = True
            Thread(target=server.serve_forever, daemon=True).start()
            # Its output is a pipe only so that it is of the kind that a forked server takes over.
            with subprocess.Popen(desk.command("nursery"), stdin=subprocess.PIPE, stdout=subprocess.PIPE):
                keeper.run()
