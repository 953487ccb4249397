"""The moments at which Claude Code is shaken automatically."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import shake_core as core
from shake_core.store.home import Home
from tests.support.billing import PromptCache
from tests.support.story import Run, Say, Think, bulk

pytestmark = pytest.mark.real_host


def reads(name, count, lines=130):
    return [[Think(f"Next, {n}."), Run(f"{name}{n}.txt", bulk(f"{name}{n}", lines))] for n in range(count)]


def age(agent, hours):
    rows = list(map(json.loads, agent.log.read_bytes().splitlines()))
    for row in rows:
        if "timestamp" in row and "uuid" in row:
            then = datetime.fromisoformat(row["timestamp"]).astimezone(UTC) - timedelta(hours=hours)
            row["timestamp"] = then.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    agent.log.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def test_a_long_turn_is_shaken_at_its_end_and_an_undo_is_not_redone(installed):
    agent = installed
    agent.model.cache = PromptCache()
    with agent.interactive() as ui:
        ui.shake("auto on")
        seen = ui.notices()
        requests = ui.turn("Read them all.", *reads("EARLY", 45))
        assert not any(request.refs for request in requests)
        ui.wait_for_notice("→", seen)
        request = ui.say("Go on.")
        assert request.size < requests[-1].size / 2 and request.is_paired()
        ui.shake("undo")
        for _ in range(2):
            assert "EARLY0 line" in ui.say("And on.").text
    assert not agent.model.rejections


def test_an_expired_cache_is_shaken_before_the_first_request(installed):
    agent = installed
    agent.say("Read a few.", *reads("EARLY", 9), [Say("Done.")])
    age(agent, 3)
    core.set_auto(True)
    with agent.interactive() as ui:
        ui.wait_for_notice("→")
        assert "EARLY0 line" not in ui.say("Back from lunch.").text
        ui.turn("Read more.", *reads("LATER", 9))
        assert "LATER0 line" in ui.say("While it is warm.").text

        (process,) = ui.cores()
        ui.until(lambda: process.cpu_percent(1) < 2)  # No prompt waits for a core that is counting.
        config = Home.default().config_file
        config.write_text(f'{config.read_text()}\n[prices."*"]\ncacheSeconds = 0\n')
        request = ui.say("Back from dinner.")
        assert "LATER0 line" not in request.text and request.text.count("Back from dinner.") == 1
    assert not agent.model.rejections


def test_a_shake_goes_before_a_compaction_and_the_turn_goes_on(installed):
    agent = installed
    agent.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = "100000"
    with agent.interactive() as ui:
        ui.shake("auto on")
        requests = ui.turn("Read them all.", *reads("BIG", 16, 450))
        assert not agent.model.summaries and requests[-1].refs
        assert len(requests) == 17 and all(request.is_paired() for request in requests)
        assert all(any(f"BIG{n} line 0449" in each.text for each in requests) for n in range(16))
        assert "Read them all." in requests[-1].text and not agent.model.rejections

        agent.model.usage = 99_000  # No shake can get below this.
        ui.turn("A little more.", *reads("SMALL", 2, 3))
        assert agent.model.summaries


def test_a_headless_run_is_shaken_for_its_next_resume(installed):
    agent = installed
    agent.model.cache = PromptCache()
    core.set_auto(True)
    agent.say("Read them all.", *reads("EARLY", 45), [Say("Done.")])
    before = agent.model.requests[-1]
    assert not before.refs and agent.say("Go on.").size < before.size / 2


def test_a_slow_automatic_shake_lets_the_prompt_go_and_turns_itself_off(installed, fault):
    agent = installed
    agent.say("Read a few.", *reads("EARLY", 9), [Say("Done.")])
    age(agent, 3)
    core.set_auto(True)
    fault.write_text("wait")
    with agent.interactive() as ui:
        ui.until(lambda: fault.read_text() == "waiting")
        assert not ui.say("I am in a hurry.").refs
        assert "too long" in ui.wait_for_notice("automatic shakes are off")
        fault.write_text("")
        assert not ui.say("And again.").refs
        assert len(ui.notices()) == 1
