"""Installed outside the checkout, the way that users do it. These need the package index.

SHAKE_TEST_PYTHON names another interpreter to install into.
"""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests import fixtures
from tests.benchmark.running import Terminal
from tests.real.conftest import AGENTS
from tests.support.agents.agent import unavailable
from tests.support.scribes import SCRIBES

pytestmark = [
    pytest.mark.real_host,
    pytest.mark.skipif(sys.platform != "linux", reason="the terminal is driven as on Linux"),
]

ROOT = Path(__file__).parents[1]
PYTHON = os.environ.get("SHAKE_TEST_PYTHON") or sys.executable
PIP_ENVIRONMENT = dict(os.environ)
"""Taken before the tests swap HOME, where pip may have its settings."""


def run(*command):
    done = subprocess.run(command, env=PIP_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def install(source, folder):
    """The program, in an environment of its own. The copy of the project that it came from is gone."""
    project = folder / "project"
    for name in ("core", "tui"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    run(PYTHON, "-m", "venv", folder / "venv")
    pip = folder / "venv/bin/pip"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", folder, project)
        run(pip, "install", "--no-compile", *folder.glob("shake_tui-*.whl"))
    else:
        shutil.which("git") or unavailable("git is not installed")
        git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            run(*git, *words)
        run(pip, "install", "--no-compile", f"git+{project.as_uri()}")
    shutil.rmtree(project)
    return folder / "venv/bin/shake"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_shake_plans_opens_the_demo_and_shakes_inside_each_host(source, tmp_path, home):
    shake, env = install(source, tmp_path), {"HOME": str(home), "LANG": "C.UTF-8"}
    plan = [shake, "plan", fixtures.recorded("dsh", tmp_path)]
    assert "Frees" in subprocess.check_output(plan, env=env, cwd=home, text=True)
    assert "释放" in subprocess.check_output(plan, env=env | {"LANGUAGE": "zh_CN"}, cwd=home, text=True)
    with Terminal([shake, "demo"], env, cwd=home) as terminal:
        terminal.wait_for("Fix the flaky upload test")
        terminal.send("q")
        terminal.settle(1)
        assert terminal.process.wait(30) == 0

    for name in ("dsh-web", "claude-code", "codex", "pi"):
        with closing(AGENTS[name](home)) as agent:
            agent.model.binds_thinking = False
            agent.run(shake, "install", agent.name)
            agent.id = SCRIBES[agent.name](cwd=str(agent.work)).play().id
            with agent.interactive() as ui:
                receipt, _ = ui.shake()
                request = ui.turn("Go on.", [])[0]
            assert "4 results removed" in receipt and "ALPHA line" not in request.text, name
