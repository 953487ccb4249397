"""Telling that a host has a session open, however it came by the log."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

import shake_core as core
from shake_core import HOSTS, Activity, Held, Refused, Result, Session
from shake_core.hosts.codex import locks
from shake_core.hosts.flock import flock, is_locked
from shake_core.hosts.processes import live_markers
from tests.support.scribes import SCRIBES


@pytest.fixture
def start(monkeypatch):
    """Start a process that does nothing, under any name. No other process is seen."""
    started = []

    def start(*command, cwd, **environment):
        environment = {name: str(value) for name, value in environment.items()}
        process = subprocess.Popen(
            [command[0], "-c", "echo; read line", *command[1:]],
            executable=shutil.which("sh"),
            cwd=cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        started.append(process)
        process.stdout.readline()
        return process.pid

    monkeypatch.setattr(psutil, "process_iter", lambda: [psutil.Process(each.pid) for each in started])
    yield start
    for process in started:
        process.communicate()


@pytest.fixture
def claude(tmp_path):
    (tmp_path / "project").mkdir()
    return SCRIBES["claude-code"](cwd=str(tmp_path / "project")).play()


def mark(folder, pid, **content):
    (folder / "sessions").mkdir(parents=True, exist_ok=True)
    (folder / "sessions" / f"{pid}.json").write_text(json.dumps(content))


def linked_folder(scribe, folder):
    """Another host folder, whose sessions are a link to ours."""
    host = HOSTS[scribe.name]
    folder.mkdir()
    (folder / host.sessions).symlink_to(host.folder() / host.sessions)
    return folder


def is_kept_out(session):
    before = session.path.read_bytes()
    try:
        return core.apply(session).result is not Result.APPLIED
    except Held:
        return session.path.read_bytes() == before


@pytest.mark.parametrize("variable", ["HOME", "USERPROFILE", "CLAUDE_CONFIG_DIR"])
@pytest.mark.parametrize("found_by", ["folder", "id"])
def test_a_claude_code_with_no_marker_may_have_the_session(claude, start, home, variable, found_by):
    start("other", cwd=claude.cwd, HOME=home)
    start("claude", cwd=claude.cwd)
    where = {variable: os.path.relpath(home / ".claude", claude.cwd) if "DIR" in variable else home}
    if found_by == "folder":
        start("/opt/claude", cwd=claude.cwd, **where)
    else:
        start("claude", f"--resume={claude.id}", cwd=home, **where)
    assert claude.session().activity() is Activity.UNKNOWN and is_kept_out(claude.session())


def test_other_programs_projects_and_homes_are_no_obstacle(claude, start, home, tmp_path):
    start("vim", cwd=claude.cwd, HOME=home)
    start("claude", cwd=tmp_path, HOME=home)
    start("claude", cwd=claude.cwd, HOME=tmp_path / "stranger")
    mark(home / ".claude", start("claude", cwd=claude.cwd, HOME=home), sessionId="another")
    assert not is_kept_out(claude.session())


@pytest.mark.parametrize("linked", [True, False])
def test_a_claude_code_with_another_folder_counts_if_that_leads_to_this_log(claude, start, tmp_path, linked):
    folder = tmp_path / "other"
    if linked:
        linked_folder(claude, folder)
    else:
        shutil.copytree(HOSTS["claude-code"].folder(), folder)
    mark(folder, os.getpid(), sessionId="another")
    pid = start("node", cwd=claude.cwd, CLAUDE_CONFIG_DIR=folder)
    mark(folder, pid, sessionId=claude.id, status="busy")
    assert claude.session().activity() is (Activity.BUSY if linked else Activity.STOPPED)


def test_a_helper_of_a_claude_code_with_another_session_is_no_obstacle(claude, start, home):
    mark(home / ".claude", os.getpid(), sessionId="another")
    start("claude", cwd=claude.cwd, HOME=home)
    assert claude.session().activity() is Activity.STOPPED


def test_a_second_claude_code_does_not_hide_the_first(claude, start, home, tmp_path):
    mark(home / ".claude", os.getppid(), sessionId=claude.id)
    start("claude", cwd=claude.cwd, HOME=tmp_path / "stranger")
    assert is_kept_out(claude.session())


def test_a_marker_that_names_no_session_could_be_any(claude, home):
    mark(home / ".claude", os.getpid())
    assert is_kept_out(claude.session())


@pytest.mark.parametrize("marked_in", ["the user's folder", "the folder around the log"])
def test_markers_are_looked_for_on_both_sides_of_a_link(claude, home, tmp_path, marked_in):
    mine = linked_folder(claude, tmp_path / "mine")
    mark(mine if "user" in marked_in else home / ".claude", os.getpid(), sessionId=claude.id)
    assert is_kept_out(claude.session(host_folder=mine))


def test_only_the_claude_code_that_asked_may_have_the_session(claude, start, home):
    session = claude.session()
    mark(home / ".claude", os.getppid(), sessionId=claude.id)
    with session.host.hold_when_asked(session.transcript, session.home) as log:
        assert log == claude.log
    mark(home / ".claude", start("claude", cwd=home), sessionId=claude.id)
    with pytest.raises(Held), session.host.hold_when_asked(session.transcript, session.home):
        pass


def test_a_tool_call_reads_only_the_session_of_the_claude_code_above_it(start, home):
    host = HOSTS["claude-code"]
    mark(host.folder(), start("claude", cwd=home), sessionId="stranger")
    with pytest.raises(Refused, match="cannot tell"):
        host.calling_session(host.folder(), {})
    mark(host.folder(), os.getppid(), sessionId="ours")
    assert host.calling_session(host.folder(), {}) == "ours"


@pytest.mark.parametrize("locked_in", ["the user's folder", "the folder around the log", "both", "neither"])
def test_codexs_locks_are_looked_for_on_both_sides_of_a_link(home, tmp_path, locked_in):
    scribe = SCRIBES["codex"]().play()
    mine = linked_folder(scribe, tmp_path / "mine")
    folders = {"the user's folder": [mine], "the folder around the log": [home / ".codex"], "neither": []}
    with ExitStack() as stack:
        for folder in folders.get(locked_in, [mine, home / ".codex"]):
            (lock := folder / "thread-writer-locks" / f"{scribe.id}.lock").parent.mkdir()
            assert stack.enter_context(flock(lock))
        session = scribe.session(host_folder=mine)
        assert session.activity().running == is_kept_out(session) == (locked_in != "neither")


def test_a_codex_log_in_a_folder_that_is_not_the_users_gets_that_folders_lock(tmp_path):
    scribe = SCRIBES["codex"](folder=tmp_path / "theirs").play()
    assert locks.lock_files(scribe.session().transcript) == [locks.lock_file(tmp_path / "theirs", scribe.id)]
    assert not locks.lock_files(Session(shutil.copy(scribe.log, tmp_path)).transcript)


def test_codex_is_made_to_wait_only_while_we_have_the_thread(tmp_path):
    lock = locks.lock_file(tmp_path, "thread")
    gate = lock.with_name(".coordination.lock")
    with locks.taking(tmp_path, "thread") as taken:
        assert taken and is_locked(lock) and is_locked(gate)
    with flock(lock), locks.taking(tmp_path, "thread") as taken:
        assert not taken and not is_locked(gate)


def test_we_wait_while_codex_is_taking_the_lock_of_another_thread(tmp_path):
    gate = locks.lock_file(tmp_path, "thread").with_name(".coordination.lock")
    gate.parent.mkdir()
    codex = ExitStack()
    codex.enter_context(flock(gate))
    released = []
    threading.Timer(0.2, lambda: (released.append(True), codex.close())).start()
    with locks.taking(tmp_path, "thread") as taken:
        assert taken and released


@pytest.mark.parametrize(
    ("owner", "expected"), [(0, "unknown"), (1234, "unknown"), (5678, "stopped"), (None, "unknown")]
)
def test_a_pi_that_cannot_be_looked_into_counts_if_it_could_write_the_log(owner, expected, monkeypatch):
    def deny():
        raise psutil.AccessDenied

    scribe = SCRIBES["pi"]().play()
    if os.geteuid() == 0:
        os.chown(scribe.log, 1234, -1)
    uid = scribe.log.stat().st_uid if owner == 1234 else owner
    uids = deny if owner is None else lambda: SimpleNamespace(effective=uid)
    pi = SimpleNamespace(pid=1, name=lambda: "pi", status=lambda: "running", cwd=deny, uids=uids)
    monkeypatch.setattr(psutil, "process_iter", lambda: [pi])
    assert scribe.session().activity() == expected


def test_dshs_lock_is_found_beside_a_link_to_the_log(tmp_path):
    scribe = SCRIBES["dsh"]().play()
    scribe.log.symlink_to(scribe.log.rename(tmp_path / "moved"))
    with flock(scribe.log.with_name("session.lock")):
        assert scribe.session().activity().running and is_kept_out(scribe.session())
    assert not is_kept_out(scribe.session()) and scribe.log.is_symlink()


def test_a_marker_counts_when_its_process_cannot_be_looked_into(tmp_path, monkeypatch):
    def deny(_):
        raise psutil.AccessDenied

    mark(tmp_path, os.getpid(), sessionId="it")
    monkeypatch.setattr(psutil.Process, "status", deny)
    assert list(live_markers(tmp_path / "sessions")) == [{"sessionId": "it", "pid": os.getpid()}]


def test_a_lock_on_a_file_that_was_removed_meanwhile_does_not_count(tmp_path, monkeypatch):
    import fcntl

    path = tmp_path / "lock"
    for meanwhile in (lambda: path.unlink(True), lambda: (path.unlink(True), path.touch())):
        monkeypatch.setattr(fcntl, "flock", lambda *_, act=meanwhile: act())
        with flock(path) as taken:
            assert not taken


@pytest.mark.parametrize("table", [True, False])
def test_a_lock_is_seen_with_and_without_the_kernels_table(tmp_path, table, monkeypatch):
    if not table:
        monkeypatch.setattr("shake_core.hosts.flock._LOCK_TABLE", tmp_path / "none")
    path = tmp_path / "lock"
    assert not is_locked(path) and not path.exists()
    with flock(path) as taken, flock(path) as again:
        assert taken and not again and is_locked(path)
    assert not is_locked(path)


def test_no_stale_marker_hides_a_live_one(tmp_path, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        pass
    stale = [tmp_path / f"{name}.json" for name in ("notes", gone.pid, 10**30, os.getppid())]
    for path in (*stale, live := tmp_path / f"{os.getpid()}.json"):
        path.write_text('{"half":')
    os.utime(stale[-1], (0, 0))  # Older than the process that now has its pid.
    monkeypatch.setattr(type(tmp_path), "glob", lambda *_: iter([*stale, live]))
    assert list(live_markers(tmp_path)) == [{"pid": os.getpid()}]


def test_a_marker_that_vanishes_while_it_is_read_does_not_hide_the_next(tmp_path, monkeypatch):
    first, second = (tmp_path / f"{pid}.json" for pid in (os.getppid(), os.getpid()))
    for path in (first, second):
        path.write_text("{}")
    read = type(first).read_bytes
    monkeypatch.setattr(type(first), "glob", lambda *_: iter([first, second]))
    monkeypatch.setattr(type(first), "read_bytes", lambda path: (first.unlink(True), read(path))[1])
    assert list(live_markers(tmp_path)) == [{"pid": os.getpid()}]
