"""pi."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shake_core.hosts.host import Activity, Host, Setup
from shake_core.hosts.pi import running
from shake_core.hosts.pi.releases import is_newer_than_known, packaged_version, require_edits
from shake_core.hosts.pi.transcript import PiTranscript
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Held, Refused
from shake_core.model.language import tr, tr_later
from shake_core.model.records import Record, parse
from shake_core.store.home import Home

_DEFERRALS = {
    "turn": tr_later(
        "pi is working, so this runs after the current step, or after the turn if the model is thinking."
    ),
    "moved": tr_later("The session moved on meanwhile, so this runs before pi's next request."),
}


class Pi(Host):
    name = "pi"
    title = "pi"
    variable = running.VARIABLE
    default_folder = running.DEFAULT_FOLDER
    sessions = "sessions"
    depth = 1
    deferrals = _DEFERRALS

    def version(self) -> str | None:
        return packaged_version() or super().version()

    def recognises(self, first: Record) -> bool:
        return first.get("type") == "session" and "timestamp" in first

    def transcript(self, log: LogFile, folder: Path) -> Transcript:
        return PiTranscript(log, folder)

    def records_for(self, transcript: Transcript, change: Change) -> list[Record]:
        from shake_core.hosts.pi.writer import write

        assert isinstance(transcript, PiTranscript)
        if change and transcript.unknown_type:
            self._require_ignored(transcript.unknown_type)
        return write(transcript, change)

    def _require_ignored(self, entry_type: str) -> None:
        """A log does not name the pi that wrote it, so the installed one tells if the type may matter."""
        if is_newer_than_known(version := self.version()):
            raise Refused(
                tr(
                    "This session has an entry of the type {type}, which shake does not know and which pi "
                    "({version}) may act on, so nothing was written; upgrade shake.",
                    type=repr(entry_type),
                    version=version or tr("version unknown"),
                )
            )

    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        logs = list((folder / self.sessions).glob("*/*.jsonl"))
        if chosen := _chosen_session_folder(folder):
            logs += chosen.glob("*_*.jsonl")
        for log in dict.fromkeys(logs):
            yield log.stem.partition("_")[2] or log.stem, log

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        return running.activity(transcript, home.markers(self.name))

    @contextmanager
    def hold(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        with super().hold(transcript, home) as log:
            require_edits(self.version())
            yield log

    def require_stopped(self, transcript: Transcript, home: Home) -> None:
        if (activity := self.activity(transcript, home)) is Activity.UNKNOWN:
            raise Held(
                tr(
                    "A pi without shake's extension is running and may have this session open, so nothing "
                    "was written; quit it, or run `shake install pi` and then /reload in it."
                )
            )
        if activity.running:
            raise self.held()

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.pi.setup import PiSetup

        return PiSetup(self, folder, home)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["pi", "--session", str(transcript.log.path)]


def _chosen_session_folder(folder: Path) -> Path | None:
    """Where the user has told pi to keep all sessions. A relative one lies in the current project."""
    chosen = os.environ.get(running.SESSIONS_VARIABLE)
    with suppress(OSError, ValueError, LookupError, TypeError, RuntimeError):
        return (
            Path(chosen or parse((folder / "settings.json").read_bytes())["sessionDir"])
            .expanduser()
            .absolute()
        )
    return None
