"""Whether a pi has a session open. pi takes no lock and keeps no descriptor, so it has to be told indirectly.

Our extension leaves a marker for its process. Of a pi without one, only the process can be seen.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from shake_core.hosts.host import Activity
from shake_core.hosts.processes import live_markers
from shake_core.hosts.transcript import Transcript
from shake_core.model.records import Record

if TYPE_CHECKING:
    from psutil import Process

VARIABLE = "PI_CODING_AGENT_DIR"
SESSIONS_VARIABLE = "PI_CODING_AGENT_SESSION_DIR"
DEFAULT_FOLDER = "~/.pi/agent"

_TITLE = re.compile(r"pi(-rpc)?(\.exe)?")
_RUNTIMES = ("node", "bun", "deno", "MainThread")


def activity(transcript: Transcript, markers: Path) -> Activity:
    log = transcript.log.path.resolve()
    marked = {marker["pid"]: _sessions(marker) for marker in live_markers(markers)}
    if turns := [sessions[log] for sessions in marked.values() if sessions and log in sessions]:
        return Activity.BUSY if any(turns) else Activity.IDLE
    found = Activity.UNKNOWN if None in marked.values() else Activity.STOPPED
    for process in _processes():
        if process.pid not in marked and (seen := _judge(process, transcript)) is not Activity.STOPPED:
            if seen.running:
                return seen
            found = seen
    return found


def _sessions(marker: Record) -> dict[Path, bool] | None:
    """Each log that the process has open, and whether it is in a turn. None if the marker does not say."""
    if isinstance(sessions := marker.get("sessions"), dict):
        return {Path(log).resolve(): bool(busy) for log, busy in sessions.items()}
    if isinstance(log := marker.get("log"), str):  # Format 1.
        return {Path(log).resolve(): bool(marker.get("busy"))}
    return None


def _processes() -> Iterator["Process"]:
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            name = process.name()
            # Until it has set its title, and on some platforms for good, pi goes by its runtime's name.
            is_pi = _TITLE.fullmatch(name) or (
                name.startswith(_RUNTIMES) and any(map(_names_pi, process.cmdline()))
            )
            if is_pi and process.status() != psutil.STATUS_ZOMBIE:
                yield process


def _names_pi(argument: str) -> bool:
    return bool(_TITLE.fullmatch(Path(argument.strip()).name)) or "pi-coding-agent" in argument


def _judge(process: "Process", transcript: Transcript) -> Activity:
    """Its title hides its arguments, and `--session` takes any path. So a pi is ruled out only if it has
    another home, another agent folder and another project, as that of another user has.
    """
    import psutil

    log = transcript.log.path.resolve()
    try:
        cwd, environment = Path(process.cwd()), process.environ()
    except psutil.NoSuchProcess:
        return Activity.STOPPED
    except psutil.AccessDenied:
        return Activity.UNKNOWN if _could_write(process, log) else Activity.STOPPED
    if transcript.cwd and cwd == Path(os.path.realpath(transcript.cwd)):
        return Activity.BUSY if transcript.in_turn else Activity.IDLE
    home = environment.get("HOME") or environment.get("USERPROFILE") or str(Path.home())

    def place(setting: str) -> Path:
        return (cwd / re.sub("^~", lambda _: home, setting)).resolve()

    agent = place(environment.get(VARIABLE) or DEFAULT_FOLDER)
    moved = environment.get(SESSIONS_VARIABLE)
    folders = [(agent / "sessions").resolve(), *([place(moved)] if moved else [])]
    is_near = (
        place(home) == Path.home().resolve()
        or agent == transcript.folder.resolve()
        or any(log.is_relative_to(folder) for folder in folders)
    )
    return Activity.UNKNOWN if is_near else Activity.STOPPED


def _could_write(process: "Process", log: Path) -> bool:
    """For a process that cannot be looked into. Windows does not tell its owner either."""
    import psutil

    with suppress(psutil.Error, AttributeError):
        return process.uids().effective in (0, log.stat().st_uid)
    return True
