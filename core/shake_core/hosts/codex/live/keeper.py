"""The one long-lived core of a Codex daemon. A thread's MCP server cannot be that, since a reload ends it."""

import json
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from threading import Event, Thread

from shake_core.hosts.codex.live.commands import typed_command
from shake_core.hosts.codex.live.daemon import Daemon, DaemonError, DaemonGone
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.hook import KEEPER_LOCK, SOCKET, schedule_for_exit
from shake_core.hosts.codex.live.recovery import recover
from shake_core.hosts.codex.live.watched import Watched
from shake_core.hosts.flock import flock
from shake_core.hosts.host import Ask
from shake_core.model.records import Record

_POLL_SECONDS, _ERRAND_POLL_SECONDS = 0.2, 0.02


def keep(ask: Ask, desk: Desk) -> None:
    """Be the keeper, unless there is one."""
    with flock(desk.path / KEEPER_LOCK) as taken:
        if not taken or not (daemon := Daemon.of(desk.folder)):
            return
        keeper = Keeper(ask, desk, daemon)

        class Hook(StreamRequestHandler):
            def handle(self) -> None:
                answer = keeper.answer(json.loads(self.rfile.readline()))
                self.wfile.write(json.dumps(answer).encode() + b"\n")

        for file in desk.path.glob("*.figure"):
            file.unlink()
        for file in desk.path.glob("*.json"):
            with suppress(DaemonError):
                recover(ask, desk, daemon, file.stem)
        desk.enter()
        Path(SOCKET).unlink(missing_ok=True)
        with closing(daemon), ThreadingUnixStreamServer(SOCKET, Hook) as server, suppress(DaemonGone):
            server.daemon_threads = True
            Thread(target=server.serve_forever, daemon=True).start()
            # Its output is a pipe only so that it is of the kind that a forked server takes over.
            nursery = subprocess.Popen(desk.command("nursery"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            with nursery:
                keeper.run()


class Keeper:
    def __init__(self, ask: Ask, desk: Desk, daemon: Daemon) -> None:
        self._ask, self._desk, self._daemon = ask, desk, daemon
        self._threads: dict[str, Watched | None] = {}
        """None for one that is left alone: a subagent, or a thread with no log."""
        self._wake = Event()

    def run(self) -> None:
        """Until the daemon ends, or shake is upgraded or uninstalled."""
        started_with = self._installation()
        self._list_threads()
        while self._installation() == started_with or self._has_errand():
            if notifications := self._daemon.notifications():
                self._take_in(notifications)
            for watched in self._watched():
                with suppress(DaemonError):
                    watched.look()
            self._wake.wait(_ERRAND_POLL_SECONDS if self._has_errand() else _POLL_SECONDS)
            self._wake.clear()

    def answer(self, event: Record) -> Record:
        """What a hook should print. Its thread may belong to another Codex than the daemon."""
        thread, command = event["session_id"], typed_command(event)
        if thread in self._daemon.loaded() and (watched := self._watch(thread)):
            answer = watched.answer(event)
            self._wake.set()
            return answer
        return {} if command is None else schedule_for_exit(self._ask, event["transcript_path"], command)

    def _take_in(self, notifications: list[Record]) -> None:
        if any(each.get("method") in ("thread/status/changed", "thread/started") for each in notifications):
            self._list_threads()
        for notification in notifications:
            params = notification.get("params") or {}
            watched = self._threads.get(params.get("threadId", ""))
            with suppress(DaemonError):
                match notification.get("method"):
                    case "thread/status/changed" if watched:
                        watched.note_status(params["status"]["type"])
                        watched.follow(self._daemon.thread(params["threadId"])["path"])
                    case "turn/completed":
                        # Codex subscribes every client to a new subagent, and keeps it loaded for them.
                        self._daemon.call("thread/unsubscribe", threadId=params["threadId"])

    def _list_threads(self) -> None:
        known = list(self._threads.items())
        loaded = self._daemon.loaded()
        for thread, watched in known:
            if thread not in loaded and not (watched and watched.errand):
                del self._threads[thread]
        for thread in loaded:
            with suppress(DaemonError):
                self._watch(thread)

    def _watch(self, thread: str) -> Watched | None:
        if thread not in self._threads:
            found, watched = self._daemon.thread(thread), None
            if found["path"] and not found["parentThreadId"]:
                watched = Watched(self._ask, self._desk, self._daemon, thread, found["path"])
                watched.note_status(found["status"]["type"])
            self._threads.setdefault(thread, watched)
        return self._threads.get(thread)

    def _watched(self) -> list[Watched]:
        return [watched for watched in list(self._threads.values()) if watched]

    def _has_errand(self) -> bool:
        return any(watched.errand for watched in self._watched())

    def _installation(self) -> list[int | None]:
        files = (self._desk.hook_script, Path(__file__))
        return [file.stat().st_mtime_ns if file.exists() else None for file in files]
