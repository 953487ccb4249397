"""What a write leaves for the real host, when no shake command runs in between."""

import pytest

import shake_core as core
from tests.real.conftest import every_host, on
from tests.support.faults import killed_at
from tests.support.scribes import SCRIBES
from tests.support.wire import agent_side

pytestmark = pytest.mark.real_host

TEN_MEGABYTES = 10 << 20


def written_by_a_scribe(agent, seed=1):
    scribe = SCRIBES[agent.name](seed=seed, cwd=str(agent.work)).play()
    agent.id, agent.model.binds_thinking = scribe.id, False
    return scribe


@every_host
def test_a_kill_inside_a_large_batch_leaves_the_old_context_or_the_new(agent):
    written_by_a_scribe(agent)
    results = agent.say("Go on.").of("result")

    for step in ("write", "rename"):
        old = agent.log.read_bytes()
        assert killed_at(step, agent.log, "apply", batch_bytes=TEN_MEGABYTES)
        assert agent.log.read_bytes() == old and len(list(agent.host.logs(agent.folder))) == 1
        request = agent.say("Go on.")
        assert request.of("result") == results and not request.refs

    assert killed_at("renamed", agent.log, "apply", batch_bytes=TEN_MEGABYTES)
    assert agent.log.stat().st_size > TEN_MEGABYTES // 9 and not list(agent.log.parent.glob(".shake*"))
    for _ in range(2):
        expected = agent_side(agent.session().context)
        request = agent.say("Go on.")
        assert request.agent_side() == expected and request.is_paired()
        assert len(request.of("result")) == len(results) and request.refs and "ALPHA line" not in request.text


@on("claude-code", "pi")
def test_a_shaken_session_does_not_become_the_one_that_the_host_continues(agent):
    older = written_by_a_scribe(agent)
    agent.id = None
    agent.say("This is the newer session.")
    assert core.apply(older.session()).refs
    pi = ["pi", "--provider", "loopback", "--model", agent.model.requests[-1].body["model"]]
    agent.run(*(pi if agent.name == "pi" else ["claude"]), "-c", "-p", "Which one?")
    request = agent.model.requests[-1]
    assert "Which one?" in request.text and "newer session" in request.text and not request.refs
