"""Whether a pi has the session open. Here Python stands in for it, under its names."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

import shake_core as core
from shake_core import Activity, Held, Session


@pytest.fixture
def process(tmp_path):
    @contextmanager
    def start(name="pi", *arguments, cwd=tmp_path, **environment):
        (tmp_path / name).unlink(missing_ok=True)
        (tmp_path / name).symlink_to(sys.executable)
        command = [tmp_path / name, "-c", "print(flush=True); input()", *arguments]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, cwd=cwd, env=os.environ | environment
        ) as other:
            other.stdout.readline()
            try:
                yield other.pid
            finally:
                other.communicate(b"\n")

    return start


def activity(pi):
    return core.status(pi.session()).activity


def mark(pi, pid, content):
    folder = pi.session().home.markers("pi")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{pid}.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    "command", [["pi"], ["pi-rpc"], ["node", "/x/pi-coding-agent/cli.js"], ["bun", "/bin/pi"]]
)
def test_a_pi_without_the_extension_may_have_any_session(pi, process, command):
    with process(*command):
        assert activity(pi) is Activity.UNKNOWN
        with pytest.raises(Held, match="shake install pi"):
            core.apply(pi.session())
    assert core.apply(pi.session()).refs


@pytest.mark.parametrize("command", [["pip"], ["node", "server.js"]])
def test_other_programs_do_not_count(pi, process, command):
    with process(*command):
        assert activity(pi) is Activity.STOPPED


def test_a_pi_is_ruled_out_only_if_nothing_ties_it_to_the_log(pi, process, tmp_path):
    stranger, disk = {"HOME": str(tmp_path / "stranger")}, tmp_path / "disk"
    with process(**stranger):
        assert activity(pi) is Activity.STOPPED
    with process(PI_CODING_AGENT_DIR=str(tmp_path / "other")):
        assert activity(pi) is Activity.UNKNOWN
    with process(**stranger, PI_CODING_AGENT_SESSION_DIR=str(pi.log.parent)):
        assert activity(pi) is Activity.UNKNOWN

    disk.mkdir()
    moved = pi.log.rename(disk / "log.jsonl")
    with process(**stranger, PI_CODING_AGENT_DIR=str(pi.log.parents[2])):
        assert core.status(Session(moved)).activity is Activity.UNKNOWN
    (tmp_path / "stranger" / ".pi" / "agent").mkdir(parents=True)
    (tmp_path / "stranger" / ".pi" / "agent" / "sessions").symlink_to(disk)
    with process(**stranger):
        assert core.status(Session(moved)).activity is Activity.UNKNOWN


def test_a_pi_in_the_sessions_project_is_taken_to_have_it(pi, process, tmp_path):
    pi.log.write_bytes(pi.log.read_bytes().replace(b"/srv/demo", bytes(tmp_path), 1))
    with process(HOME=str(tmp_path / "stranger")):
        assert activity(pi) is Activity.IDLE
        with pytest.raises(Held, match="has this session open"):
            core.apply(pi.session())


def test_a_marker_says_which_sessions_are_open(pi, process, tmp_path):
    link = tmp_path / "link.jsonl"
    link.symlink_to(pi.log)
    with process() as pid:
        for marker, expected in [
            ({"format": 2, "sessions": {"/other.jsonl": True}}, Activity.STOPPED),
            ({"format": 2, "sessions": {"/other.jsonl": True, str(link): False}}, Activity.IDLE),
            ({"format": 2, "sessions": {str(link): True}}, Activity.BUSY),
            ({"log": "/other.jsonl", "busy": True}, Activity.STOPPED),
            ({"format": 3}, Activity.UNKNOWN),
            ({"log": str(link), "busy": True}, Activity.BUSY),
        ]:
            mark(pi, pid, marker)
            assert activity(pi) is expected, marker
    assert activity(pi) is Activity.STOPPED


def test_a_marker_from_before_its_process_began_is_another_processs(pi, process):
    with process("other") as pid:
        mark(pi, pid, {"format": 2, "sessions": {str(pi.log): False}})
        assert activity(pi) is Activity.IDLE
        os.utime(pi.session().home.markers("pi") / f"{pid}.json", (1e9, 1e9))
        assert activity(pi) is Activity.STOPPED
