"""Codex CLI."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from shake_core.hosts.codex.transcript import ROLLOUT_NAME, CodexTranscript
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
        threads: dict[str, list[Path]] = {}
        for log in (folder / self.sessions).glob("*/*/*/rollout-*.jsonl"):
            if found := ROLLOUT_NAME.fullmatch(log.name):
                threads.setdefault(found["thread"], []).append(log)
        for thread, logs in threads.items():
            yield thread, logs[0] if len(logs) == 1 else _current(folder, thread, logs)

    def lock_file(self, transcript: Transcript) -> Path | None:
        folder, found = self.folder_of(transcript.log.path), ROLLOUT_NAME.fullmatch(transcript.log.path.name)
        return folder / "thread-writer-locks" / f"{found['thread']}.lock" if folder and found else None

    @contextmanager
    def hold(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        with super().hold(transcript, home):
            log = transcript.log.path
            if folder := self.folder_of(log):
                current = dict(self.logs(folder)).get(transcript.session_id, log)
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


def _current(folder: Path, thread: str, logs: list[Path]) -> Path:
    """A revert starts a new file. Codex's database says which one counts; failing that, the newest does."""
    import sqlite3

    for database in sorted(folder.glob("state_*.sqlite"), reverse=True):
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as state,
        ):
            for (path,) in state.execute("SELECT rollout_path FROM threads WHERE id = ?", (thread,)):
                if named := [log for log in logs if log.name == Path(path).name]:
                    return named[0]
    return max(logs, key=lambda log: log.name)
