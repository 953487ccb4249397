"""pi."""

import os
from collections.abc import Iterator
from pathlib import Path

from shake_core.hosts.host import Activity, Host, Setup
from shake_core.hosts.pi.transcript import PiTranscript
from shake_core.hosts.processes import live_markers
from shake_core.hosts.transcript import Transcript
from shake_core.logfile import LogFile
from shake_core.records import Record
from shake_core.store.home import Home


class Pi(Host):
    name = "pi"
    title = "pi"
    variable = "PI_CODING_AGENT_DIR"
    default_folder = "~/.pi/agent"
    sessions = "sessions"
    depth = 1
    keeps_originals = False

    def recognises(self, first: Record) -> bool:
        return first.get("type") == "session" and "timestamp" in first

    def transcript(self, log: LogFile) -> Transcript:
        return PiTranscript(log)

    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        for log in (folder / self.sessions).glob("*/*.jsonl"):
            yield log.stem.rpartition("_")[2], log

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        """pi leaves no trace of its own. Our extension writes a marker; a pi without one that runs in the
        session's folder may have any of that folder's sessions open.
        """
        markers = list(live_markers(home.pi_markers))
        log = str(transcript.log.path)
        if ours := [marker for marker in markers if os.path.realpath(marker.get("log", log)) == log]:
            return Activity.BUSY if any(marker.get("busy") for marker in ours) else Activity.IDLE
        marked = {marker["pid"] for marker in markers}
        if _runs_unmarked(os.path.realpath(transcript.cwd), marked):
            return Activity.BUSY if transcript.in_turn else Activity.IDLE
        return Activity.STOPPED

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.pi.setup import PiSetup

        return PiSetup(folder, home)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["pi", "--session", str(transcript.log.path)]


def _runs_unmarked(folder: str, marked: set[int]) -> bool:
    import psutil

    for process in psutil.process_iter():
        try:
            name = process.name()
            # Until it has set its title, and on some platforms for good, pi is just Node.
            is_pi = name == "pi" or (
                name.startswith(("node", "MainThread")) and any(map(_is_pi, process.cmdline()[:2]))
            )
            if is_pi and process.pid not in marked and process.cwd() == folder:
                return True
        except psutil.Error:
            continue
    return False


def _is_pi(argument: str) -> bool:
    return Path(argument.strip()).name == "pi" or "pi-coding-agent" in argument
