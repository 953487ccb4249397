from contextlib import closing

import pytest

import shake_core as core
from tests.support.agents.pi import Pi
from tests.support.story import STORY


@pytest.fixture
def pi(home):
    with closing(Pi(home)) as agent:
        yield agent


@pytest.fixture
def installed(pi):
    """A pi with the extension, on a session that has something to shake."""
    pi.host.setup(pi.folder, core.Home.default()).install()
    with pi.rpc() as running:
        for prompt, replies in STORY:
            running.turn(prompt, *replies)
    return pi
