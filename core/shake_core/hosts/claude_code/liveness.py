"""Telling which Claude Code processes have a session open. Claude Code takes no lock and keeps no log open,
but each process leaves `sessions/<pid>.json` in its own folder.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from shake_core.hosts.claude_code.transcript import ClaudeTranscript
from shake_core.hosts.processes import live_markers
from shake_core.model.records import Record

if TYPE_CHECKING:
    from psutil import Process

UNTOLD = "untold"
"""The status of a process that may have the session open, and has left no marker to say."""

_PROGRAM = re.compile(
    r"(^|[/\\])claude(\.exe)?$|[/\\]claude[/\\]versions[/\\][^/\\]+$|claude-code[/\\]cli\.js$"
)


def holders(transcript: ClaudeTranscript, folders: Iterable[Path]) -> list[Record]:
    """The marker of each process that has the session open, or may have."""
    markers = {each["pid"]: each for folder in folders for each in live_markers(folder / "sessions")}
    for process in _at_work_in(transcript):
        if process.pid not in markers:
            markers |= {each["pid"]: each for each in _marker_of(process, transcript, markers.keys())}
    session = transcript.session_id
    return [marker for marker in markers.values() if marker.get("sessionId", session) == session]


def own_marker(folder: Path) -> Record | None:
    """That of the Claude Code which started this process."""
    import psutil

    markers = {marker["pid"]: marker for marker in live_markers(folder / "sessions")}
    return next((markers[each.pid] for each in psutil.Process().parents() if each.pid in markers), None)


def _at_work_in(transcript: ClaudeTranscript) -> Iterator["Process"]:
    """Processes that run in one of the session's folders, or were started with its id."""
    import psutil

    ours = psutil.Process()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process != ours and (
                process.cwd() in transcript.directories
                or any(transcript.session_id in each for each in process.cmdline())
            ):
                yield process


def _marker_of(process: "Process", transcript: ClaudeTranscript, marked: Iterable[int]) -> list[Record]:
    """The process may have a folder that ours does not name, and reach the log through a link."""
    import psutil

    try:
        if not (folder := _folder_of(process)):
            return []
        if markers := [each for each in live_markers(folder / "sessions") if each["pid"] == process.pid]:
            return markers if _leads_to(folder, transcript.log.path) else []
        is_claude = any(map(_PROGRAM.search, process.cmdline()[:2]))
        is_helper = is_claude and not {parent.pid for parent in process.parents()}.isdisjoint(marked)
    except psutil.Error:
        return []
    # Old versions leave no marker, and no version has one while it starts.
    untold = is_claude and not is_helper and _leads_to(folder, transcript.log.path)
    return [{"pid": process.pid, "status": UNTOLD}] if untold else []


def _folder_of(process: "Process") -> Path | None:
    environment = process.environ()
    if moved := environment.get("CLAUDE_CONFIG_DIR"):
        return Path(process.cwd(), moved)
    home = environment.get("USERPROFILE") or environment.get("HOME")
    return Path(home, ".claude") if home else None


def _leads_to(folder: Path, log: Path) -> bool:
    return any(path.resolve() == log.resolve() for path in folder.glob(f"projects/*/{log.name}"))
