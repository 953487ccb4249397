"""What the hosts start, without the hosts."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import shake_core as core
from shake_core import Activity, Home, Session
from tests.support.mcp_client import tool_client
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Run, Say, bulk


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_mcp_server_follows_the_log_and_checks_arguments(host, tmp_path):
    text = "😀\ud83d" + bulk("HALF")
    scribe = SCRIBES[host]().play([("Go.", [[Run("a", text)], [Say("Done.")]]), *STORY[3:]])
    with tool_client(scribe.session()) as call:
        assert call(ref="shake:1:0:0:0")["isError"]
        # In another host folder, since the client's marker says that the host is running.
        copy = Session(shutil.copy(scribe.log, tmp_path), home=Home.at(tmp_path), host_folder=tmp_path)
        ref = core.apply(copy).refs[0]
        scribe.log.write_bytes(copy.path.read_bytes())
        page = json.loads(call(ref=ref, limit=3)["content"][0]["text"])
        assert page == {
            "text": "😀\ud83dH",
            "offset": 0,
            "totalLength": len(text),
            "nextOffset": 3,
            "done": False,
        }
        assert all(
            call(ref=ref, **bad)["isError"] for bad in ({"limit": True}, {"offset": 0.5}, {"path": "/"})
        )


def test_a_marker_left_by_a_dead_or_an_older_process_means_stopped():
    session = SCRIBES["claude-code"]().play().session()
    folder = session.host.folder() / "sessions"
    folder.mkdir()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        marker = folder / f"{process.pid}.json"
        marker.write_text(json.dumps({"sessionId": session.id, "status": "idle"}))
        assert core.status(session).activity is Activity.IDLE
        os.utime(marker, (1, 1))
        assert core.status(session).activity is Activity.STOPPED
        marker.touch()
        process.communicate(b"\n")
    assert core.status(session).activity is Activity.STOPPED
