"""DeepSeek Harness."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import MappingProxyType

from shake_core.hosts.dsh.transcript import DshTranscript
from shake_core.hosts.host import Activity, Host, Setup
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Refused
from shake_core.model.language import tr, tr_later
from shake_core.model.records import Record
from shake_core.store.home import Home

if sys.platform == "win32":
    from shake_core.hosts.dsh.semaphore import is_held as _is_locked
    from shake_core.hosts.dsh.semaphore import semaphore as _lock
else:
    from shake_core.hosts.flock import flock as _lock
    from shake_core.hosts.flock import is_locked as _is_locked

_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_LOCK = "session.lock"


def _newest_generation(folder: Path) -> Path | None:
    """The log that DSH would use in a session's folder, if that can be read."""
    try:
        paths = list(folder.iterdir())
    except OSError:
        return None
    logs = [(int(found[1] or 0), path) for path in paths if (found := _LOG_NAME.fullmatch(path.name))]
    return max(logs)[1] if logs else None


def _folder_name(session_id: str) -> str:
    """DSH spells out each UTF-16 unit that is not safe in a file's name."""

    def spelled(character: re.Match[str]) -> str:
        return "~" + character[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]", spelled, session_id)


def _session_id(folder_name: str) -> str:
    def unspelled(units: re.Match[str]) -> str:
        return bytes.fromhex(units[0].replace("~", "")).decode("utf-16-be", "surrogatepass")

    return re.sub(r"(?:~[0-9A-F]{4})+", unspelled, folder_name)


class Dsh(Host):
    name = "dsh"
    title = "DSH"
    variable = "DSH_HOME"
    default_folder = "~/.dsh"
    sessions = "sessions"
    depth = 2
    unfolds = False
    labels_messages = True
    serves_every_session = True
    deferrals = MappingProxyType(
        {"busy": tr_later("It runs before the model's next request; /shake cancel withdraws it.")}
    )
    torn_advice = tr_later(
        "resume the session once in DSH, which drops it; if DSH cannot open it, a power cut has left NUL "
        "bytes at the end of the file, which you have to cut off"
    )

    def version(self) -> str | None:
        from shake_core.hosts.versions import program_version

        # The program from PyPI tells nothing unless the variable is set.
        return program_version(self.name, {**os.environ, self.variable: str(self.folder())})

    def recognises(self, first: Record) -> bool:
        return first.get("type") == "session" and "createdAt" in first

    def transcript(self, log: LogFile, folder: Path) -> Transcript:
        transcript = DshTranscript(log, folder)
        newest = _LOG_NAME.fullmatch(log.path.name) and _newest_generation(log.path.parent)
        if newest and newest != log.path:
            transcript.read_only = tr("DSH now uses {path} for this session; open that.", path=newest)
        return transcript

    def records_for(self, transcript: Transcript, change: Change) -> list[Record]:
        from shake_core.hosts.dsh.writer import write

        assert isinstance(transcript, DshTranscript)
        return write(transcript, change)

    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        for session in (folder / self.sessions).glob("*/*/"):
            if log := _newest_generation(session):
                yield _session_id(session.name), log

    def log_in(self, folder: Path) -> Path | None:
        return _newest_generation(folder)

    def lock_file(self, transcript: Transcript) -> Path | None:
        """Beside the name by which DSH opens the log, which may be a link to where it really lies.

        None for a copy of a log, which DSH cannot have open.
        """
        log, name = transcript.log.path, _folder_name(transcript.session_id)
        if name not in ("", ".", ".."):
            for folder in (transcript.folder / self.sessions).glob(f"*/{name}/"):
                if (own := _newest_generation(folder)) and own.exists() and own.samefile(log):
                    return folder / _LOCK
        return log.with_name(_LOCK) if _LOG_NAME.fullmatch(log.name) else None

    def activity(self, transcript: Transcript, home: Home) -> Activity:
        """DSH holds the lock for as long as it has the session loaded, idle or not."""
        assert isinstance(transcript, DshTranscript)
        if (lock := self.lock_file(transcript)) is None or not _is_locked(lock):
            return Activity.STOPPED
        # `/compact` runs outside any turn.
        return Activity.BUSY if transcript.in_turn or transcript.compacting else Activity.IDLE

    @contextmanager
    def hold(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        lock = self.lock_file(transcript)
        with _lock(lock) if lock else nullcontext(True) as taken:
            if not taken:
                raise self.held()
            yield transcript.log.path

    def require_stopped(self, transcript: Transcript, home: Home) -> None:
        """Holding the lock is proof enough."""

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.dsh.setup import DshSetup

        return DshSetup(self, folder, home)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["dsh", "web"]

    def image(self, block: Record, transcript: Transcript) -> bytes:
        if not (found := re.search(r"[0-9a-f]{64}", block["attachment"]["attachmentId"])):
            raise Refused(tr("This image's reference is not one that shake understands."))
        place = Path("attachments", "v1", "objects", found[0][:2], found[0])
        beside = self.folder_of(transcript.log.path)
        return (
            beside / place if beside and (beside / place).exists() else transcript.folder / place
        ).read_bytes()
