"""Starting a host on a session."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shake_core.model.errors import Held, Refused
from shake_core.model.language import tr
from shake_core.operations.actions import apply_pending
from shake_core.operations.outcome import Outcome, Result
from shake_core.session.session import Session


@dataclass(frozen=True)
class Launch:
    session: Session
    command: list[str]
    folder: Path
    announcement: str
    warning: str
    """Unless this is empty, the log is not the user's own, and they must agree to it before `start`."""

    def apply_pending(self) -> Outcome:
        """What cannot run now stays pending. A turn that was cut off, say, is cured by starting the host."""
        try:
            return apply_pending(self.session)
        except Held as obstacle:
            if self.session.journal.interrupted():
                raise
            return Outcome(Result.PENDING, str(obstacle))

    def start(self) -> int:
        """Hand the terminal to the host. On POSIX this does not return."""
        import subprocess

        os.chdir(self.folder)
        if os.name == "posix":
            os.execv(self.command[0], self.command)
        return subprocess.call(self.command)


def launcher(session: Session, flags: Sequence[str] = ()) -> Launch:
    """Check that the host can be started on this session, before anything is applied for it.

    The host gets the user's environment as it is. A log's place never chooses the host's folder, or whoever
    sent the log could send hooks and extensions with it.
    """
    host = session.host
    name, *arguments = host.resume_command(session.transcript)
    if not (program := shutil.which(name)):
        raise Refused(
            tr(
                "`{name}` is not on the PATH, so nothing was applied; install it, or use `shake apply`.",
                name=name,
            )
        )
    foreign = not host.owns(session.path, session.host_folder)
    if foreign and str(session.path) not in arguments:
        raise Refused(
            tr(
                "{host} resumes only the logs in its own folder, {folder}, so nothing was started. If the "
                "log lies in another folder of yours, name that in {variable}.",
                host=host.title,
                folder=session.host_folder,
                variable=host.variable,
            )
        )
    if not host.serves_every_session and session.activity().running:
        raise Refused(
            tr("{host} already has this session open; nothing changed, so carry on there.", host=host.title)
        )
    end = arguments.index("--") if "--" in arguments else len(arguments)
    arguments[end:end] = flags
    folder = Path(session.cwd).absolute() if Path(session.cwd).is_dir() else Path.cwd()
    warning = _warning(session, [name, *arguments], folder) if foreign else ""
    return Launch(
        session, [str(Path(program).absolute()), *arguments], folder, _announcement(session), warning
    )


def _announcement(session: Session) -> str:
    names = {"host": session.host.title, "title": session.title or session.id}
    if session.host.serves_every_session:
        return tr("Starting {host} for “{title}”; open it there.", **names)
    return tr("Starting {host} for “{title}”.", **names)


def _warning(session: Session, command: list[str], folder: Path) -> str:
    return tr(
        "This log is not in your {host} folder. Resuming it runs `{command}` in {folder}, a folder that the "
        "log names, and {host} may run hooks or extensions that it finds there.",
        host=session.host.title,
        command=shlex.join(command),
        folder=folder,
    )
