"""Codex CLI."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from shake_core.hosts.codex import locks, rollouts
from shake_core.hosts.codex.transcript import CodexTranscript
from shake_core.hosts.flock import is_locked
from shake_core.hosts.host import Activity, Ask, Host, Setup
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Refused
from shake_core.model.language import tr, tr_later
from shake_core.model.records import Record
from shake_core.store.home import Home


class Codex(Host):
    name = "codex"
    title = "Codex"
    variable = "CODEX_HOME"
    default_folder = "~/.codex"
    sessions = rollouts.SESSIONS
    depth = 3
    command = "$shake"
    shakes_between_steps = False
    deferrals = MappingProxyType(
        {
            "no-daemon": tr_later(
                "Scheduled. Codex is running without its daemon, so this takes effect when you quit and "
                "resume."
            ),
            "terminal": tr_later(
                "Scheduled. Reloading would end a background terminal, so this runs once that has ended; "
                "/stop ends it now."
            ),
            "subagent": tr_later(
                "Scheduled. Reloading would end a subagent, so this runs once that is done and closed."
            ),
        }
    )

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

    def owns(self, log: Path, folder: Path) -> bool:
        return any(file.resolve() == log for file in rollouts.files_of(folder, rollouts.thread_of(log) or ""))

    def folder_of(self, log: Path) -> Path | None:
        return rollouts.home_around(log)

    def lock_file(self, transcript: Transcript) -> Path | None:
        """The one in the user's own folder comes first. A copy of a log has none."""
        return next(iter(locks.lock_files(transcript)), None)

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        if any(map(is_locked, locks.lock_files(transcript))):
            return Activity.BUSY if transcript.in_turn else Activity.IDLE
        return Activity.STOPPED

    @contextmanager
    def hold(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        from shake_core.hosts.codex.holding import hold

        with hold(transcript, home, self.held()) as location:
            yield location

    hold_when_asked = hold

    def require_stopped(self, transcript: Transcript, home: Home) -> None:
        """Holding the lock is proof enough."""

    def when_it_runs(self, transcript: Transcript, home: Home) -> str:
        from shake_core.hosts.codex.live.daemon import has_loaded

        if has_loaded(transcript.folder, transcript.session_id):
            return tr(
                "It runs as soon as the thread is idle, with no background terminal or subagent at work."
            )
        if self.activity(transcript, home).running:
            return tr("It runs when Codex exits.")
        return tr("It runs when Codex's interface next opens the thread, or with `shake resume`.")

    def serve(self, ask: Ask, home: Home, folder: Path, arguments: Sequence[str]) -> None:
        from shake_core.hosts.codex.live.programs import run

        run(ask, home, folder, arguments)

    def calling_session(self, folder: Path, meta: Record) -> str:
        if not isinstance(thread := meta.get("threadId"), str):
            raise Refused("shake cannot tell which Codex thread is calling.")
        return thread

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.codex.setup import CodexSetup

        return CodexSetup(self, folder, home)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["codex", "resume", "--", transcript.session_id]
