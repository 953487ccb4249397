"""Claude Code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from shake_core.hosts.claude_code.liveness import UNTOLD, holders
from shake_core.hosts.claude_code.transcript import ClaudeTranscript
from shake_core.hosts.host import Activity, Ask, Host, Setup
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Held
from shake_core.model.language import tr, tr_later
from shake_core.model.records import Record
from shake_core.store.home import Home


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    variable = "CLAUDE_CONFIG_DIR"
    default_folder = "~/.claude"
    sessions = "projects"
    depth = 1
    keeps_originals = False
    labels_messages = True
    shakes_between_steps = False
    deferrals = MappingProxyType(
        {
            "turn": tr_later("Scheduled. It runs at the end of the turn."),
            "no-reload": tr_later(
                "Scheduled. Claude Code cannot read its session again here, so it runs when the session "
                "ends, and is in force from the next resume."
            ),
        }
    )

    def recognises(self, first: Record) -> bool:
        return "type" in first and any(
            key in first for key in ("sessionId", "parentUuid", "leafUuid", "messageId")
        )

    def transcript(self, log: LogFile, folder: Path) -> Transcript:
        return ClaudeTranscript(log, folder)

    def records_for(self, transcript: Transcript, change: Change) -> list[Record]:
        from shake_core.hosts.claude_code.writer import write

        assert isinstance(transcript, ClaudeTranscript)
        return write(transcript, change)

    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        for log in (folder / self.sessions).glob("*/*.jsonl"):
            if not log.name.startswith("agent-"):
                yield log.stem, log

    def log_in(self, folder: Path) -> Path | None:
        log = folder.with_name(f"{folder.name}.jsonl")
        return log if log.is_file() else None

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        states = {marker.get("status") for marker in self._holders(transcript)}
        if not states:
            return Activity.STOPPED
        if states == {UNTOLD}:
            return Activity.UNKNOWN
        return Activity.BUSY if "busy" in states else Activity.IDLE

    @contextmanager
    def hold_when_asked(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        """Only the process that has asked will read the change."""
        import psutil

        askers = {process.pid for process in psutil.Process().parents()}
        if any(marker["pid"] not in askers for marker in self._holders(transcript)):
            raise Held(
                tr("Another Claude Code has this session open too; the shake waits until that has quit.")
            )
        yield transcript.log.path

    def when_it_runs(self, transcript: Transcript, home: Home) -> str:
        from shake_core.hosts.claude_code.hooks import runs_the_mod

        if not (markers := self._holders(transcript)):
            return tr(
                "It runs when you next open the session in Claude Code's terminal, or with `shake apply`."
            )
        if any(runs_the_mod(marker["pid"]) for marker in markers):
            return super().when_it_runs(transcript, home)
        return tr("That Claude Code does not run shake's mod, so it takes effect after you have quit it.")

    def serve(self, ask: Ask, home: Home, folder: Path, arguments: Sequence[str]) -> None:
        from shake_core.hosts.claude_code.hooks import serve

        serve(self, ask, home, folder, arguments)

    def calling_session(self, folder: Path, meta: Record) -> str:
        from shake_core.hosts.claude_code.caller import calling_session

        return calling_session(folder, meta, lambda: self.logs(folder))

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.claude_code.setup import ClaudeSetup

        return ClaudeSetup(self, folder, home)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["claude", f"--resume={transcript.session_id}"]

    def _holders(self, transcript: Transcript) -> list[Record]:
        assert isinstance(transcript, ClaudeTranscript)
        return holders(
            transcript, {transcript.folder, self.folder_of(transcript.log.path) or transcript.folder}
        )
