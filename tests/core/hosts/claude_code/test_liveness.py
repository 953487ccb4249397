"""Which processes count as holding a Claude Code session."""

import json
import os
import subprocess
import sys

import pytest

import shake_core as core
from shake_core import Activity, Held
from tests.support.scribes.claude import ClaudeScribe


@pytest.fixture
def scribe(home):
    (project := home / "project").mkdir()
    return ClaudeScribe(cwd=str(project)).play()


@pytest.fixture
def start(scribe, home):
    """Start a process in the project's folder, as a program of this name and with this folder."""
    started = []

    def start(name, folder, *, status=None, session=scribe.id):
        (script := home / name).write_text("print(flush=True); input()")
        environment = {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(folder)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen([sys.executable, script], cwd=scribe.cwd, env=environment, **pipes))
        started[-1].stdout.readline()
        if status:
            (folder / "sessions").mkdir(parents=True, exist_ok=True)
            marker = {"sessionId": session, "status": status}
            (folder / "sessions" / f"{started[-1].pid}.json").write_text(json.dumps(marker))

    yield start
    for process in started:
        process.communicate(b"\n")


def activity(scribe):
    session = scribe.session()
    return session.host.activity(session.transcript, session.home)


@pytest.mark.parametrize(("linked", "expected"), [(True, Activity.BUSY), (False, Activity.STOPPED)])
def test_a_folder_that_only_the_process_names_counts_if_it_leads_to_the_log(
    scribe, start, home, linked, expected
):
    (other := home / "other").mkdir()
    if linked:
        (other / "projects").symlink_to(scribe.log.parents[1])
    start("renamed", other, status="busy")
    assert activity(scribe) is expected


def test_other_sessions_and_other_programs_hold_nothing(scribe, start, home):
    start("claude", home / ".claude", status="busy", session="another")
    start("editor", home / ".claude")
    assert activity(scribe) is Activity.STOPPED


def test_a_claude_code_with_no_marker_stops_a_write(scribe, start, home):
    start("claude", home / ".claude")
    assert activity(scribe) is Activity.UNKNOWN
    before = scribe.log.read_bytes()
    with pytest.raises(Held):
        core.apply(scribe.session())
    assert scribe.log.read_bytes() == before


def test_only_the_process_that_asks_may_have_the_session_open(scribe, start, home):
    (markers := home / ".claude" / "sessions").mkdir()
    (markers / f"{os.getppid()}.json").write_text(json.dumps({"sessionId": scribe.id, "status": "idle"}))
    session = scribe.session()
    with session.host.hold_when_asked(session.transcript, session.home):
        pass
    start("claude", home / ".claude", status="idle")
    with pytest.raises(Held, match="Another"), session.host.hold_when_asked(session.transcript, session.home):
        pass


def test_without_a_marker_the_caller_is_the_one_log_that_has_the_call(scribe, monkeypatch):
    monkeypatch.setattr("shake_core.hosts.claude_code.caller._LOGGING_SECONDS", 0.2)
    ClaudeScribe(seed=2).play()
    session = scribe.session()
    meta = {"claudecode/toolUseId": next(filter(None, session.context.calls)).call_id}
    assert session.host.calling_session(session.host.folder(), meta) == scribe.id
    scribe.log.with_name("fork.jsonl").write_bytes(scribe.log.read_bytes())
    with pytest.raises(core.Refused, match="cannot tell"):
        session.host.calling_session(session.host.folder(), meta)
