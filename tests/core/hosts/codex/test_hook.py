"""The hook's script and the guardian, which have to work when the rest of shake does not."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from shake_core import HOSTS
from shake_core.hosts.codex.live import guardian
from shake_core.hosts.codex.live.commands import typed_command
from shake_core.hosts.codex.live.desk import Desk
from shake_core.store.home import Home
from tests.support.agents.agent import until

PROMPTS = {
    "shake": "",
    " /shake\n": "",
    "Shake  deep ": "deep",
    "shake auto on": "auto on",
    "$shake ": "",
    "$shake any\nthing": "any\nthing",
    "shake the tree": None,
    "shake deep roots": None,
    "$shakespeare": None,
    "milkshake": None,
    'say "prompt":"shake"': None,
    "$(touch hacked) `touch hacked`\nEVENT\n": None,
}


@pytest.fixture
def run_hook(monkeypatch, tmp_path):
    """Run the installed script with this shell code in the place of shake's core."""
    codex = HOSTS["codex"]
    monkeypatch.setattr(type(codex), "version", lambda _: "0.177.4")
    codex.setup(codex.folder(), Home.default()).install()
    script = Desk(Home.default(), codex.folder()).hook_script.read_text()

    def run(core, **event):
        faulty = script.replace("event=$(cat)", f"core() {{ {core}; }}; seconds=1\nevent=$(cat)")
        sent = json.dumps(
            {"session_id": "T", "hook_event_name": "UserPromptSubmit", **event}, separators=",:"
        )
        done = subprocess.run(["sh", "-c", faulty], input=sent, capture_output=True, text=True, cwd=tmp_path)
        assert not done.returncode and not (tmp_path / "hacked").exists()
        return json.loads(done.stdout or "null")

    return run


@pytest.mark.parametrize(("prompt", "command"), PROMPTS.items())
def test_a_dead_core_blocks_just_the_commands(run_hook, prompt, command):
    assert typed_command({"prompt": prompt}) == command
    answer = run_hook("exit 1", prompt=prompt)
    assert (answer.get("decision") == "block") is (command is not None) and "Not working" in str(answer)


@pytest.mark.parametrize("prompt", ["$shake $(touch hacked) \\n `touch hacked`", *list(PROMPTS)[-1:]])
def test_the_core_gets_the_event_as_it_is(run_hook, prompt):
    assert run_hook("exec cat", prompt=prompt)["prompt"] == prompt


def test_a_core_that_hangs_on_a_command_is_ended(run_hook):
    assert run_hook("exec sleep 600", prompt="shake")["decision"] == "block"


def test_a_reload_is_not_taken_for_an_exit(run_hook):
    desk = Desk(Home.default(), HOSTS["codex"].folder())
    assert run_hook("exec cat", hook_event_name="SessionEnd")
    desk.path.mkdir(parents=True)
    desk.errand_file("T").touch()
    assert run_hook("exec cat", hook_event_name="SessionEnd") is None


@pytest.mark.parametrize(
    ("ending", "recovers"),
    [("child.communicate(b'.')", False), ("os._exit(1)", True), ("time.sleep(600)", True)],
)
def test_the_guardian_recovers_unless_it_is_dismissed(tmp_path, ending, recovers):
    seconds, marker = "0.2" if "sleep" in ending else "0", tmp_path / "recovered"
    recovery = [sys.executable, "-c", f"open({str(marker)!r}, 'w')"]
    owner = (
        "import os, subprocess, sys, time\n"
        f"command = [sys.executable, {guardian.__file__!r}, str(os.getpid()), {seconds!r}, *{recovery!r}]\n"
        f"child = subprocess.Popen(command, stdin=subprocess.PIPE)\n{ending}"
    )
    subprocess.run([sys.executable, "-c", owner], timeout=60)
    assert until(Path(marker).exists) if recovers else not marker.exists()
