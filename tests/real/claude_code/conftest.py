import json
from pathlib import Path

import pytest

from tests.support.agents.claude_code import ClaudeCode


@pytest.fixture
def agent(home):
    driver = ClaudeCode(home)
    yield driver
    driver.close()


@pytest.fixture
def installed(agent):
    agent.shake("install", "claude-code")
    return agent


@pytest.fixture
def fault(installed):
    """The file that switches on a fault of the core's."""
    switch, hooks = installed.work / "fault", installed.folder / "skills" / "shake" / "hooks"
    switch.touch()
    faulty = json.dumps([str(Path(__file__).with_name("faulty_core.py")), str(switch)])[1:-1]
    config = (hooks / "config.js").read_text()
    (hooks / "config.js").write_text(config.replace('"-m",', "").replace('"shake_core.serve"', faulty))
    (hooks / "core.js").write_text((hooks / "core.js").read_text().replace("20_000", "8_000"))
    return switch
