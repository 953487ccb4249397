"""Telling which session an MCP call comes from."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from shake_core.hosts.claude_code.liveness import own_marker
from shake_core.model.errors import Refused
from shake_core.model.records import Record

_FRESH_SECONDS = 600
_LOGGING_SECONDS = 2
_TAIL_BYTES = 1_000_000


def calling_session(folder: Path, meta: Record, logs: Callable[[], Iterable[tuple[str, Path]]]) -> str:
    """The id in the environment is wrong after --continue and /clear, so it is the one in the marker of the
    parent process. A release too old to leave a marker is known by the one log that has the call.
    """
    if session := (own_marker(folder) or {}).get("sessionId"):
        return str(session)
    call, deadline = meta.get("claudecode/toolUseId"), time.monotonic() + _LOGGING_SECONDS
    while call and time.monotonic() < deadline:
        callers = [session for session, log in logs() if _has_just_logged(log, f'"id":"{call}"')]
        if len(callers) == 1:
            return callers[0]
        time.sleep(0.05)
    raise Refused("shake cannot tell which Claude Code session is calling.")


def _has_just_logged(log: Path, text: str) -> bool:
    status = log.stat()
    if status.st_mtime < time.time() - _FRESH_SECONDS:
        return False
    with log.open("rb") as file:
        file.seek(max(0, status.st_size - _TAIL_BYTES))
        return text.encode() in file.read()
