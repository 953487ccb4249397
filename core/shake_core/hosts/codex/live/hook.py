"""What Codex's hooks run. The keeper answers for a thread in Codex's daemon; any other is answered for
here.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from shake_core.hosts.codex import locks
from shake_core.hosts.codex.live.commands import block, said, typed_command
from shake_core.hosts.codex.live.daemon import open_socket
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.flock import flock, is_locked
from shake_core.hosts.host import Ask
from shake_core.model.records import Record
from shake_core.store.files import make_private_folder

SOCKET, KEEPER_LOCK = "keeper.sock", "keeper.lock"
COMMAND_SECONDS = 45
_REQUEST_SECONDS = 1.8
"""The longest that a request waits for the keeper's word."""
_EXIT_SECONDS = 120


def run_hook(ask: Ask, desk: Desk) -> None:
    event = json.load(sys.stdin.buffer)
    if event["hook_event_name"] == "SessionEnd":
        _after_exit(ask, desk, event)
    elif not event.get("agent_id"):  # A subagent's prompts come from its parent, and it is left alone.
        command = typed_command(event)
        answer = _ask_keeper(desk, event, _REQUEST_SECONDS if command is None else COMMAND_SECONDS)
        if answer is None and command is not None:
            answer = schedule_for_exit(ask, event["transcript_path"], command)
        sys.stdout.write(json.dumps(answer or {}))


def schedule_for_exit(ask: Ask, log: str | None, command: str) -> Record:
    """Answer a command in a thread that cannot be reloaded."""
    answer = ask({"op": "command", "log": log, "input": command})
    return block(said(ask({"op": "defer", "log": log, "why": "no-daemon"}) if answer.get("due") else answer))


def start_keeper(desk: Desk) -> bool:
    """Unless one runs. It tells whether there is a daemon for it to serve."""
    if not (desk.hook_script.exists() and (daemon := open_socket(desk.folder))):
        return False
    daemon.close()
    make_private_folder(desk.path)
    if not is_locked(desk.path / KEEPER_LOCK):
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            desk.command("keeper"),
            cwd=desk.path,
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )
    return True


def _ask_keeper(desk: Desk, event: Record, seconds: float) -> Record | None:
    """None if there is no daemon. If the keeper fails, so does the hook, unless it can do without."""
    asked = time.time()
    if not start_keeper(desk):
        return None
    desk.enter()
    with socket.socket(socket.AF_UNIX) as keeper:
        try:
            while keeper.connect_ex(SOCKET) and time.time() < asked + seconds:
                time.sleep(0.02)
            keeper.settimeout(max(0.01, asked + seconds - time.time()))
            keeper.sendall(json.dumps({**event, "asked": asked}).encode() + b"\n")
            answer: Record = json.loads(keeper.makefile("rb").readline())
        except (OSError, ValueError):
            if typed_command(event) is not None:
                raise
            return {}
    return answer


def _after_exit(ask: Ask, desk: Desk, event: Record) -> None:
    """Run what is pending or due once Codex has let go of the thread, in a process that it does not wait for.

    That process is next in line for the thread's lock, so even a resume that follows at once finds it done.
    """
    log, thread = event["transcript_path"], event["session_id"]
    if sys.platform == "win32":
        ask({"op": "check", "log": log, "moment": "turn-end"})
        ask({"op": "ended", "log": log})
        return
    if not log or not Path(log).exists() or os.fork():
        return
    os.setsid()
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    signal.alarm(_EXIT_SECONDS)
    with suppress(FileNotFoundError), flock(locks.lock_file(desk.folder, thread), wait=True):
        pass
    with locks.taking(desk.folder, thread) as taken:
        if taken and ask({"op": "check", "log": log, "moment": "turn-end"}).get("due"):
            locks.already_taken.set(True)
            ask({"op": "run", "log": log})
    ask({"op": "ended", "log": log})
