"""pi."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from shake_core.hosts.host import Activity, Host, Setup
from shake_core.hosts.pi.transcript import PiTranscript
from shake_core.hosts.processes import live_markers
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Held
from shake_core.model.records import Record
from shake_core.store.home import Home


class Pi(Host):
    name = "pi"
    title = "pi"
    variable = "PI_CODING_AGENT_DIR"
    default_folder = "~/.pi/agent"
    sessions = "sessions"
    depth = 1

    def recognises(self, first: Record) -> bool:
        return first.get("type") == "session" and "timestamp" in first

    def transcript(self, log: LogFile, folder: Path) -> Transcript:
        return PiTranscript(log, folder)

    def records_for(self, transcript: Transcript, change: Change) -> list[Record]:
        from shake_core.hosts.pi.writer import write

        assert isinstance(transcript, PiTranscript)
        return write(transcript, change)

    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        for log in (folder / self.sessions).glob("*/*.jsonl"):
            yield log.stem.rpartition("_")[2], log

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        """pi leaves no trace of its own. Our extension writes a marker; a pi without one is taken to
        have the sessions of its working folder open, and may have any other.
        """
        markers = list(live_markers(home.pi_markers))
        log = str(transcript.log.path)
        if ours := [marker for marker in markers if os.path.realpath(marker.get("log", log)) == log]:
            return Activity.BUSY if any(marker.get("busy") for marker in ours) else Activity.IDLE
        unmarked = list(self._unmarked({marker["pid"] for marker in markers}))
        if any(cwd == os.path.realpath(transcript.cwd) for cwd, _ in unmarked):
            return Activity.BUSY if transcript.in_turn else Activity.IDLE
        folder = self.folder_of(transcript.log.path)
        return Activity.UNKNOWN if any(agent == folder for _, agent in unmarked) else Activity.STOPPED

    def require_stopped(self, transcript: Transcript, home: Home) -> None:
        if (activity := self.activity(transcript, home)) is Activity.UNKNOWN:
            raise Held(
                "A pi without shake's extension is running and may have this session open, so nothing was "
                "written; quit it, or run `shake install pi` and then /reload in it."
            )
        if activity.running:
            raise self.held()

    def _unmarked(self, marked: set[int]) -> Iterator[tuple[str, Path]]:
        """The working folder and the agent folder of each running pi that has left no marker."""
        import psutil

        for process in psutil.process_iter():
            with suppress(psutil.Error):
                name = process.name()
                # Until it has set its title, and on some platforms for good, pi is just Node.
                as_node = name.startswith(("node", "MainThread")) and any(map(_is_pi, process.cmdline()[:2]))
                if (name == "pi" or as_node) and process.pid not in marked:
                    environment = process.environ()
                    default = self.default_folder.replace("~", environment.get("HOME", "~"))
                    yield (
                        process.cwd(),
                        Path(environment.get(self.variable) or default).expanduser().resolve(),
                    )

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.pi.setup import PiSetup

        return PiSetup(folder, home)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["pi", "--session", str(transcript.log.path)]


def _is_pi(argument: str) -> bool:
    return Path(argument.strip()).name == "pi" or "pi-coding-agent" in argument
