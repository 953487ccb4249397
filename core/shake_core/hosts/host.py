"""The half of the host seam that concerns the program: where it keeps logs, and whether it has one open."""

import os
from abc import ABC, abstractmethod
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change
from shake_core.model.errors import Held, Refused
from shake_core.model.language import tr, tr_later
from shake_core.model.records import Record
from shake_core.store.home import Home

Ask = Callable[[Record], Record]


class Activity(StrEnum):
    STOPPED = "stopped"
    IDLE = "idle"
    BUSY = "busy"
    UNKNOWN = "unknown"
    """Whether the host has the session open cannot be told."""

    @property
    def running(self) -> bool:
        return self in (Activity.IDLE, Activity.BUSY)


class Problem(Struct, frozen=True):
    """Something that keeps shake from working."""

    what: str
    remedy: str
    """The command that mends it, or else what to do."""


class Setup(Protocol):
    """Gives a host `/shake` and the model's tools. The strings returned are for the user."""

    def installed(self) -> bool: ...
    def problems(self) -> list[Problem]: ...
    def install(self) -> str: ...
    def uninstall(self) -> str: ...


class Host(ABC):
    name: str
    title: str
    program = ""
    """Its name on the PATH, if that is not `name`."""
    variable: str
    """The environment variable that moves the host's folder."""
    default_folder: str
    sessions: str
    """The subfolder that holds the logs."""
    depth: int
    """How many folders lie between that and a log."""
    keeps_originals = True
    """Whether a record, once written, stays in the log and in its forks."""
    torn_advice = tr_later("remove its last line before you resume the session")
    command = "/shake"
    """What the user types inside the host."""
    deferrals: Mapping[str, str] = {}
    """By the code that the host's shim gives, why a request cannot run now and when it will."""

    shakes_between_steps = True
    """Whether it can take a shake inside a turn, and not only between turns."""
    unfolds = True
    """Whether folded steps can be put back."""
    labels_messages = False
    """Whether the host itself puts shake's name before a line in the chat."""
    serves_every_session = False
    """Whether its program is started without a session, which the user then picks there."""

    def labelled(self, text: str) -> str:
        """A line for the chat."""
        return text if self.labels_messages or not text else f"shake: {text}"

    def when_it_runs(self, transcript: Transcript, home: Home) -> str:
        """When a request takes effect, given that shake is installed."""
        return tr("It runs before {host}'s next model request.", host=self.title)

    def folder(self) -> Path:
        """The host's folder, as the user's environment names it."""
        return Path(os.environ.get(self.variable) or self.default_folder).expanduser().absolute()

    def folder_of(self, log: Path) -> Path | None:
        """The host folder that a log seems to lie in. Anyone can send such a tree, so it is one more place
        to look for a lock or an attachment, and never a place to install into or to run from.
        """
        above = log.parents[self.depth : self.depth + 1]
        return above[0].parent if above and above[0].name == self.sessions else None

    def version(self) -> str | None:
        """None if the program is not found, and empty if it does not tell."""
        from shake_core.hosts.versions import program_version

        return program_version(self.program or self.name)

    def owns(self, log: Path, folder: Path) -> bool:
        """Whether the log is one of those in this host folder, through any links."""
        return any(path.name == log.name and path.resolve() == log for _, path in self.logs(folder))

    def log_in(self, folder: Path) -> Path | None:
        """The log of the session whose own folder this is, if the host keeps such folders."""
        return None

    def older_logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        """Sessions that are put away: they open by id, but are not listed."""
        return iter(())

    @abstractmethod
    def recognises(self, first: Record) -> bool:
        """Whether a log that starts with this record is this host's."""

    @abstractmethod
    def transcript(self, log: LogFile, folder: Path) -> Transcript: ...

    @abstractmethod
    def records_for(self, transcript: Transcript, change: Change) -> list[Record]:
        """What to append for a change."""

    @abstractmethod
    def logs(self, folder: Path) -> Iterator[tuple[str, Path]]:
        """Each session's id and current log."""

    @abstractmethod
    def activity(self, transcript: Transcript, home: Home) -> Activity:
        """Whether the host has this session open. It must not disturb the host."""

    @contextmanager
    def hold(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        """Keep the host away from the log, or raise `Held`. A host with no lock can only be checked.

        It yields where the log lies meanwhile, since a host may move a log to let go of it.
        """
        self.require_stopped(transcript, home)
        yield transcript.log.path

    @contextmanager
    def hold_when_asked(self, transcript: Transcript, home: Home) -> Iterator[Path]:
        """Like `hold`, for a running host that has asked for the write and will read the log afterwards."""
        yield transcript.log.path

    def serve(self, ask: Ask, home: Home, folder: Path, arguments: Sequence[str]) -> None:
        """Act as a program that this host starts, such as a hook. `ask` answers as `serve.protocol` does."""
        raise Refused(tr("{host} starts no program of shake's.", host=self.title))

    def require_stopped(self, transcript: Transcript, home: Home) -> None:
        if self.activity(transcript, home) is not Activity.STOPPED:
            raise self.held()

    def held(self) -> Held:
        return Held(
            tr(
                "{host} has this session open, so nothing was written; quit it, or schedule instead.",
                host=self.title,
            )
        )

    def calling_session(self, folder: Path, meta: Record) -> str:
        """The id of the session behind an MCP call with this `_meta`."""
        raise Refused(tr("{host} does not reach shake through MCP.", host=self.title))

    @abstractmethod
    def setup(self, folder: Path, home: Home) -> Setup: ...

    @abstractmethod
    def resume_command(self, transcript: Transcript) -> list[str]: ...

    def image(self, block: Record, transcript: Transcript) -> bytes:
        """The bytes of an image block."""
        data = (
            block.get("data") or block.get("source", {}).get("data") or block["image_url"].partition(",")[2]
        )
        return b64decode(data)
