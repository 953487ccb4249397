"""Codex CLI."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shake_core.hosts.codex import rollouts
from shake_core.hosts.codex.transcript import CodexTranscript
from shake_core.hosts.flock import LockingHost, flock
from shake_core.hosts.host import Setup
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Refused
from shake_core.model.records import Record
from shake_core.store.home import Home


class Codex(LockingHost):
    name = "codex"
    title = "Codex"
    variable = "CODEX_HOME"
    default_folder = "~/.codex"
    sessions = "sessions"
    depth = 3

    def recognises(self, first: Record) -> bool:
        return first.get("type") == "session_meta"

    def transcript(self, log: LogFile, folder: Path) -> Transcript:
        return CodexTranscript(log, folder)

    def records_for(self, transcript: Transcript, change: Change) -> list[Record]:
        from shake_core.hosts.codex.writer import write

        assert isinstance(transcript, CodexTranscript)
        return write(transcript, change)

    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        return rollouts.current_logs(folder)

    def older_logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        return rollouts.archived_logs(folder)

    def folder_of(self, log: Path) -> Path | None:
        return rollouts.home_around(log)

    def lock_file(self, transcript: Transcript) -> Path | None:
        folder, thread = self.folder_of(transcript.log.path), rollouts.thread_of(transcript.log.path)
        return folder / "thread-writer-locks" / f"{thread}.lock" if folder and thread else None

    @contextmanager
    def hold(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        with super().hold(transcript, home):
            log = transcript.log.path
            if folder := self.folder_of(log):
                current = rollouts.log_of(folder, transcript.session_id) or log
                if self.lock_file(transcript) and current.resolve() != log:
                    raise Refused(f"Codex now uses {current} for this thread; nothing changed, so open that.")
            yield log

    @contextmanager
    def _lock(self, path: Path) -> Iterator[bool]:
        path.parent.mkdir(exist_ok=True)
        with ExitStack() as stack:
            with flock(path.with_name(".coordination.lock"), wait=True):
                taken = stack.enter_context(flock(path))
            yield taken

    def calling_session(self, folder: Path, meta: Record) -> str:
        if not isinstance(thread := meta.get("threadId"), str):
            raise Refused("shake cannot tell which Codex thread is calling.")
        return thread

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.mcp_setup import McpSetup

        advice = " Codex runs the hook only after you have trusted it there, under /hooks."
        return McpSetup(self, folder, home, "codex", (), folder / "hooks.json", advice)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["codex", "resume", "--", transcript.session_id]
