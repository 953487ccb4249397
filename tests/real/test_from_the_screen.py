"""The whole product, end to end: a real session, shaken and undone by pressing keys."""

import pytest

from tests.real.conftest import on
from tests.support.screens import opened, press
from tests.support.story import CODE, REPLY, XML

pytestmark = pytest.mark.real_host


@on("dsh")
async def test_a_real_session_is_shaken_paged_and_undone_by_keys(agent):
    before = agent.play()
    results = before.of("result")
    async with opened(agent.log) as pilot:
        await press(pilot, "s", "a", "y", "n", "r")
        texts = []
        for _ in range(4):
            await press(pilot, "enter")
            pages = [pilot.app.screen.page]
            while not pages[-1].done:
                await press(pilot, "n")
                pages.append(pilot.app.screen.page)
            texts.append("".join(page.text for page in pages))
            await press(pilot, "escape", "j")
    assert texts == [results[0].text, results[1].text, CODE, XML]

    request = agent.say("Go on.")
    assert len(request.refs) == 4 and not any(text in request.text for text in texts)
    untouched = [item for item in before.items if not any(text in item.text for text in texts)]
    assert [item for item in request.items if item in untouched][: len(untouched)] == untouched
    assert request.body["system"] == before.body["system"]

    async with opened(agent.log) as pilot:
        await press(pilot, "r", "U", "y")
    request = agent.say("Go on.")
    assert not request.refs and request.of("result") == results and REPLY in request.text
