"""A running DSH, in the `sdk` and `web` profiles, judged by the requests that it sends."""

import base64
import json
import re
from contextlib import closing

import pytest

import shake_core as core
from shake_core import Refused, Result
from shake_core.rules.deep import HEADER
from tests.real.conftest import on
from tests.support.agents.agent import until
from tests.support.agents.dsh import DshWeb
from tests.support.plugin import leave_request
from tests.support.story import REPLY, Call, Look, Run, Say, bulk

pytestmark = pytest.mark.real_host
both_profiles = on("dsh", "dsh-web")


@both_profiles
def test_schedule_cancel_read_back_shake_again_and_undo(dsh):
    with dsh.running():
        before = dsh.play()
        assert "has this session open" in dsh.shake("apply", dsh.id, check=False).stderr
        dsh.shake("schedule", dsh.id)
        dsh.shake("cancel", dsh.id)
        assert not dsh.say("After a cancel.").refs

        assert "before DSH's next model request" in dsh.shake("schedule", dsh.id).stdout
        request = dsh.say("After a schedule.")
        assert len(request.refs) == 4 and "ALPHA line" not in request.text
        assert "After a schedule." in request.text and request.is_paired()
        assert core.status(dsh.session()).request is None

        (wide,) = [item.text for item in before.of("result") if "第1行" in item.text]
        pages = []

        def next_page(request):
            if request.items[-1].kind == "result":
                pages.append(dsh.page(request.items[-1]))
            if pages and pages[-1]["done"]:
                return []
            return [
                Call(
                    "shake_read", {"ref": request.refs[1], "offset": pages[-1]["nextOffset"] if pages else 0}
                )
            ]

        dsh.say("Page through it.", *[next_page] * (1 + -(-len(wide) // 2048)))
        assert "".join(page["text"] for page in pages) == wide

        ref = request.refs[0]
        bad = [
            {"ref": ref[:-1] + "9"},
            {"ref": re.sub(r":\d{6}:", ":forged:", ref)},
            {"ref": str(dsh.log)},
            {"ref": ref, "sessionId": dsh.id},
            {"ref": ref, "offset": -1},
            {"ref": ref, "offset": 10**6},
            {"ref": ref, "offset": "0"},
            {"ref": ref, "limit": 0},
            {"ref": ref, "limit": 4097},
            {},
        ]
        assert all(result.error and "ALPHA" not in result.text for result in dsh.read_back(*bad))

        read = [item for item in dsh.model.requests[-1].of("result") if '"totalLength"' in item.text]
        dsh.shake("schedule", dsh.id, "--protected-tokens", 0, "--tool-text-min-tokens", 0)
        again = dsh.say("After a second shake.")
        assert again.refs[:4] == request.refs and len(again.refs) > 4
        assert len(read) > 1 and all(item in again.items for item in read)

        assert "Scheduled the undo" in dsh.shake("undo", dsh.id, *request.refs).stdout
        undone = dsh.say("After an undo.")
        assert wide in undone.text and REPLY in undone.text and not set(undone.refs) & set(request.refs)
    assert dsh.say("After a restart.").refs == undone.refs


@both_profiles
def test_a_request_survives_a_restart(dsh):
    with dsh.running():
        dsh.play()
        dsh.shake("schedule", dsh.id)
    assert len(dsh.say("After a restart.").refs) == 4


@on("dsh-web")
def test_a_fork_does_not_inherit_the_request(dsh):
    with dsh.running():
        dsh.play()
        parent = dsh.id
        dsh.shake("schedule", parent)
        dsh.fork()
        assert not dsh.say("In the fork.").refs
        dsh.id = parent
        assert len(dsh.say("In the parent.").refs) == 4


@on("dsh")
def test_sdk_reads_a_fork_that_was_compacted_and_refuses_a_stranger(dsh, home):
    """The SDK can neither fork nor compact, so the web profile does that."""
    web = DshWeb(home)
    web.shake("install", "dsh")
    with closing(web), web.running():
        web.play()
        web.shake("schedule", web.id)
        ref = web.say("Shake.").refs[0]
        web.shake("schedule", web.id, "--protected-tokens", 0)
        web.fork()
        web.compact()
    dsh.id = web.id
    with dsh.running():
        assert not dsh.say("In the fork.").refs
        assert "ALPHA line 0001" in dsh.page(*dsh.read_back({"ref": ref}))["text"]
    assert len(dsh.session().fragments()) == 4
    dsh.id = None
    assert dsh.read_back({"ref": ref})[0].error


@on("dsh-web")
def test_the_slash_command_never_calls_the_model(dsh):
    with dsh.running():
        assert dsh.command("/shake") == {"kind": "success", "text": "No cleanup needed."}
        dsh.play()
        asked = len(dsh.model.requests)
        image = {"type": "image", "mediaType": "image/png", "data": base64.b64encode(Look().data).decode()}
        for answer in (dsh.command("/shake everything"), dsh.command("/shake", [image])):
            assert answer["kind"] == "error" and "Usage: /shake" in answer["text"]
        assert "Scheduled a shake" in dsh.command("/shake")["text"]
        assert "already pending" in dsh.command("/shake")["text"]
        assert "Cancelled" in dsh.command("/shake cancel")["text"]
        assert "Nothing is pending" in dsh.command("/shake cancel")["text"]
        assert len(dsh.model.requests) == asked
        with dsh.mid_turn():
            assert "busy" in dsh.command("/shake")["text"]

        session = dsh.session()
        session.remember({session.plan().candidates[0].key: False})
        dsh.command("/shake")
        request = dsh.say("With a choice.")
        assert len(request.refs) == 3 and "ALPHA line" in request.text
        session.remember({session.plan().candidates[0].key: True})
        assert "cannot undo" in dsh.command("/shake deep")["text"]
        request = dsh.say("After a deep one.", [Run("new.txt", "NEW")], [])
        assert HEADER in request.text and "ALPHA line" not in request.text and request.is_paired()
    assert HEADER in dsh.say("After a restart.").text


@on("dsh-web")
def test_a_running_web_server_picks_up_install_and_uninstall(agent):
    with agent.running():
        agent.play()
        assert "Nothing will happen until the bridge is installed" in agent.shake("schedule", agent.id).stdout
        assert not agent.say("Without the bridge.").refs
        agent.shake("install", "dsh")
        until(lambda: "shake" in agent.commands())
        assert len(agent.say("With it.").refs) == 4
        agent.shake("uninstall", "dsh")
        until(lambda: "shake" not in agent.commands())


@on("dsh")
def test_the_plugins_request_can_be_cancelled_or_run_by_the_bridge(dsh):
    dsh.play()
    leave_request(dsh.log)
    with dsh.running():
        assert core.status(dsh.session()).left_by_plugin
        assert core.cancel(dsh.session()).result is Result.CANCELLED
        assert not dsh.say("After a cancel.").refs
        assert dsh.session().transcript.open_operation is None
    leave_request(dsh.log)
    with dsh.running():
        assert core.schedule(dsh.session()).result is Result.PENDING
        assert len(dsh.say("After handing it over.").refs) == 4


@on("dsh")
def test_under_a_claude_model_dsh_sends_old_thinking_so_shake_refuses(agent):
    model = {"id": "claude-scripted", "reasoningEfforts": {"high": "high"}}
    provider = {
        "api": "anthropic-messages",
        "baseURL": agent.model.url,
        "apiKeyEnv": "DEEPSEEK_API_KEY",
        "models": [model],
    }
    entry = {"id": "llm-pi-ai", "config": {"providers": {"loopback": provider}}}
    agent.patch.write_text(f"{agent.patch.read_text()}- {json.dumps(entry)}\n")
    agent.route = {"provider": "loopback", "model": "claude-scripted"}
    agent.model.binds_thinking = True
    request = agent.play()
    assert all(item.id for item in request.of("thinking")) and "drop_block" not in json.dumps(request.body)
    for operation in (core.schedule, core.apply):
        with pytest.raises(Refused, match="Claude model"):
            operation(agent.session())

    # With no thinking left after the edit, there is nothing to reject.
    agent.say("Print more.", [Run("late.txt", bulk("LATE"))], [Say("Printed.")])
    session = core.Session(agent.log, settings=core.Settings(protected_tokens=0))
    plan = session.plan()
    core.apply(session, plan.choose({candidate.key: False for candidate in plan.candidates[:-1]}))
    assert len(agent.say("Go on.").refs) == 1
