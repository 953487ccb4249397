"""What must hold on each real host, judged by the requests that it sends."""

import json
import random

import pytest

import shake_core as core
from shake_core import Activity, Held, Kind, Refused, Settings
from shake_core.rules.digests import HEADER
from tests.real.conftest import every_host, on
from tests.support.agents.agent import until
from tests.support.scribes import SCRIBES
from tests.support.story import CODE, REPLY, STORY, XML, Look, Run, Say, Think, bulk
from tests.support.wire import agent_side

pytestmark = pytest.mark.real_host


def resumes_as_read(agent, prompt="Go on.", *replies):
    """Take a turn, whose request must be exactly the context that we derived."""
    expected = agent_side(agent.session().context)
    request = agent.say(prompt, *replies)
    assert request.agent_side() == expected
    assert request.is_paired()
    return request


@every_host
def test_shaken_resumed_twice_read_back_and_undone(agent):
    agent.shake("install", agent.name)
    before = agent.play()
    identity, original = agent.id, agent.log.read_bytes()
    assert "cannot read" not in agent.shake("apply", agent.id).stdout
    assert agent.log.read_bytes().startswith(original)

    for _ in range(2):
        request = resumes_as_read(agent)
        assert len(request.refs) == 4
        assert not any(gone in request.text for gone in ("ALPHA line", "第1行", CODE, XML))
        assert request.of("call") == before.of("call")
        kept = [item for item in before.of("result") if "ALPHA" not in item.text and "第1行" not in item.text]
        assert len(kept) == 6 and all(item in request.items for item in kept)
    (excerpt,) = [item for item in request.items if "Here are the helpers" in item.text]
    assert excerpt.role == ("user" if agent.name == "dsh" else "assistant")
    assert agent.id == identity

    (wide,) = [item for item in before.of("result") if "第1行" in item.text]
    (ref,) = [ref for ref in request.refs if "第1行" in agent.session().text(ref)]
    results = agent.read_back(
        *({"ref": ref, "offset": at, "limit": 1500} for at in range(0, len(wide.text), 1500))
    )
    pages = list(map(agent.page, results))
    assert "".join(page["text"] for page in pages) == wide.text
    assert pages[-1]["done"] and pages[-1]["nextOffset"] is None

    agent.shake("undo", agent.id)
    request = resumes_as_read(agent)
    assert not request.refs and REPLY in request.text
    assert all(item in request.items for item in before.of("result"))


@every_host
def test_a_folded_session_carries_on_with_tool_calls(agent):
    agent.shake("install", agent.name)
    before = agent.play()
    agent.shake("apply", agent.id, "--deep")

    request = resumes_as_read(agent, "More.", [Think("Go on."), Run("new.txt", "NEW output")], [])
    assert "NEW output" in agent.model.requests[-1].of("result")[-1].text
    digests = [item for item in request.items if HEADER in item.text]
    assert (digests[0].role, digests[0].kind) == ("user", "text" if agent.name == "dsh" else "result")
    assert "Reading." in digests[0].text and "ALPHA line" not in request.text
    assert "RULES line" in request.text and "RECENT2 line" in request.text
    page = agent.page(*agent.read_back({"ref": request.refs[0]}))
    assert all(text in page["text"] for text in ("Alpha comes first.", "alpha.txt", "ALPHA line 0001"))

    if agent.name == "dsh":
        assert "cannot take folded steps back" in agent.shake("undo", agent.id).stdout
        request = resumes_as_read(agent)
        assert HEADER in request.text and REPLY in request.text
    else:
        agent.shake("undo", agent.id)
        request = resumes_as_read(agent)
        assert HEADER not in request.text and REPLY in request.text
        assert request.of("result")[: len(before.of("result"))] == before.of("result")


@every_host
def test_folding_everything_leaves_a_session_that_continues(agent):
    agent.play([*STORY[:2], ("Look.", [[Look()], [Say("A red dot.")]])])
    agent.shake("apply", agent.id, "--deep", "--protected-tokens", 0)
    request = resumes_as_read(agent, "More.", [Run("new.txt", "NEW output")], [])
    assert all(json.loads(call.text) == {"query": ""} for call in request.of("call"))
    assert "A red dot." in request.text
    session = agent.session()
    (image,) = [fragment for fragment in session.fragments() if fragment.kind is Kind.IMAGE]
    assert session.image(image.ref)[:4] in (b"\x89PNG", b"RIFF", b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xdb")


@every_host
@pytest.mark.parametrize("seed", [1, 2])
def test_the_host_follows_any_sequence_of_operations(agent, seed):
    chance = random.Random(seed)
    agent.play()
    for round_ in range(4):
        for _ in range(3):
            settings = Settings(
                protected_tokens=chance.choice([0, 500, 4000]), tool_text_min_tokens=chance.choice([0, 1000])
            )
            session = core.Session(agent.log, settings=settings)
            refs = [fragment.ref for fragment in session.fragments()]
            action = chance.choice(["shake", "shake", "deep", "undo", "undo one"])
            try:
                if action in ("shake", "deep"):
                    core.apply(session, deep=action == "deep")
                else:
                    core.undo(session, chance.sample(refs, 1) if refs and action == "undo one" else [])
            except Refused as refusal:
                assert "can still be read back" in str(refusal)
        resumes_as_read(
            agent, "Next.", [Think(f"Round {round_}."), Run("next.txt", bulk(f"ROUND{round_}"))], []
        )


@every_host
def test_nothing_is_written_or_scheduled_while_the_host_is_in_a_turn(agent):
    agent.play()
    with agent.mid_turn():
        until(lambda: core.status(agent.session()).activity is Activity.BUSY)
        with pytest.raises(Held, match="has this session open"):
            core.apply(agent.session())
        with pytest.raises(Refused, match="busy"):
            core.schedule(agent.session())
    assert core.status(agent.session()).activity is Activity.STOPPED
    assert not agent.say("Go on.").refs


@on("claude-code", "codex")
def test_after_a_headless_run_a_scheduled_shake_is_in_force(agent):
    agent.shake("install", agent.name)
    if agent.name == "codex":
        agent.trust_hooks()
    agent.play()
    agent.shake("schedule", agent.id)
    assert not agent.say("This run began before the shake.").refs
    until(lambda: agent.session().slot.request() is None)
    assert len(resumes_as_read(agent).refs) == 4


@on("claude-code", "codex", "pi")
@pytest.mark.parametrize("shaken", [True, False])
def test_the_hosts_own_counter_sees_the_saving(agent, shaken):
    agent.play()
    agent.model.usage = {"claude-code": 990_000, "codex": 250_000, "pi": 190_000}[agent.name]
    settings = agent.folder / "settings.json"
    if agent.name == "pi":  # Or it would compact at the end of this very turn.
        usual = settings.read_text()
        settings.write_text('{"compaction": {"enabled": false}}')
    agent.say("This reply reports a full context.")
    if agent.name == "pi":
        settings.write_text(usual)
    agent.model.usage = None
    if shaken:
        agent.shake("apply", agent.id)
    agent.say("Go on.")
    assert bool(agent.model.summaries) is not shaken


@on("dsh-web", "claude-code", "codex", "pi")
def test_a_fork_reads_what_it_inherited_and_a_stranger_does_not(agent):
    agent.shake("install", agent.name)
    agent.play()
    agent.shake("apply", agent.id)
    (ref,) = [fragment.ref for fragment in agent.session().fragments() if "alpha" in fragment.label]
    parent = agent.id
    agent.fork()
    assert agent.id != parent and ref in resumes_as_read(agent).refs
    assert "ALPHA line 0001" in agent.page(*agent.read_back({"ref": ref}))["text"]
    agent.compact()
    assert agent.model.summaries and ref not in resumes_as_read(agent).refs
    assert "ALPHA line 0001" in agent.page(*agent.read_back({"ref": ref}))["text"]

    agent.id = None
    agent.say("A new session.")
    (refusal,) = agent.read_back({"ref": ref})
    assert "has no fragment" in refusal.text and "ALPHA" not in refusal.text


@on("claude-code", "codex", "pi")
def test_a_fork_can_unfold_and_be_shaken_again(agent):
    before = agent.play()
    agent.shake("apply", agent.id, "--deep")
    agent.fork()
    agent.shake("undo", agent.id)
    assert sorted(resumes_as_read(agent).of("result")) == sorted(before.of("result"))
    agent.shake("apply", agent.id)
    assert len(resumes_as_read(agent).refs) == 4


@on("dsh-web", "claude-code", "codex", "pi")
@pytest.mark.parametrize("flags", [[], ["--deep"]], ids=["standard", "deep"])
def test_a_compacted_session_can_be_shaken(agent, flags):
    agent.play()
    agent.compact()
    agent.play(STORY[:2])
    agent.shake("apply", agent.id, "--protected-tokens", 0, *flags)
    assert resumes_as_read(agent).refs


@every_host
def test_after_uninstalling_sessions_open_and_the_tool_is_gone(agent):
    for _ in range(2):
        agent.shake("install", agent.name)
    assert "shake_read" in str(agent.play().tools)
    agent.shake("apply", agent.id)
    for _ in range(2):
        agent.shake("uninstall", agent.name)
    request = resumes_as_read(agent)
    assert len(request.refs) == 4 and not agent.session().setup.installed()
    agent.id = None
    assert "shake_read" not in str(agent.say("A new session.").tools)


@every_host
def test_the_host_opens_what_the_scribes_write(agent):
    scribe = SCRIBES[agent.name](cwd=str(agent.work)).play()
    agent.id, agent.model.binds_thinking = scribe.id, False
    resumes_as_read(agent)
    core.apply(agent.session())
    request = resumes_as_read(agent)
    assert request.refs and "ALPHA line" not in request.text and "RECENT2 line" in request.text
