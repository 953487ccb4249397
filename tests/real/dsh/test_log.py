"""What a stopped DSH makes of a log that shake has changed, and what shake makes of DSH's."""

import base64
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import shake_core as core
from shake_core import Held, Refused, Role, Session, Settings
from shake_core.model.context import Binding, Flight, Mark
from shake_core.rules.optional import paste_key
from tests.real.conftest import on
from tests.support.agents.agent import until
from tests.support.story import STORY, Call, Look, Run, Say, bulk

pytestmark = pytest.mark.real_host


def everything(agent):
    return Session(agent.log, settings=Settings(protected_tokens=0))


def user_side(context):
    return [each.text for each in context.messages[1:] if each.role in (Role.USER, Role.SYSTEM) and each.text]


@on("dsh")
def test_a_running_job_and_a_failed_command_are_known(dsh):
    def background(command):
        return Call("bash", {"command": command, "description": "Wait", "run_in_background": True})

    with dsh.running():
        dsh.say(
            "Start.", [background("sleep 100")], [Run("report.txt", bulk("FAILED", 3000), error=True)], []
        )
        dsh.play(STORY[3:])
        job, failure = [each for each in dsh.session().context.messages if each.role is Role.TOOL][:2]
        assert job.flight is Flight.JOB and failure.error and not failure.flight
        core.schedule(everything(dsh), deep=True)
        request = dsh.say("Go on.")
        assert job.text in request.text and "RECENT0 line" not in request.text
    dsh.say("The job has ended with DSH.")
    assert not any(each.flight for each in dsh.session().context.messages)


@on("dsh")
def test_a_linked_log_is_not_written_while_dsh_has_it(agent, tmp_path):
    agent.play()
    sessions, log = agent.folder / "sessions", agent.log
    sessions.symlink_to(shutil.move(sessions, tmp_path / "disk"))
    log.symlink_to(shutil.move(log, tmp_path / "elsewhere.zstd"))
    with agent.running():
        with pytest.raises(Held):
            core.apply(Session(tmp_path / "elsewhere.zstd"))
        agent.say("Unharmed.")
    core.apply(Session(tmp_path / "elsewhere.zstd"))
    assert len(agent.say("Go on.").refs) == 4


@on("dsh-web")
def test_dsh_is_busy_while_it_compacts(agent):
    reply_to, release = agent.model.reply_to, Event()
    with agent.running(), ThreadPoolExecutor(1) as pool:
        agent.play()
        agent.model.reply_to = lambda request: release.wait(60) and reply_to(request)
        compaction = pool.submit(agent.compact)
        until(lambda: agent.session().transcript.compacting)
        try:
            assert core.status(agent.session()).activity is core.Activity.BUSY
            assert agent.shake("schedule", agent.id, check=False).returncode == 1
        finally:
            release.set()
        compaction.result()


@on("dsh")
def test_thinking_that_claude_would_reject_is_never_left_behind_an_edit(agent):
    agent.use_model("claude-opus-5-6")
    agent.model.binds_thinking = True
    request = agent.play(STORY[3:] * 2)
    assert all(item.id for item in request.of("thinking")) and "drop_block" not in str(request.body)
    core.apply(everything(agent), deep=True)
    assert not agent.say("All the thinking was folded too.").of("thinking")

    agent.play(STORY[3:] * 2)
    core.apply(everything(agent))
    assert agent.say("Only what follows the last thinking could go.").text.count("RECENT0 line 0000") == 1
    with pytest.raises(Refused, match="thinking"):
        core.apply(everything(agent))


@on("dsh")
@pytest.mark.parametrize(
    ("model", "binding"), [("claude-sonnet-4-5", Binding.FREE), ("claude-opus-5-5", Binding.DROPPED)]
)
def test_a_claude_that_takes_old_thinking_or_drops_it_is_shaken(agent, model, binding):
    agent.configure(
        "llm-pi-ai", providers={"anthropic": {"baseURL": agent.model.url, "apiKeyEnv": "DEEPSEEK_API_KEY"}}
    )
    agent.route = {"provider": "anthropic", "model": model}
    agent.model.binds_thinking = True
    before = agent.play()
    assert {each.binding for each in agent.session().context.messages if each.usage} == {binding}
    core.apply(agent.session())
    after = agent.say("Go on.")
    assert len(after.refs) == 4 and after.of("thinking") == before.of("thinking")
    assert bool(agent.model.dropped) == (binding is Binding.DROPPED)


@on("dsh")
@pytest.mark.parametrize("api", [None, "openai-responses"])
def test_round_upon_round_dsh_sends_what_shake_counts_and_no_empty_message(agent, api):
    if api:
        agent.use_model("gpt-5.5", api)
    for round_ in range(2):
        with agent.running():
            for turn in range(10 - 4 * round_):
                name = f"R{round_}T{turn}"
                agent.say(f"Read {name}.", [Run("file.txt", bulk(name))], [Say(bulk("Answer", 30))])
        core.apply(everything(agent), deep=True)
    context = agent.session().context
    assert any(each.mark is Mark.DIGEST and not each.text for each in context.messages)
    request = agent.say("Go on.")
    sent = [item.text for item in request.items if item.role == "user" and item.kind == "text"]
    assert sent == [*user_side(context), "Go on."] and request.is_paired()
    assert agent.session().find("R0T0 line 0001").matches


@on("dsh-web")
def test_a_paste_and_an_image_leave_a_prompt_and_come_back(agent):
    image = {"type": "image", "mediaType": "image/png", "data": base64.b64encode(Look().data).decode()}
    with agent.running():
        agent.submit(bulk("PASTED", 300), image)
        until(lambda: agent.model.requests and agent._turns() and not agent.session().transcript.in_turn)
        before = agent.play()
    session = agent.session()
    prompt = next(each for each in session.context.messages if each.role is Role.USER)
    core.apply(session, session.plan(choices={paste_key(prompt): True}))
    shaken = agent.say("Go on.")
    assert "PASTED line 0150" not in shaken.text and "ALPHA line" not in shaken.text and not shaken.images
    core.undo(agent.session())
    undone = agent.say("Go on.")
    assert bulk("PASTED", 300) in undone.text and undone.images == before.images != []
