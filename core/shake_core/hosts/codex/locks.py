"""Codex's locks. Whoever has a thread loaded holds its lock, and takes it under one lock for the whole
folder.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from shake_core.hosts.codex import rollouts
from shake_core.hosts.flock import flock
from shake_core.hosts.transcript import Transcript

_LOCKS = "thread-writer-locks"

already_taken = ContextVar("already_taken", default=False)
"""Set by a process that has the thread's lock when it asks the core to write."""


def lock_file(folder: Path, thread: str) -> Path:
    return folder / _LOCKS / f"{thread}.lock"


def thread_in(transcript: Transcript) -> str:
    """Codex finds a thread by the name of its file."""
    return rollouts.thread_of(transcript.log.path) or transcript.session_id


def lock_files(transcript: Transcript) -> list[Path]:
    return [lock_file(folder, thread_in(transcript)) for folder in folders_that_may_hold(transcript)]


def folders_that_may_hold(transcript: Transcript) -> list[Path]:
    """The user's Codex folder if the thread is one of its own, through any links, and one that lies around
    the log. A copy of a log anywhere else cannot be open.
    """
    log, thread = transcript.log.path, thread_in(transcript)
    own = any(file.resolve() == log for file in rollouts.files_of(transcript.folder, thread))
    folders = [transcript.folder.resolve()] if own else []
    around = rollouts.home_around(log)
    if (
        around
        and around not in folders
        and rollouts.thread_of(log)
        and (not own or (around / _LOCKS).is_dir())
    ):
        folders.append(around)
    return folders


@contextmanager
def taking(folder: Path, thread: str) -> Iterator[bool]:
    """Try to take a thread's lock, and tell whether that worked.

    The folder's lock is kept meanwhile. Codex waits for that one, so a resume that comes during the write is
    delayed, where it would otherwise be refused.
    """
    path = lock_file(folder, thread)
    path.parent.mkdir(exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(flock(path.with_name(".coordination.lock"), wait=True))
        if not (taken := stack.enter_context(flock(path))):
            stack.close()
        yield taken
