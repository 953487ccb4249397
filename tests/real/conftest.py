import pytest

from tests.support.agents import ClaudeCode, Codex, Pi
from tests.support.dsh import Dsh, DshWeb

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
