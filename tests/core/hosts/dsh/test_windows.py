"""The locks of DSH and Codex on Windows."""

import hashlib
import subprocess
import sys
from contextlib import contextmanager
from pathlib import PureWindowsPath

import pytest

import shake_core as core
from shake_core import Activity, Held
from shake_core.hosts.dsh.semaphore import name_for
from shake_core.hosts.flock import flock, is_locked
from tests.support.scribes import DshScribe

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="It needs Windows.")

# The calls that each host makes.
AS_DSH = """
handle = kernel.CreateSemaphoreW(None, 1, 1, sys.argv[1])
taken = kernel.WaitForSingleObject(handle, 0) == 0
"""
AS_CODEX = """
file = open(sys.argv[1], "a+")
taken = kernel.LockFileEx(msvcrt.get_osfhandle(file.fileno()), 3, 0, -1, -1, ctypes.create_string_buffer(32))
"""


@contextmanager
def host_trying(calls, lock):
    """Whether a process that makes these calls gets the lock. It keeps it for as long as this lasts."""
    script = (
        f"import ctypes, msvcrt, sys\nkernel = ctypes.windll.kernel32{calls}print(int(taken), flush=True)\n"
    )
    command = [sys.executable, "-c", script + "sys.stdin.read()", str(lock)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield bool(int(process.stdout.readline()))


def test_the_semaphore_is_named_as_dsh_names_it():
    digest = hashlib.sha256("c:\\users\\小王\\.dsh\\session.lock".encode()).hexdigest()
    assert (
        name_for(PureWindowsPath("C:/Users/小王/x/../.DSH/session.lock"))
        == f"Local\\dsh-session-lock-{digest}"
    )


@on_windows
def test_shake_and_dsh_keep_each_other_out():
    session = DshScribe().play().session()
    name = name_for(session.path.with_name("session.lock"))
    with host_trying(AS_DSH, name) as taken:
        assert taken and core.status(session).activity is Activity.IDLE
        with pytest.raises(Held):
            core.apply(session)
    with session.host.hold(session.transcript, session.home), host_trying(AS_DSH, name) as taken:
        assert not taken
    assert core.status(session).activity is Activity.STOPPED
    refs = core.apply(session).refs
    assert "ALPHA line" in session.text(refs[0]) and core.undo(session).refs


@on_windows
def test_shake_and_codex_keep_each_other_out(tmp_path):
    lock = tmp_path / "thread.lock"
    with host_trying(AS_CODEX, lock) as theirs, flock(lock) as ours:
        assert theirs and not ours and is_locked(lock)
    with flock(lock) as ours, host_trying(AS_CODEX, lock) as theirs:
        assert ours and not theirs
    assert not is_locked(lock)
