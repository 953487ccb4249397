"""Asking the daemon that Codex's interface runs its threads in: JSON-RPC, over a WebSocket on a Unix
socket.
"""

import json
import socket
import sys
from contextlib import closing, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.records import Record

_SECONDS = 30


class DaemonError(Refused):
    """The daemon has refused a call."""


class DaemonGone(DaemonError):
    """It has closed the connection, or does not answer."""


def open_socket(folder: Path) -> socket.socket | None:
    """None if this folder has no daemon running."""
    if sys.platform == "win32":
        return None
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str((folder / "app-server-control" / "app-server-control.sock").resolve()))
    except OSError:
        connection.close()
        return None
    return connection


class Daemon:
    def __init__(self, connection: socket.socket) -> None:
        from websockets.sync.client import unix_connect

        self._lock, self._calls = Lock(), 0
        self._notifications: list[Record] = []
        self._socket = unix_connect(
            sock=connection, compression=None, max_size=None, max_queue=None, ping_interval=None
        ).__enter__()
        client = {"name": "shake", "version": "2"}
        self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self._socket.send(json.dumps({"method": "initialized"}))

    @classmethod
    def of(cls, folder: Path) -> "Daemon | None":
        if connection := open_socket(folder):
            from websockets.exceptions import WebSocketException

            with suppress(OSError, WebSocketException, DaemonError):
                return cls(connection)
        return None

    def call(self, method: str, **params: object) -> Any:
        from websockets.exceptions import WebSocketException

        with self._lock:
            self._calls += 1
            try:
                self._socket.send(json.dumps({"id": self._calls, "method": method, "params": params}))
                while "method" in (message := json.loads(self._socket.recv(_SECONDS))) or (
                    message.get("id") != self._calls
                ):
                    self._notifications.append(message)
            except (OSError, WebSocketException):
                raise DaemonGone(tr("Codex's daemon did not answer {method}.", method=method)) from None
        if error := message.get("error"):
            raise DaemonError(
                tr("Codex's daemon refused {method}: {reason}", method=method, reason=error["message"])
            )
        return message["result"]

    def notifications(self) -> list[Record]:
        """Those that have come since the last time."""
        from websockets.exceptions import WebSocketException

        with self._lock:
            try:
                with suppress(TimeoutError):
                    while True:
                        self._notifications.append(json.loads(self._socket.recv(0)))
            except (OSError, WebSocketException):
                raise DaemonGone(tr("Codex's daemon has ended.")) from None
            news, self._notifications = self._notifications, []
        return news

    def close(self) -> None:
        self._socket.close()

    def loaded(self) -> list[str]:
        return list(self.call("thread/loaded/list")["data"])

    def thread(self, thread: str) -> Record:
        found: Record = self.call("thread/read", threadId=thread)["thread"]
        return found

    def status(self, thread: str) -> str:
        """`active`, `idle`, `systemError` (idle after a failed turn) or `notLoaded`."""
        return str(self.thread(thread)["status"]["type"])

    def dependants(self, thread: str) -> list[Record]:
        """The subagents and side threads that archiving this thread takes along."""
        found = []
        for relation in ("ancestorThreadId", "attachedToThreadId"):
            page: Record = {"nextCursor": None}
            while "data" not in page or page["nextCursor"]:
                page = self.call(
                    "thread/list", cursor=page["nextCursor"], modelProviders=[], **{relation: thread}
                )
                found += page["data"]
        return found

    def obstacle(self, thread: str) -> str:
        """What unloading the thread would lose, as a key of `Codex.deferrals`. Its own turn is not asked
        about.
        """
        if self._has_terminals(thread):
            return "terminal"
        for other in self.dependants(thread):
            status = other["status"]["type"]
            if status != "notLoaded" and (
                status == "active" or not _reloads_by_itself(other) or self._has_terminals(other["id"])
            ):
                return "subagent"
        return ""

    def _has_terminals(self, thread: str) -> bool:
        return bool(self.call("thread/backgroundTerminals/list", threadId=thread)["data"])


def has_loaded(folder: Path, thread: str) -> bool:
    if not (daemon := Daemon.of(folder)):
        return False
    with closing(daemon):
        return thread in daemon.loaded()


def _reloads_by_itself(subagent: Record) -> bool:
    """Codex loads a subagent again when it is addressed by its path. The older kind has none, and is lost."""
    source = subagent["source"]
    spawn = source.get("subAgent") if isinstance(source, dict) else None
    return isinstance(spawn, dict) and bool(spawn.get("thread_spawn", {}).get("agent_path"))
