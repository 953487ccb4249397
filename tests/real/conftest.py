import pytest

from tests.support.agents.claude_code import ClaudeCode
from tests.support.agents.codex import Codex
from tests.support.agents.dsh import Dsh, DshWeb
from tests.support.agents.pi import Pi

AGENTS = {"dsh": Dsh, "dsh-web": DshWeb, "claude-code": ClaudeCode, "codex": Codex, "pi": Pi}


def on(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


every_host = on("dsh", "claude-code", "codex", "pi")


@pytest.fixture
def agent(request, home):
    driver = AGENTS[request.param](home)
    yield driver
    driver.close()


@pytest.fixture
def dsh(agent):
    agent.shake("install", "dsh")
    return agent
