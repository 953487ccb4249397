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
