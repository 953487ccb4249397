"""Starting a host on a session."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shake_core.model.errors import Refused
from shake_core.session.session import Session


@dataclass(frozen=True)
class Launch:
    command: list[str]
    folder: Path
    environment: dict[str, str]
    announcement: str

    def start(self) -> int:
        """Hand the terminal to the host. On POSIX this does not return."""
        os.chdir(self.folder)
        if os.name == "posix":
            os.execve(self.command[0], self.command, self.environment)
        return subprocess.call(self.command, env=self.environment)


def launcher(session: Session) -> Launch:
    """Check that the host can be started on this session, before anything is applied for it."""
    host, transcript = session.host, session.transcript
    name, *arguments = host.resume_command(transcript)
    if not (program := shutil.which(name)):
        raise Refused(
            f"`{name}` is not on the PATH, so nothing was applied; install it, or use `shake apply`."
        )
    if str(session.path) not in arguments and host.folder_of(session.path) is None:
        raise Refused(f"{host.title} cannot resume a log outside its own folder; nothing changed.")
    # DSH's program serves every session, and refuses for itself one that another process has.
    if not host.applies_live and host.activity(transcript, session.home).running:
        raise Refused(f"{host.title} already has this session open; nothing changed, so carry on there.")
    folder = Path(transcript.cwd) if Path(transcript.cwd).is_dir() else Path.cwd()
    pick = (
        ""
        if any(session.id in word or word == str(session.path) for word in arguments)
        else "; open it there"
    )
    announcement = f"Starting {host.title} for “{transcript.title or session.id}”{pick}."
    environment = host.environment(session.host_folder)
    return Launch([str(Path(program).absolute()), *arguments], folder, environment, announcement)
