"""The programs that Claude Code starts where the mod cannot act: in a headless run, with mods forbidden, or
in a release that has none. They schedule a shake, and run it when the session is left.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shake_core.hosts.callback import MODULE, core_command
from shake_core.hosts.claude_code.liveness import own_marker
from shake_core.hosts.host import Ask, Host
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.store.home import Home


def serve(host: Host, ask: Ask, home: Home, folder: Path, arguments: Sequence[str]) -> None:
    match arguments:
        case ("command",):
            event = json.load(sys.stdin.buffer)
            text, _ = _schedule(ask, event.get("transcript_path"), event.get("command_args", ""))
            print(json.dumps({"decision": "block", "reason": f"shake: {text}"}))
        case ("exit",):
            event = json.load(sys.stdin.buffer)
            _leave(ask, event.get("transcript_path"), resuming=event.get("reason") == "resume")
        case "typed", session, words:
            log = str(dict(host.logs(folder)).get(session, folder / f"{session}.jsonl"))
            text, due = _schedule(ask, log, words)
            if due and (marker := own_marker(folder)):
                _start_apart(
                    core_command(home, "host", host.name, str(folder), "outlast", str(marker["pid"]), log)
                )
            sys.exit(f"shake: {text}")  # A skill whose command fails is not sent to the model.
        case "outlast", pid, log:
            _wait_for(int(pid))
            ask({"op": "ended", "log": log})
        case _:
            raise Refused(tr("This plugin is newer than shake; run `shake install` again."))


def _schedule(ask: Ask, log: str | None, words: str) -> tuple[str, bool]:
    answer = ask({"op": "command", "log": log, "input": words})
    if due := bool(answer.get("due")):
        answer = ask({"op": "defer", "log": log, "why": "no-reload"})
    return answer.get("error") or answer["text"], due


def _leave(ask: Ask, log: str | None, *, resuming: bool) -> None:
    """Claude Code waits for this hook, so the shake is in force even for a resume that follows at once.
    When it resumes instead, it may be this very session, which it has read already.
    """
    if not resuming and ask({"op": "check", "log": log, "moment": "turn-end"}).get("due"):
        ask({"op": "run", "log": log})
    ask({"op": "ended", "log": log})


def _start_apart(command: list[str]) -> None:
    quiet = subprocess.DEVNULL
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def _wait_for(pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE and psutil.wait_procs([process], timeout=1)[1]:
            pass


def runs_the_mod(pid: int) -> bool:
    """The mod keeps a core as a child of its Claude Code."""
    import psutil

    with suppress(psutil.Error):
        return any({MODULE, "live"} <= set(child.cmdline()) for child in psutil.Process(pid).children())
    return False
