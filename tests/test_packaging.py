"""Installed outside the checkout, the way that users do it. These need the package index."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import fixtures
from tests.benchmark.running import Terminal
from tests.support.agents.agent import unavailable

ROOT = Path(__file__).parents[1]
PIP_ENVIRONMENT = dict(os.environ)
"""Taken before the tests swap HOME, where pip may have its settings."""


def run(*command):
    done = subprocess.run(command, env=PIP_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the terminal is driven as on Linux")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_shake_plans_and_opens_the_demo(source, tmp_path, home):
    if source == "git" and not shutil.which("git"):
        unavailable("git is not installed")
    project = tmp_path / "project"
    for name in ("core", "tui"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, shake = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/shake"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, project)
        run(pip, "install", "--no-compile", *tmp_path.glob("shake_tui-*.whl"))
    else:
        git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            run(*git, *words)
        run(pip, "install", "--no-compile", f"git+{project.as_uri()}")
    shutil.rmtree(project)

    env = {"HOME": str(home), "LANG": "C.UTF-8"}
    assert b"Frees ~" in subprocess.check_output(
        [shake, "plan", fixtures.recorded("dsh", tmp_path)], env=env, cwd=home
    )
    for host in ("dsh", "pi"):
        assert b"Installed" in subprocess.check_output([shake, "install", host], env=env, cwd=home)
    if source == "wheel":  # What the host was told to run outlives an upgrade.
        run(pip, "install", "--force-reinstall", "--no-deps", *tmp_path.glob("shake_tui-*.whl"))
        (command,) = re.findall(r"command: (.*)", (home / ".dsh" / "cordis.patch.yml").read_text())
        question = {
            "protocol": 1,
            "op": "command",
            "input": "",
            "attachments": 0,
            "log": str(tmp_path / "dsh.jsonl"),
        }
        answer = subprocess.check_output(
            [*json.loads(command), "plugin"], input=json.dumps(question).encode(), env={}
        )
        assert b"Scheduled" in answer
    with Terminal([shake, "demo"], env, cwd=home) as terminal:
        terminal.wait_for("Fix the flaky upload test")
        terminal.send("q")
        terminal.settle(1)
        assert terminal.process.wait(30) == 0
