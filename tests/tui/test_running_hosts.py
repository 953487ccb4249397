"""The screen beside a real host that has the session open."""

import asyncio

import pytest

from tests.real.conftest import agent, every_host  # noqa: F401 - a fixture.
from tests.support.screens import drawn, eventually, opened, press
from tests.support.story import STORY

pytestmark = pytest.mark.real_host


async def apply_by_key(log):
    async with opened(log) as pilot:
        await eventually(pilot, lambda: "running, idle" in drawn(pilot))
        assert "a applies" in drawn(pilot)
        await press(pilot, "a", "y")
        review = pilot.app.screen.review
        assert review.status.request or review.fragments


@every_host
def test_a_shakes_an_idle_running_session_before_its_next_request(agent):  # noqa: F811
    agent.shake("install", agent.name)
    agent.play([STORY[0], STORY[3]])
    with agent.running() if agent.name == "dsh" else agent.interactive() as ui:
        turn = ui.turn if ui else lambda prompt: [agent.say(prompt)]
        assert "ALPHA line" in turn("Hello again.")[0].text
        asyncio.run(apply_by_key(agent.log))
        request = turn("Go on.")[0]
        assert len(request.refs) == 2 and "ALPHA line" not in request.text
