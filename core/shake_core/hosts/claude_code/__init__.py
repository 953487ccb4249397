"""Claude Code."""

from collections.abc import Iterator
from pathlib import Path

from shake_core.hosts.claude_code.transcript import ClaudeTranscript
from shake_core.hosts.host import Activity, Host, Setup
from shake_core.hosts.processes import live_markers
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Refused
from shake_core.model.records import Record
from shake_core.store.home import Home


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    variable = "CLAUDE_CONFIG_DIR"
    default_folder = "~/.claude"
    sessions = "projects"
    depth = 1
    keeps_originals = False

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

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        states = [
            marker.get("status")
            for marker in live_markers(
                (self.folder_of(transcript.log.path) or transcript.folder) / "sessions"
            )
            if marker.get("sessionId", transcript.session_id) == transcript.session_id
        ]
        return Activity.STOPPED if not states else Activity.BUSY if "busy" in states else Activity.IDLE

    def calling_session(self, folder: Path, meta: Record) -> str:
        """The environment's session id is wrong after --continue and /clear; the parent's marker is not."""
        import psutil

        sessions = {marker["pid"]: marker.get("sessionId") for marker in live_markers(folder / "sessions")}
        for ancestor in psutil.Process().parents():
            if session_id := sessions.get(ancestor.pid):
                return str(session_id)
        raise Refused("shake cannot tell which Claude Code session is calling.")

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.mcp_setup import McpSetup

        return McpSetup(self, folder, home, "claude", ("--scope", "user"), folder / "settings.json")

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["claude", f"--resume={transcript.session_id}"]
