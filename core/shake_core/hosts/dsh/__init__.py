"""DeepSeek Harness."""

import re
from collections.abc import Iterator
from pathlib import Path

from shake_core.hosts.dsh.transcript import DshTranscript
from shake_core.hosts.flock import LockingHost
from shake_core.hosts.host import Setup
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Refused
from shake_core.model.records import Record
from shake_core.store.home import Home

_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")


def newest_generation(folder: Path) -> Path | None:
    """The log that DSH would use in a session's folder."""
    logs = [
        (int(found[1] or 0), path) for path in folder.iterdir() if (found := _LOG_NAME.fullmatch(path.name))
    ]
    return max(logs)[1] if logs else None


class Dsh(LockingHost):
    name = "dsh"
    title = "DSH"
    variable = "DSH_HOME"
    default_folder = "~/.dsh"
    sessions = "sessions"
    depth = 2
    applies_live = True
    drops_torn_append = True
    torn_advice = "resume the session once in DSH, which drops it, and try again"

    def recognises(self, first: Record) -> bool:
        return first.get("type") == "session" and "createdAt" in first

    def transcript(self, log: LogFile, folder: Path) -> Transcript:
        transcript = DshTranscript(log, folder)
        if _LOG_NAME.fullmatch(log.path.name) and (newest := newest_generation(log.path.parent)) != log.path:
            transcript.read_only = f"DSH now uses {newest} for this session; open that."
        return transcript

    def records_for(self, transcript: Transcript, change: Change) -> list[Record]:
        from shake_core.hosts.dsh.writer import write

        assert isinstance(transcript, DshTranscript)
        return write(transcript, change)

    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        for session in (folder / self.sessions).glob("*/*/"):
            if log := newest_generation(session):
                yield re.sub(r"~([0-9A-F]{4})", lambda unit: chr(int(unit[1], 16)), session.name), log

    def lock_file(self, transcript: Transcript) -> Path | None:
        log = transcript.log.path
        return log.with_name("session.lock") if _LOG_NAME.fullmatch(log.name) else None

    def setup(self, folder: Path, home: Home) -> Setup:
        from shake_core.hosts.dsh.setup import DshSetup

        return DshSetup(folder, home)

    def resume_command(self, transcript: Transcript) -> list[str]:
        return ["dsh", "web"]

    def image(self, block: Record, transcript: Transcript) -> bytes:
        if not (found := re.search(r"[0-9a-f]{64}", block["attachment"]["attachmentId"])):
            raise Refused("This image's reference is not one that shake understands.")
        return (
            (self.folder_of(transcript.log.path) or transcript.folder)
            / "attachments"
            / "v1"
            / "objects"
            / found[0][:2]
            / found[0]
        ).read_bytes()
